"""What the words mean: columns, settings, addresses, protocols, classes and "benign"."""
