"""Users' own databases: reading a table or a query, and writing labelled rows."""
