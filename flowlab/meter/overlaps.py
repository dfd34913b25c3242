"""Captures of the same time: do they share packets, hold the two directions of one link, or neither?

The first packets of each run of files are looked for in every other run that was recording at that time.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from flowlab.base.parallel import in_order
from flowlab.kernels.compiled import Array, kernel
from flowlab.meter.capture.survey import Span
from flowlab.meter.decode.clock import progress_of
from flowlab.meter.decode.records import Packets, key_hash
from flowlab.meter.decode.stream import decoded_packets
from flowlab.schema.settings import REORDER_WINDOW, FlowSettings

SAMPLE_PACKETS = 512
_SAMPLE_BYTES = 2**17  # read at a time
_BATCHES_AFTER_START = 16  # that are searched for a run's sample
_ENOUGH_SHARED = 3
_SECRET = np.array([pow(5, 99 + n, 2**63) for n in range(20)], np.int64)
_MARKS = np.dtype([(name, "i8") for name in ("direction", "opposite", "content", "sighting", "time")])


def related_runs(runs: Sequence[Sequence[Span]], settings: FlowSettings, jobs: int) -> set[tuple[int, int]]:
    """The pairs, by place in `runs`, that belong in one stream. `runs` are in order of their start."""
    starts = np.array([run[0].start.inner for run in runs])
    ends = [max(span.end.outer for span in run) for run in runs]
    later = [range(one + 1, np.searchsorted(starts, end, side="right")) for one, end in enumerate(ends)]
    sought = sorted({other for others in later for other in others})
    heads = in_order((partial(_head, runs[other], settings) for other in sought), jobs)
    samples = dict(zip(sought, heads, strict=True))
    searches = (
        partial(_search, one, runs[one], {other: samples[other] for other in others}, settings)
        for one, others in enumerate(later)
        if others
    )
    return {pair for pairs in in_order(searches, jobs) for pair in pairs}


def _head(run: Sequence[Span], settings: FlowSettings) -> Array:
    marks = np.empty(0, _MARKS)
    with closing(_marked(run, settings, _SAMPLE_BYTES)) as batches:
        while len(marks) < SAMPLE_PACKETS and (more := next(batches, None)) is not None:
            marks = np.concatenate([marks, more[:SAMPLE_PACKETS]])
    return marks[:SAMPLE_PACKETS]


def _search(
    number: int, run: Sequence[Span], samples: dict[int, Array], settings: FlowSettings
) -> list[tuple[int, int]]:
    samples = {other: marks for other, marks in samples.items() if len(marks)}
    if not samples:
        return []
    sought = np.concatenate([*samples.values()])
    owners = np.repeat([*samples], [*map(len, samples.values())])
    found = {name: _Found(sought[name]) for name in ("direction", "opposite", "content", "sighting")}
    for marks in _around(run, [np.sort(marks["time"]) for marks in samples.values()], settings):
        for name, lookup in found.items():
            lookup.note(marks["direction" if name == "opposite" else name])
    same, opposite, alike, shared = (lookup.result() for lookup in found.values())

    def count(chosen: Array) -> Array:
        return np.bincount(owners[chosen], minlength=owners[-1] + 1)

    # Two hosts see the packets between them too, but each by its own clock.
    enough = np.minimum(_ENOUGH_SHARED, count(alike).clip(min=1))
    shares_packets = (count(shared) >= enough) & (2 * count(shared) > count(alike))
    has_both_ways = np.isin(sought["opposite"] + 2 * owners, sought["direction"] + 2 * owners)
    is_other_direction = count(opposite & ~same & ~has_both_ways) > count(same | (opposite & has_both_ways))
    is_related = is_other_direction | (shares_packets & settings.drop_duplicates)
    return [(number, other) for other in np.flatnonzero(is_related).tolist()]


def _around(run: Sequence[Span], samples: list[Array], settings: FlowSettings) -> Iterator[Array]:
    """The run's packets at the times of the samples. Files of other times are not opened."""
    starts, ends = (np.array([times[place] for times in samples]) for place in (0, -1))
    starts, ends = starts - REORDER_WINDOW, ends.clip(max=2**62) + REORDER_WINDOW
    batches_left = np.full(len(samples), _BATCHES_AFTER_START)
    for span in run:
        is_near = (starts <= span.end.outer) & (ends >= span.start.outer)
        if not (is_near & (batches_left > 0)).any():
            continue
        with closing(_marked([span], settings)) as batches:
            for marks in batches:
                reached = progress_of(marks["time"])
                if (starts[is_near & (batches_left > 0)] <= marks["time"].max()).any():
                    yield marks
                batches_left -= starts + REORDER_WINDOW <= reached
                batches_left[ends < reached] = 0
                if not (is_near & (batches_left > 0)).any():
                    break


class _Found:
    """Which of some values have been seen."""

    def __init__(self, sought: Array) -> None:
        self._values, self._places = np.unique(sought, return_inverse=True)
        self._is_seen = np.zeros(len(self._values), np.bool_)

    def note(self, values: Array) -> None:
        places = np.searchsorted(self._values, values).clip(max=len(self._values) - 1)
        self._is_seen[places[self._values[places] == values]] = True

    def result(self) -> Array:
        return self._is_seen[self._places]


def _marked(run: Sequence[Span], settings: FlowSettings, chunk_bytes: int | None = None) -> Generator[Array]:
    for span in run:
        with closing(
            decoded_packets(span.file, tunnels=settings.tunnels, chunk_bytes=chunk_bytes)
        ) as batches:
            for packets in batches:
                if len(packets.keys):
                    marks = np.empty(len(packets.keys), _MARKS)
                    _mark(packets, _SECRET, marks)
                    yield marks


@kernel
def _mark(packets: Packets, secret: Array, marks: Array) -> None:
    for index in range(len(marks)):
        key, packet, mark = packets.keys[index], packets.records[index], marks[index]
        conversation = key_hash(key, secret) << 32 | key_hash(key, secret[10:]) << 1
        mark.direction, mark.opposite = conversation | packet.side, conversation | 1 - packet.side
        mark.content = (mark.direction * secret[0] + packet.signature) * secret[1] + packet.length
        mark.sighting = mark.content * secret[2] + packet.time // 1000  # a conversion may lose nanoseconds
        mark.time = packet.time
