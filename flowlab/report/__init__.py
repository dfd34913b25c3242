"""Findings and scores become terminal text and self-contained HTML."""
