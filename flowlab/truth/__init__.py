"""Logs, names, alerts and other tools' flows become a pack."""
