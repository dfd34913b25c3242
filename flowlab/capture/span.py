"""When a run of packets begins and ends, undisturbed by a stray date."""

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

from flowlab.base.settings import REORDER_WINDOW, SECOND

EDGE_PACKETS = 9  # how many times at either end are looked at
STRAY_DISTANCE = 365 * 86_400 * SECOND


class Edge(NamedTuple):
    """The two differ when the outermost packet stands alone: it may be a stray, or lie beyond a silence."""

    outer: int
    inner: int


def start_of(opening: Sequence[int]) -> Edge:
    mirrored = end_of([-time for time in reversed(opening)])
    return Edge(-mirrored.outer, -mirrored.inner)


def end_of(closing: Sequence[int]) -> Edge:
    middle = median_low(closing)
    *others, last = (time for time in closing if abs(time - middle) < STRAY_DISTANCE)
    outer = max(middle, last)
    if len(closing) < EDGE_PACKETS or not others:
        return Edge(outer, outer)
    stands_alone = outer - max(others) > max(REORDER_WINDOW, max(others) - min(others))
    return Edge(outer, max(others) if stands_alone else outer)
