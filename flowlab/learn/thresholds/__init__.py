"""Costs, and the thresholds that turn scores into alerts."""
