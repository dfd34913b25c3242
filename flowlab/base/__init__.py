"""Errors, progress, threads, times, YAML and whole-or-nothing output."""
