"""Paths, folders, compressed files and stdin become frames."""
