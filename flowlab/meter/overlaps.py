"""Captures of the same time: do they share packets, hold the two directions of one link, or neither?

Runs of files are read once, the smallest first. Each leaves samples from all along its way, and is searched
from end to end for the samples of those before it. So a small part is found in the largest whole.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from flowlab.base.parallel import in_order
from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.reader import Chunk, Reader
from flowlab.meter.capture.survey import Span
from flowlab.meter.decode.decoder import decode
from flowlab.meter.decode.records import Packets, hash_secret, key_hash
from flowlab.schema.settings import FlowSettings

_ALL_SAMPLES, _FEWEST_SAMPLES, _MOST_SAMPLES = 2**17, 2, 512  # the last two for each file
_BYTES_FOR_ONE_MORE = 2**20
_AT_EDGE = 2  # more for the first and the last chunk, where slices overlap
_ENOUGH_SHARED = 3
# Like packets are compared within 9 s, and conversations within about an hour: so many bits of nanoseconds.
_MOMENT_BITS, _HOUR_BITS = 33, 42

# Hashes of a packet: its conversation's two directions, what it holds, and that with its time.
_TRAITS = _DIRECTION, _OPPOSITE, _CONTENT, _SIGHTING = range(4)
# A sampled trait, and the latest runs that sampled it and that had it. Runs count from 1 here.
_SOUGHT = np.dtype([("trait", "i8"), ("sampler", "i4"), ("finder", "i4")])


class _Batch(NamedTuple):
    file: int
    disk_bytes: int
    is_at_edge: bool  # of its file
    packets: Packets


class _Samples(NamedTuple):
    slots: Array  # of each one's traits in the table
    have_replies: Array


def related_runs(runs: Sequence[Sequence[Span]], settings: FlowSettings, jobs: int) -> set[tuple[int, int]]:
    """The pairs, by place in `runs`, that belong in one stream."""
    starts = np.array([run[0].start.inner for run in runs])
    ends = np.array([max(span.end.outer for span in run) for run in runs])
    numbers, files = _files_that_overlap(runs, starts, ends)
    if not files:
        return set()
    search, pairs = _Search(files), set()
    with closing(Reader(files, salvage=True)) as reader:
        places = {id(file): place for place, file in enumerate(files)}
        tasks = (partial(_batch_of, read, places, settings) for read in reader.tasks())
        batches = filter(None, in_order(tasks, jobs))
        for number, its_batches in groupby(batches, lambda batch: numbers[batch.file]):
            for other in search.through(number, its_batches):
                overlaps = starts[other] <= ends[number] and starts[number] <= ends[other]
                if overlaps and search.are_related(other, number, settings):
                    pairs.add((other, number))
    return pairs


def _files_that_overlap(
    runs: Sequence[Sequence[Span]], starts: Array, ends: Array
) -> tuple[list[int], list[CaptureFile]]:
    """The files that another run was recording beside, the smallest run's first, and the run of each."""
    by_size = sorted(range(len(runs)), key=lambda number: sum(span.file.size or 0 for span in runs[number]))
    spans = [(number, span) for number in by_size for span in runs[number]]
    begun = np.searchsorted(np.sort(starts), [span.end.outer for _, span in spans], side="right")
    over = np.searchsorted(np.sort(ends), [span.start.inner for _, span in spans])
    chosen = [spans[place] for place in np.flatnonzero(begun - over > 1)]
    return [number for number, _ in chosen], [span.file for _, span in chosen]


def _batch_of(
    read: Callable[[], Chunk | None], places: dict[int, int], settings: FlowSettings
) -> _Batch | None:
    if not (chunk := read()):
        return None
    packets = decode(chunk, tunnels=settings.tunnels).packets
    is_at_edge = chunk.is_last or chunk.first_frame == chunk.account.first_frame
    return _Batch(places[id(chunk.account.file)], chunk.disk_bytes, is_at_edge, packets)


