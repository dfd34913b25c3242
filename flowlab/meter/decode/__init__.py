"""Frames become packet records, or a named reason to skip them."""
