"""Finds the slices that are missing from a numbered series."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, TypedDict

from flowlab.schema.settings import REORDER_WINDOW, SECOND

if TYPE_CHECKING:  # the manifest needs `Gap`, and must not load the compiler
    from flowlab.meter.capture.files import PassedOver
    from flowlab.meter.capture.survey import Span

# dumpcap puts a date after the number. `tcpdump -C` puts the number last, and leaves it off the first file.
_NUMBERED = (
    re.compile(r"(?P<stem>.*_)(?P<number>\d{5})_\d{14}(?P<end>\D*)"),
    re.compile(r"(?P<stem>.*\.(pcapng|pcap|cap))(?P<number>\d+)(?P<end>\D*)"),
    re.compile(r"(?P<stem>(.*\D)?)(?P<number>\d+)(?P<end>[^\d/]*)"),
    re.compile(r"(?P<stem>.*)(?P<number>)(?P<end>)"),
)
_COMPRESSION = re.compile(r"\.(gz|zst|bz2|xz|lz4)$")
_SMALLEST_DATE = 100_000


class Gap(TypedDict):
    after: str
    before: str
    missing: list[int]  # the first and the last of the absent numbers
    seconds: float


def missing_slices(spans: Iterable[Span], repeats: Iterable[PassedOver] = ()) -> list[Gap]:
    """`repeats` are there, although they were left out."""
    series: dict[tuple[str, str], dict[int, Span]] = defaultdict(dict)
    for span in spans:
        name, number = place_in_series(span.file.name)
        series[name][number] = span
    present = {place_in_series(each.name) for each in repeats}
    return [
        gap
        for name, slices in series.items()
        for gap in _gaps(slices)
        if (name, gap["missing"][0]) not in present
    ]


def place_in_series(name: str) -> tuple[tuple[str, str], int]:
    """What a file's name shares with the others of its series, and its number."""
    bare = _COMPRESSION.sub("", name)
    match = next(filter(None, (pattern.fullmatch(bare) for pattern in _NUMBERED)), None)
    return ((match["stem"], match["end"]), int(match["number"] or 0)) if match else ((name, ""), 0)


def _gaps(slices: dict[int, Span]) -> Iterator[Gap]:
    numbers = sorted(slices)
    timed = [slices[number] for number in numbers if slices[number].has_packets]
    # Hosts are numbered too, but overlap in time. Dates and times of day are large, or seldom count by one.
    are_in_turn = all(one.end.inner - other.start.inner <= REORDER_WINDOW for one, other in pairwise(timed))
    steps = [after - before for before, after in pairwise(numbers)]
    counts_by_one = 2 * steps.count(1) >= len(steps) or sum(steps) < 2 * len(numbers)
    if not (are_in_turn and counts_by_one and numbers[-1] < _SMALLEST_DATE):
        return
    for before, after in pairwise(numbers):
        is_next_hour = before % 100 == 59 and after == before + 41
        if after - before > 1 and not is_next_hour:
            one, other = slices[before], slices[after]
            silence = (
                max(other.start.inner - one.end.inner, 0) if one.has_packets and other.has_packets else 0
            )
            yield Gap(
                after=one.file.name,
                before=other.file.name,
                missing=[before + 1, after - 1],
                seconds=silence / SECOND,
            )