class _Search:
    def __init__(self, files: list[CaptureFile]) -> None:
        self._sizes = [max(file.size or 0, 1) for file in files]
        each = min(max(_ALL_SAMPLES // len(files), _FEWEST_SAMPLES), _MOST_SAMPLES)
        self._quotas = [each + size // _BYTES_FOR_ONE_MORE for size in self._sizes]
        self._bytes_read = [0] * len(files)
        most_samples = 2 * sum(quota + 2 * _AT_EDGE for quota in self._quotas)
        most_traits = len(_TRAITS) * most_samples
        self._table = np.zeros(2 ** most_traits.bit_length(), _SOUGHT)
        self._secret = np.concatenate([hash_secret(), hash_secret()])
        self._samples: dict[int, _Samples] = {}

    def through(self, run: int, batches: Iterator[_Batch]) -> set[int]:
        """Samples and searches one run. Returns the earlier runs of which it holds something."""
        samples, samplers = [], set()
        for batch in batches:
            quota = self._quota_for(batch)
            slots = np.empty((2 * quota, len(_TRAITS)), np.int64)
            found = np.empty(2 * len(batch.packets.keys), np.int32)
            sampled, finds = _search(batch.packets, run + 1, self._secret, self._table, slots, found)
            samples.append(slots[:sampled])
            samplers.update(found[:finds].tolist())
        slots = np.concatenate(samples)
        self._samples[run] = _Samples(slots, self._table["finder"][slots[:, _OPPOSITE]] == run + 1)
        return {sampler - 1 for sampler in samplers}

    def are_related(self, earlier: int, latest: int, settings: FlowSettings) -> bool:
        slots, have_replies = self._samples[earlier]
        same_way, other_way, alike, shared = (self._table["finder"][slots] == latest + 1).T

        # Two hosts see the packets between them too, but each by its own clock.
        enough = min(max(alike.sum(), 1), _ENOUGH_SHARED)
        if settings.drop_duplicates and shared.sum() >= enough and 2 * shared.sum() > alike.sum():
            return True
        only_other_way = other_way & ~same_way & ~have_replies
        otherwise = (same_way | other_way) & ~only_other_way
        conversations = slots[:, _DIRECTION]
        return len(set(conversations[only_other_way])) > len(set(conversations[otherwise]))

    def _quota_for(self, batch: _Batch) -> int:
        """A file's quota is spread over its bytes."""
        quota, size, before = self._quotas[batch.file], self._sizes[batch.file], self._bytes_read[batch.file]
        after = self._bytes_read[batch.file] = min(before + batch.disk_bytes, size)
        share = quota * after // size - quota * before // size
        return share + _AT_EDGE if batch.is_at_edge and len(batch.packets.keys) else share


@kernel
def _search(
    packets: Packets, run: int, secret: Array, table: Array, samples: Array, samplers: Array
) -> tuple[int, int]:
    """Notes the sought traits that this run has, lists who sought them, and adds samples of its own.

    Half the samples are evenly spaced from the first packet to the last. The others open conversations,
    lest a busy one take them all.
    """
    quota, count = len(samples) // 2, len(packets.keys)
    spaced = openings = finds = 0
    for index in range(count):
        traits = _traits_of(packets.keys[index], packets.records[index], secret)
        for kind in (_DIRECTION, _CONTENT, _SIGHTING):
            sought = table[_slot_of(traits[kind], table)]
            if sought.sampler and sought.finder != run:
                sought.finder = run
                if sought.sampler != run and kind != _CONTENT:
                    samplers[finds] = sought.sampler
                    finds += 1
        is_due = spaced < quota and index * (quota - 1) >= spaced * (count - 1)
        is_opening = openings < quota and not table[_slot_of(traits[_DIRECTION], table)].sampler
        if is_due or is_opening:
            for kind in range(len(traits)):
                samples[spaced + openings, kind] = slot = _slot_of(traits[kind], table)
                table[slot].trait, table[slot].sampler = traits[kind], run
                if kind != _OPPOSITE:
                    table[slot].finder = run
            spaced, openings = spaced + is_due, openings + (not is_due)
    return spaced + openings, finds


@inlined
def _traits_of(key: Record, packet: Record, secret: Array) -> tuple[int, int, int, int]:
    endpoints = key_hash(key, secret) << 31 | key_hash(key, secret[10:])
    conversation = (endpoints + (packet.time >> _HOUR_BITS) * secret[0]) << 1
    direction, opposite = conversation | packet.side, conversation | 1 - packet.side
    content = (direction * (secret[1] | 1) + packet.signature) * (secret[2] | 1) + packet.length
    content += (packet.time >> _MOMENT_BITS) * secret[3]
    sighting = content * (secret[4] | 1) + packet.time // 1000  # a conversion may lose nanoseconds
    return direction, opposite, content, sighting


@inlined
def _slot_of(trait: int, table: Array) -> int:
    """Where it is, or else where it would go."""
    slot = trait * 0x2545F4914F6CDD1D >> 32 & len(table) - 1
    while table[slot].sampler and table[slot].trait != trait:
        slot = slot + 1 & len(table) - 1
    return slot
