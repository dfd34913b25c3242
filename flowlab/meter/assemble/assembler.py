"""Holds a stream's packets by shard, and sweeps the shards side by side for finished flows.

Pieces, sweeps and batches are counted out in packets, so none depends on threads or on memory.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from flowlab.base.parallel import ThreadPool
from flowlab.kernels.compiled import Array
from flowlab.meter.assemble.bundles import SHARDS, Bundle, Dealt, gathered
from flowlab.meter.assemble.cutting import CONNECTION
from flowlab.meter.assemble.flows import POSITION_BITS, FlowBatch, Timeouts
from flowlab.meter.assemble.proof import Proof, Tallies, proof_from, proven_until, still_needed
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.assemble.sweep import Conversations, Sweep, Swept, sweep_shards
from flowlab.meter.decode.clock import RECENT, progress_of
from flowlab.meter.decode.records import KEY, PACKET, Packets
from flowlab.meter.decode.stream import Arrived
from flowlab.schema.settings import END_OF_TIME, REORDER_WINDOW, SECOND, FlowSettings

PIECE_PACKETS = 2**17
# Dense traffic is held in many pieces at once. Larger ones repeat fewer keys.
_DENSE_PIECE_SPAN, _MOST_PIECES_JOINED = 10 * SECOND, 2
TASK_PACKETS, TASK_KEYS = 2**17, 2**15  # about what one thread sweeps at a time

NO_PACKETS_HELD, NO_CONNECTIONS = (
    Bundle(np.empty(0, KEY), np.empty(0, np.uint32), np.empty(0, kind)) for kind in (PACKET, CONNECTION)
)

_Shards = tuple[list[Bundle], list[Bundle]]  # the packets and the connections of one task


class Piece(NamedTuple):
    """Some of the input, dealt into shards."""

    packets: Dealt
    earliest: int
    horizon: int  # no later packet is earlier than this, if disorder stays within the window


def pieces_of(arrivals: Iterable[Arrived]) -> Iterator[tuple[list[Packets], int]]:
    """Multiples of `PIECE_PACKETS`, however they were read, and how far back later packets may lag."""
    parts: list[Packets] = []
    size, count, lagging = PIECE_PACKETS, 0, 0
    for packets, lagging_after in arrivals:
        while len(packets.keys):
            parts.append(packets.part(0, size - count))
            packets, count = packets.part(size - count), count + len(parts[-1].keys)
            if count < size:
                break
            span = parts[-1].records["time"][-1] - parts[0].records["time"][0]
            if span < _DENSE_PIECE_SPAN and size < _MOST_PIECES_JOINED * PIECE_PACKETS:
                size += PIECE_PACKETS
            else:
                yield parts, min(lagging, lagging_after)  # the rest of this batch is still to come
                parts, size, count = [], PIECE_PACKETS, 0
        lagging = lagging_after
    if parts:
        yield parts, 0  # too few to judge progress by


@dataclass
class Held:
    """All that an assembler keeps from one sweep to the next."""

    packets: list[Dealt] = field(default_factory=list)
    connections: list[Dealt] = field(default_factory=list)
    earliest: int = END_OF_TIME  # of the packets
    new_packets: int = 0  # since the last sweep
    left_over: int = 0  # by it
    settled: int = END_OF_TIME  # no flow that was over by then is held
    tallies: list[Tallies] = field(default_factory=list)
    copies: int = 0
    repeats: int = 0  # that nothing proved to be copies
    packets_in_flows: int = 0

    def keep(self, left: Conversations) -> None:
        for held, bundle in ((self.packets, left.packets), (self.connections, left.connections)):
            if len(bundle.keys):
                held.append(Dealt.of(bundle))
                self.left_over += len(bundle.records)
        self.earliest = min(self.earliest, _earliest(left.packets))


class Assembler:
    def __init__(self, settings: FlowSettings, storage: Storage, stream: int = 0, taps: int = 1) -> None:
        timeouts = Timeouts(settings.idle_ns, settings.active_ns)
        self._sweep = Sweep(timeouts, bool(settings.drop_duplicates), taps, stream << POSITION_BITS)
        self._storage = storage
        self.held = Held()

    @property
    def packets(self) -> list[Bundle]:
        return [each.bundle for each in self.held.packets]

    @property
    def skipped(self) -> Counter[str]:
        return Counter(duplicate=self.held.copies if self._sweep.drops_copies else 0)

    @property
    def notes(self) -> dict[str, int]:
        return {"duplicates": self.held.copies, "repeats": self.held.repeats}

    def deal(self, parts: Sequence[Packets], lagging: int = END_OF_TIME) -> Piece:
        """Threads may do this side by side."""
        ones = np.ones(max(len(part.keys) for part in parts), np.uint32)
        recent = _last_times(parts)
        dealt = self._dealt([Bundle(keys, ones[: len(keys)], records) for keys, records in parts])
        return Piece(dealt, _earliest(dealt.bundle), min(progress_of(recent), lagging) - REORDER_WINDOW)

    def hold(self, piece: Piece) -> None:
        self.held.packets.append(piece.packets)
        self.held.new_packets += len(piece.packets.bundle.records)
        self.held.earliest = min(self.held.earliest, piece.earliest)

    def has_flows_due(self, horizon: int) -> bool:
        """Or so many small pieces that a sweep should join them."""
        is_scattered = len(self.held.packets) > 2 * SHARDS
        return is_scattered or horizon - self.held.earliest > min(self._sweep.timeouts)

    def is_worth_sweeping(self, horizon: int) -> bool:
        """A sweep copies all that it leaves. So it waits until most of what is held is new, and over."""
        idle, active = self._sweep.timeouts
        is_mostly_new = self.held.new_packets >= max(self.held.left_over, PIECE_PACKETS)
        return is_mostly_new and horizon - self.held.earliest > min(4 * idle, active) + SECOND

    def sweep(
        self, pool: ThreadPool, horizon: int = END_OF_TIME, stream_end: int = END_OF_TIME
    ) -> Iterator[FlowBatch]:
        """Take out the flows that no packet from `horizon` on can change; by default all of them."""
        sweep, held = self._sweep.up_to(horizon, stream_end), self.held
        shards, due = _by_shards(held.packets, held.connections), Held()
        held.packets, held.connections = [], []
        held.earliest = held.settled = END_OF_TIME
        held.new_packets = held.left_over = 0
        yield from self._round(pool, shards, sweep, due)
        if due.packets:
            shards, proof = _by_shards(due.packets, due.connections), proof_from(held.tallies)
            due = Held()
            yield from self._round(pool, shards, sweep, due, proof)
        held.tallies = still_needed(held.tallies, proven_until(sweep.surveyed))

    def _round(
        self, pool: ThreadPool, shards: Iterator[_Shards], sweep: Sweep, due: Held, proof: Proof | None = None
    ) -> Iterator[FlowBatch]:
        tasks = (partial(sweep_shards, *each, sweep, self._storage, proof) for each in shards)
        batches = map(partial(self._keep, due), pool.in_order(tasks, lambda: 0))
        return filter(lambda batch: len(batch.flows) or len(batch.copies), batches)

    def _dealt(self, parts: list[Bundle]) -> Dealt:
        with self._storage.in_use():
            return Dealt.of(*gathered([parts], self._storage.lasting))

    def _keep(self, due: Held, swept: Swept) -> FlowBatch:
        held = self.held
        held.keep(swept.open)
        if swept.due:
            due.keep(swept.due)
        if len(swept.tallies):
            held.tallies.append(Tallies.of(swept.tallies))
        held.settled = min(held.settled, swept.settled)
        held.copies += swept.copies
        held.repeats += swept.repeats
        held.packets_in_flows += int(swept.batch.flows["packets"].sum())
        return swept.batch


def _last_times(parts: Sequence[Packets]) -> Array:
    times: list[Array] = []
    for part in reversed(parts):
        times.insert(0, part.records["time"][-RECENT:])
        if sum(map(len, times)) >= RECENT:
            break
    return np.concatenate(times)


def _earliest(packets: Bundle) -> int:
    return int(packets.records["time"].min(initial=END_OF_TIME))


def _by_shards(packets: list[Dealt], connections: list[Dealt]) -> Iterator[_Shards]:
    """One task's worth of consecutive shards at a time. Each bundle is let go after its last shard."""
    held, kinds = dict(enumerate(packets + connections)), len(packets)
    if not held:
        return
    key_starts = np.array([each.key_starts for each in held.values()])
    load = np.maximum(
        np.diff(key_starts.sum(axis=0)) / TASK_KEYS,
        np.diff(sum(each.record_starts for each in held.values())) / TASK_PACKETS,
    )
    del packets, connections
    for start, stop in _ranges(load.tolist()):
        parts = [NO_PACKETS_HELD], [NO_CONNECTIONS]
        for number in np.flatnonzero(key_starts[:, stop] > key_starts[:, start]).tolist():
            parts[number >= kinds].append(held[number].shards(start, stop))
            if key_starts[number, stop] == key_starts[number, SHARDS]:
                del held[number]
        yield parts


def _ranges(loads: list[float]) -> Iterator[tuple[int, int]]:
    start, total = 0, 0.0
    for shard, load in enumerate(loads):
        if total and total + load > 1:
            yield start, shard
            start, total = shard, 0.0
        total += load
    yield start, len(loads)
