"""When a run of packets begins and ends, undisturbed by a stray date."""

from collections.abc import Sequence
from statistics import median_low

from flowlab.base.settings import SECOND

EDGE_PACKETS = 9  # how many times at either end are looked at
STRAY_DISTANCE = 365 * 86_400 * SECOND


def first_time(opening: Sequence[int]) -> int:
    middle = median_low(opening)
    return min(middle, next(time for time in opening if abs(time - middle) < STRAY_DISTANCE))


def last_time(closing: Sequence[int]) -> int:
    middle = median_low(closing)
    return max(middle, next(time for time in reversed(closing) if abs(time - middle) < STRAY_DISTANCE))
