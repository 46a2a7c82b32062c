"""Frozen, typed values that cross layers."""
