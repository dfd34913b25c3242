"""Moved to flowlab.base.times."""

from flowlab.base.times import EARLIEST, LATEST, format_time, parse_time

__all__ = ["EARLIEST", "LATEST", "format_time", "parse_time"]
