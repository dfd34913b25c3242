"""The two papers' own procedures."""
