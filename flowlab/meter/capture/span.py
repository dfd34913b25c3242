"""When a run of packets begins and ends, undisturbed by a stray date."""

from collections.abc import Sequence
from typing import NamedTuple

from flowlab.schema.settings import REORDER_WINDOW, SECOND

EDGE_PACKETS = 9  # how many times at either end are looked at
STRAY_DISTANCE = 365 * 86_400 * SECOND


class Edge(NamedTuple):
    """The two differ when the outermost packets stand apart: they may be strays, or lie beyond a silence."""

    outer: int  # decides whether a silence parts two files
    inner: int  # decides their order, and whether they overlap


def start_of(opening: Sequence[int]) -> Edge:
    mirrored = end_of([-time for time in reversed(opening)])
    return Edge(-mirrored.outer, -mirrored.inner)


def end_of(closing: Sequence[int]) -> Edge:
    last = last_time(closing)
    others = [time for time in closing[:-1] if abs(time - last) < STRAY_DISTANCE]
    if len(closing) < EDGE_PACKETS or not others:
        return Edge(max(closing), last)
    stands_alone = last - max(others) > max(REORDER_WINDOW, max(others) - min(others))
    return Edge(max(closing), max(others) if stands_alone else last)


def last_time(closing: Sequence[int]) -> int:
    middle = sorted(closing)[(len(closing) - 1) // 2]
    return max(middle, next(time for time in reversed(closing) if abs(time - middle) < STRAY_DISTANCE))
