"""The whole way from one stream's files to tables of flows."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, starmap, takewhile
from typing import Literal, NamedTuple, Protocol, TypeVar

from flowlab.base.parallel import ThreadPool
from flowlab.base.progress import Advance
from flowlab.kernels.compiled import Array
from flowlab.meter.assemble.assembler import Assembler, Held, Piece, pieces_of
from flowlab.meter.assemble.flows import POSITION_BITS, FlowBatch, in_parts
from flowlab.meter.assemble.restarts import with_restarts
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.streams import Stream
from flowlab.meter.decode.stream import Arrived, Decoding, PacketStream, PeekedPipe, Reading
from flowlab.meter.features.choice import UserFeatures, extras_for
from flowlab.meter.features.logbook import Page
from flowlab.meter.rows import Measured, rows_of
from flowlab.schema.settings import END_OF_TIME, FIRST_DEFINITIONS, FlowSettings

T = TypeVar("T")

# A stream is read in stretches of about so many packets. Nothing waits half done from one to the next, so a
# build can go on from there. They are counted out whether or not it does, and so its parts are the same.
STRETCH_PACKETS = 2**21

# Flows can be taken out of files as they are read only if no earlier packet is still to come.
Order = Literal[
    "hoped for",  # if one does come, `OutOfOrder` is raised, and the flows so far are worthless
    "checked",  # the files are read once more to see, before the first flow is taken out
    "lacking",  # every packet is held until the end
]


class OutOfOrder(Exception):
    """A packet belongs to a time whose flows have been taken out."""


class MeterState(NamedTuple):
    """All that a new meter needs to go on from the end of a stretch."""

    order: Order
    swept_until: int
    parts: int
    reading: Reading
    held: Held
    pages: list[list[Page]]


class Checkpoints(Protocol):
    def is_due(self, state: Callable[[], MeterState]) -> bool: ...
    def save(self, state: MeterState) -> None:
        """Called once `run` has yielded everything before this state."""


class Unmeasured(NamedTuple):
    number: int
    batches: list[FlowBatch]


class Meter:
    """Use once. The counts are complete when `run` or `batches` is exhausted."""

    decoding: Decoding | None = None  # by default, on the threads of the run

    def __init__(
        self,
        stream: Stream,
        settings: FlowSettings,
        user_features: UserFeatures = (),
        storage: Storage | None = None,
        order: Order = "checked",
        pipe: PeekedPipe | None = None,
    ) -> None:
        self.stream, self._settings, self._order = stream, settings, order
        self._storage = storage or Storage()
        self._extras = extras_for(settings, user_features, self._storage, len(stream.taps))
        self.packets = PacketStream(stream, settings, self._extras.inspect, pipe)
        self.assembler = Assembler(settings, self._storage, stream.number, len(stream.taps))
        self._swept_until = self._parts = 0
        self._has_more = True

    def run(
        self,
        finish: Callable[[Measured], T],
        jobs: int,
        advance: Advance = lambda _bytes: None,
        checkpoints: Checkpoints | None = None,
    ) -> Generator[T]:
        """Yield `finish` of each table, in order. It runs on the thread that measured the table."""
        with (
            ThreadPool(jobs) as pool,
            closing(self.packets.batches(pool, advance, self.decoding)) as arrivals,
        ):
            while self._has_more:
                yield from self.finished(self._parts_until(checkpoints, arrivals, pool), finish, pool)
                if checkpoints and self._has_more:
                    checkpoints.save(self.state())

    def batches(self, pool: ThreadPool, advance: Advance) -> Generator[FlowBatch]:
        """The flows and their packets, unmeasured."""
        with closing(self.packets.batches(pool, advance)) as arrivals:
            while self._has_more:
                yield from self._stretch(arrivals, pool)

    def finished(
        self, parts: Iterable[Unmeasured], finish: Callable[[Measured], T], pool: ThreadPool
    ) -> Iterator[T]:
        def task_for(part: Unmeasured) -> Callable[[], T]:
            return lambda: finish(self.measure(*part))

        # Batches are large, so nothing here holds one, and few wait for a thread.
        return pool.in_order(map(task_for, parts), lambda: 0)

    def measure(self, number: int, part: list[FlowBatch]) -> Measured:
        return rows_of(number, part, self._extras, self.captures, self._storage)

    def captures(self, flow_ids: Array) -> tuple[Array, list[str]]:
        return self.packets.files_of(flow_ids - (self.stream.number << POSITION_BITS))

    @property
    def needs_packet_bytes(self) -> bool:
        return self._extras.inspect is not None

    def state(self) -> MeterState:
        pages = [logbook.pages() for logbook in self._extras.logbooks]
        return MeterState(
            self._order, self._swept_until, self._parts, self.packets.state(), self.assembler.held, pages
        )

    def restore(self, state: MeterState) -> None:
        self._order, self._swept_until, self._parts = state.order, state.swept_until, state.parts
        self.packets.restore(state.reading)
        self.assembler.held = state.held
        for logbook, pages in zip(self._extras.logbooks, state.pages, strict=True):
            logbook.restore(pages)

    @property
    def skipped(self) -> Counter[str]:
        return self.packets.skipped + Counter(
            duplicate=self.assembler.held.copies * self._settings.drop_duplicates
        )

    @property
    def notes(self) -> dict[str, int]:
        notes = {"duplicates": self.assembler.held.copies}
        for name in self.packets.taps[0].clock.notes:
            notes[name] = sum(tap.clock.notes[name] for tap in self.packets.taps)
        notes["late"] *= self.stream.is_pipe  # files have no window to fall outside of
        return notes | {"no_time": sum(account.untimed for account in self.packets.accounts)}

    def _parts_until(
        self, checkpoints: Checkpoints | None, arrivals: Iterator[Arrived], pool: ThreadPool
    ) -> Iterator[Unmeasured]:
        while self._has_more:
            for batches in in_parts(self._stretch(arrivals, pool), self._extras.most_flows):
                self._parts += 1
                yield Unmeasured(self._parts - 1, batches)
            if checkpoints and checkpoints.is_due(self.state):
                return

    def _stretch(self, arrivals: Iterator[Arrived], pool: ThreadPool) -> Iterator[FlowBatch]:
        if self._settings.definitions == FIRST_DEFINITIONS and len(self.stream.taps) == 1:
            yield from self._as_first_defined(arrivals, pool)
            self._has_more = False
            return
        yield from self._on_the_way(self._pieces(self._until_stretch_ends(arrivals), pool), pool)
        if not self._has_more:
            end = END_OF_TIME if self.stream.is_followed else self.packets.end
            yield from self.assembler.sweep(pool, stream_end=end)

    def _until_stretch_ends(self, arrivals: Iterator[Arrived]) -> Iterator[Arrived]:
        """A pipe is one stretch, as it is chance how much arrives at a time."""
        packets = 0
        for arrived in arrivals:
            yield arrived
            packets += len(arrived.packets.keys)
            if packets >= STRETCH_PACKETS and not self.stream.is_pipe:
                return
        self._has_more = False

    def _pieces(self, arrivals: Iterable[Arrived], pool: ThreadPool) -> Iterator[Piece]:
        tasks = starmap(partial(partial, self.assembler.deal), pieces_of(arrivals))
        return pool.in_order(tasks, lambda: 0)

    def _on_the_way(self, pieces: Iterable[Piece], pool: ThreadPool) -> Iterator[FlowBatch]:
        """The flows that can be taken out before the stream ends."""
        for piece in pieces:
            if piece.earliest < self._swept_until and not self.stream.is_pipe:
                raise OutOfOrder
            self.assembler.hold(piece)
            horizon = piece.horizon
            del piece
            if self.assembler.is_worth_sweeping(horizon) and self._may_sweep(pool):
                self._swept_until = max(self._swept_until, horizon)
                yield from self.assembler.sweep(pool, horizon)

    def _may_sweep(self, pool: ThreadPool) -> bool:
        if self._order == "checked" and not self.stream.is_pipe:
            self._order = "hoped for" if self.packets.is_in_order(pool) else "lacking"
        return self._order != "lacking"

    def _as_first_defined(self, arrivals: Iterable[Arrived], pool: ThreadPool) -> Iterator[FlowBatch]:
        batches = with_restarts(each.packets for each in arrivals)
        for first in batches:
            until_restart = chain([first], takewhile(lambda packets: packets is not None, batches))
            for piece in self._pieces((Arrived(packets, 0) for packets in until_restart if packets), pool):
                self.assembler.hold(piece)
            yield from self.assembler.sweep(pool)
