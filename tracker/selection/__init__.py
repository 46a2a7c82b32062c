"""Pure functions over stored rows."""
