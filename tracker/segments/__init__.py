"""Segments: describing and numbering them, and giving them to new rows."""
