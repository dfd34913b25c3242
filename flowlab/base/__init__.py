"""Errors, settings, compile options and whole-or-nothing output."""
