"""Tables, charts and the documents made of them."""
