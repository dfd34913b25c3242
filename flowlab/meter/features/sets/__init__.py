"""Columns beyond the 71. Each set is imported only by a build that asks for it."""
