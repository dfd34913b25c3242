"""Datasets become audit findings and diffs, as plain data."""
