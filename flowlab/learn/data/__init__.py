"""A source becomes inputs, classes and splits."""
