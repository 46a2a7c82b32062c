"""What shows whether clusters are real."""
