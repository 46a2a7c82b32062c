"""From files and frames to Arrow, and back."""
