"""Changing the numbers of a system so that it fits data."""
