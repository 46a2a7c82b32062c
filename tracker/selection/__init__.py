"""Pure functions from runs and their evidence to a verdict."""
