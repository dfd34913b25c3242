"""Statistics of whole numbers: lengths in bytes, and gaps in nanoseconds."""

import math
from typing import NamedTuple

from flowlab.base.compiled import Array, helper, inlined
from flowlab.base.settings import SECOND

_FEW = 24
RADIX = 256


class Work(NamedTuple):
    """Scratch space. `values` and `spare` have room for one more than the flow's packets."""

    values: Array
    spare: Array
    counts: Array  # RADIX of them


class Summary(NamedTuple):
    mean: float
    std: float
    min: int
    max: int


@inlined
def summarise(values: Array) -> Summary:
    if len(values) > 1:
        return _summarise_many(values)
    only = values[0] if len(values) else 0
    return Summary(float(only), 0.0, only, only)


@helper
def _summarise_many(values: Array) -> Summary:
    total, least, most = 0, values[0], values[0]
    for index in range(len(values)):
        total += values[index]
        least, most = min(least, values[index]), max(most, values[index])
    mean, squares = total / len(values), 0.0
    for index in range(len(values)):
        squares += (values[index] - mean) * (values[index] - mean)
    return Summary(mean, math.sqrt(squares / (len(values) - 1)), least, most)


@inlined
def in_seconds(summary: Summary) -> tuple[float, float, float, float]:
    return summary.mean / SECOND, summary.std / SECOND, summary.min / SECOND, summary.max / SECOND


@inlined
def quartiles(values: Array, summary: Summary, work: Work) -> tuple[float, float]:
    """The first and third, interpolated as `numpy.quantile` does. Reorders the values."""
    if summary.min == summary.max:
        return float(summary.min), float(summary.min)
    if len(values) <= _FEW:
        _insertion_sort(values)
    else:
        spare = work.spare[: len(values)]
        shift = 0
        while summary.max >> shift:
            _sort_by_digit(values, spare, shift, work.counts)
            values, spare, shift = spare, values, shift + 8
    return _quarter_way(values, 1), _quarter_way(values, 3)


@inlined
def _quarter_way(ordered: Array, quarters: int) -> float:
    place = (len(ordered) - 1) * quarters
    below = ordered[place >> 2]
    return float(below + (ordered[(place >> 2) + 1] - below) * (place & 3) / 4)


@helper
def _insertion_sort(values: Array) -> None:
    for index in range(1, len(values)):
        value, at = values[index], index
        while at > 0 and values[at - 1] > value:
            values[at] = values[at - 1]
            at -= 1
        values[at] = value


@helper
def _sort_by_digit(values: Array, out: Array, shift: int, counts: Array) -> None:
    counts[:] = 0
    for index in range(len(values)):
        counts[values[index] >> shift & RADIX - 1] += 1
    place = 0
    for digit in range(RADIX):
        counts[digit], place = place, place + counts[digit]
    for index in range(len(values)):
        digit = values[index] >> shift & RADIX - 1
        out[counts[digit]] = values[index]
        counts[digit] += 1
