"""What changed between two sets of flows."""
