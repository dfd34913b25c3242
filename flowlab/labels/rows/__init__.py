"""Rows of truth: 5-tuples with time bounds, and the search for flows among them."""
