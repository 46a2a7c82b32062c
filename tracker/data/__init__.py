"""From a file or frame to a prepared matrix, and labelled rows back to a file."""
