"""Pack files become typed rules."""
