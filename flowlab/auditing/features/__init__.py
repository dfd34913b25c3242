"""What the features say, with no pack."""
