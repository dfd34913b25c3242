"""Captures become columns."""
