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
    marks = {other: head for other, head in zip(sought, heads, strict=True) if len(head)}
    if not marks:
        return set()
    samples = _Samples(marks)
    searches = (
        partial(_search, one, runs[one], [other for other in others if other in marks], samples, settings)
        for one, others in enumerate(later)
    )
    return {pair for pairs in in_order(searches, jobs) for pair in pairs}


class _Sought:
    """Values to look for among many others."""

    def __init__(self, values: Array) -> None:
        self._values, self._places = np.unique(values, return_inverse=True)

    def find(self, among: Array) -> Array:
        places = np.searchsorted(self._values, among).clip(max=len(self._values) - 1)
        return np.unique(places[self._values[places] == among])

    def are_found(self, finds: list[Array]) -> Array:
        is_found = np.zeros(len(self._values), np.bool_)
        for places in finds:
            is_found[places] = True
        return is_found[self._places]


class _Samples:
    """The first packets of all the runs that start while another is recording."""

    def __init__(self, marks: dict[int, Array]) -> None:
        packets = np.concatenate([*marks.values()])
        self.runs = np.repeat([*marks], [*map(len, marks.values())])
        self.times = {run: (each["time"].min(), each["time"].max()) for run, each in marks.items()}
        self.sought = {
            name: _Sought(packets[name]) for name in ("direction", "opposite", "content", "sighting")
        }
        self.have_replies = np.concatenate(
            [np.isin(each["opposite"], each["direction"]) for each in marks.values()]
        )

    def count(self, chosen: Array) -> Array:
        return np.bincount(self.runs[chosen], minlength=self.runs[-1] + 1)


def _head(run: Sequence[Span], settings: FlowSettings) -> Array:
    marks = np.empty(0, _MARKS)
    with closing(_marked(run, settings, _SAMPLE_BYTES)) as batches:
        while len(marks) < SAMPLE_PACKETS and (more := next(batches, None)) is not None:
            marks = np.concatenate([marks, more[:SAMPLE_PACKETS]])
    return marks[:SAMPLE_PACKETS]


def _search(
    number: int, run: Sequence[Span], others: list[int], samples: _Samples, settings: FlowSettings
) -> list[tuple[int, int]]:
    if not others:
        return []
    finds: dict[str, list[Array]] = {name: [] for name in samples.sought}
    for marks in _around(run, [samples.times[other] for other in others], settings):
        for name, sought in samples.sought.items():
            finds[name].append(sought.find(marks["direction" if name == "opposite" else name]))
    same_way, other_way, alike, shared = (
        sought.are_found(finds[name]) for name, sought in samples.sought.items()
    )
    count = samples.count

    # Two hosts see the packets between them too, but each by its own clock.
    enough = count(alike).clip(1, _ENOUGH_SHARED)
    shares_packets = (count(shared) >= enough) & (2 * count(shared) > count(alike))
    only_other_way = other_way & ~same_way & ~samples.have_replies
    is_other_direction = count(only_other_way) > count((same_way | other_way) & ~only_other_way)
    is_related = is_other_direction | (shares_packets & settings.drop_duplicates)
    return [(number, other) for other in others if is_related[other]]


def _around(run: Sequence[Span], samples: list[tuple[int, int]], settings: FlowSettings) -> Iterator[Array]:
    """The run's packets between the samples' first and last times. Files of other times are not opened."""
    starts, ends = np.array(samples).T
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
