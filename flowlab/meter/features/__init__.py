"""Flows become columns."""
