"""The engine: from a table to runs and a verdict. It knows no store; see `engine`."""
