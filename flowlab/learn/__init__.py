"""Datasets become splits, models, thresholds and scores."""
