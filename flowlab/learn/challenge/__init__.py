"""Harder tests of a way to train, which show what its usual score is worth."""
