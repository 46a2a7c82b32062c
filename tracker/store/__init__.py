"""The SQL store: the record of every run."""
