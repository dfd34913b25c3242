"""The user's own models, trained or scored as ours are."""
