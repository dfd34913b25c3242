"""Columns and a rule pack become label columns."""
