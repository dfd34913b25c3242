"""How good predictions are, as plain data."""
