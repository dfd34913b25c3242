"""Detectors: fitting them, scoring with them, and their folder on disk."""
