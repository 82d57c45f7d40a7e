"""Lookup tables: choosing their points, measuring their errors, and printing them."""
