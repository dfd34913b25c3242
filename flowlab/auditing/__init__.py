"""What is wrong with a source's labels and features, as plain data."""
