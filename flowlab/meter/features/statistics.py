"""Statistics of whole numbers: lengths in bytes, and gaps in nanoseconds."""

import math
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, helper, inlined
from flowlab.meter.decode.records import wide
from flowlab.schema.settings import SECOND


class Statistics(NamedTuple):
    mean: float
    std: float
    min: int
    max: int


@inlined
def total_of(values: Array) -> int:
    total = 0
    for index in range(len(values)):
        total += values[index]
    return total


@inlined
def summarise(values: Array, total: int) -> Statistics:
    """With the total known, one pass is enough."""
    if len(values) <= 1:
        return Statistics(float(total), 0.0, total, total)
    mean, squares = total / len(values), 0.0
    least = most = wide(values[0])
    for index in range(len(values)):
        value = wide(values[index])
        least, most = min(least, value), max(most, value)
        squares += (value - mean) * (value - mean)
    return Statistics(mean, math.sqrt(squares / (len(values) - 1)), least, most)


@inlined
def in_seconds(summary: Statistics) -> tuple[float, float, float, float]:
    return summary.mean / SECOND, summary.std / SECOND, summary.min / SECOND, summary.max / SECOND


@inlined
def quartile(lengths: Array, summary: Statistics, quarters: int) -> float:
    """Interpolated as `numpy.quantile` does. Halving the range of values takes fewer passes than sorting."""
    place = (len(lengths) - 1) * quarters
    least, most, wanted = summary.min, summary.max, (place >> 2) + 1
    while least < most:
        count, below, above = _around(lengths, np.uint32((least + most) >> 1))
        if count == wanted:
            return below + (above - below) * (place & 3) / 4
        least, most = (above, most) if count < wanted else (least, below)
    return float(least)


@helper
def _around(lengths: Array, pivot: np.uint32) -> tuple[int, int, int]:
    """How many do not exceed the pivot, the greatest of them, and the least of the others."""
    # Kept to 32 bits, so that the processor takes eight at a time. What lies on the other side wraps around.
    count, to_below, to_above = np.uint32(0), np.uint32(2**32 - 1), np.uint32(2**32 - 1)
    for index in range(len(lengths)):
        count = np.uint32(count + np.uint32(lengths[index] <= pivot))
        to_below = min(to_below, np.uint32(pivot - lengths[index]))
        to_above = min(to_above, np.uint32(lengths[index] - pivot - np.uint32(1)))
    return np.int64(count), np.int64(pivot - to_below), np.int64(pivot + to_above) + 1  # type: ignore[return-value]
