"""Packet records become flows: contiguous, time-ordered slices of packets."""
