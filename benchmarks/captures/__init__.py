"""Seeded synthetic captures for the build benchmark. Each knows its own packet and flow counts."""
