"""Tables become the dataset folder, and back."""
