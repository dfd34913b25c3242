"""One face for each library's models: fit, probabilities, importance, and files without pickle."""
