"""Logs and tables that serve as ground truth."""
