"""The whole way from one stream's files to tables of flows."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import count
from typing import Literal, TypeVar

from flowlab.base.parallel import ThreadPool
from flowlab.base.progress import Advance
from flowlab.kernels.compiled import Array
from flowlab.meter.assemble.assembler import Assembler, pieces_of
from flowlab.meter.assemble.flows import POSITION_BITS, FlowBatch, in_parts
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.framer import FileAccount
from flowlab.meter.capture.streams import Stream
from flowlab.meter.decode.stream import PacketStream, PeekedPipe
from flowlab.meter.features.choice import UserFeatures, extras_for
from flowlab.meter.rows import Measured, rows_of
from flowlab.schema.settings import END_OF_TIME, FlowSettings

T = TypeVar("T")

# Flows can be taken out of files as they are read only if no earlier packet is still to come.
Order = Literal[
    "hoped for",  # if one does come, `OutOfOrder` is raised, and the flows so far are worthless
    "checked",  # the files are read once more to see, before the first flow is taken out
    "lacking",  # every packet is held until the end
]


class OutOfOrder(Exception):
    """A packet belongs to a time whose flows have been taken out."""


class Meter:
    """Use once, for one stream. The counts are complete when `run` or `batches` is exhausted."""

    def __init__(
        self,
        streams: Sequence[Stream],
        settings: FlowSettings,
        user_features: UserFeatures = (),
        storage: Storage | None = None,
        order: Order = "checked",
        pipe: PeekedPipe | None = None,
    ) -> None:
        self.streams, self._settings, self._order, self._pipe = streams, settings, order, pipe
        self._storage = storage or Storage()
        self._extras = extras_for(settings, user_features, self._storage, len(streams[0].taps))
        self.accounts: list[FileAccount] = []
        self.packets_in_flows = 0
        self.skipped: Counter[str] = Counter()
        self.notes: Counter[str] = Counter()

    def run(
        self, finish: Callable[[Measured], T], jobs: int, advance: Advance = lambda _bytes: None
    ) -> Generator[T]:
        """Yield `finish` of each table, in order. It runs on the thread that measured the table."""

        def task_for(number: int, part: list[FlowBatch]) -> Callable[[], T]:
            return lambda: finish(self.measure(number, part))

        with ThreadPool(jobs) as pool, closing(self.batches(pool, advance)) as batches:
            tasks = map(task_for, count(), in_parts(batches, self._extras.most_flows))
            yield from pool.in_order(tasks, lambda: 0)  # batches are large, so few wait for a thread

    def batches(self, pool: ThreadPool, advance: Advance) -> Generator[FlowBatch]:
        """The flows and their packets, unmeasured."""
        [stream], swept_until = self.streams, 0
        self._packets = PacketStream(
            stream, self._settings, self._extras.inspect, [self._pipe] if self._pipe else ()
        )
        assembler = Assembler(self._settings, self._storage, stream.number, len(stream.taps))
        with closing(self._packets.batches(pool, advance)) as arrivals:
            dealing = (partial(assembler.deal, parts, lagging) for parts, lagging in pieces_of(arrivals))
            for piece in pool.in_order(dealing, lambda: 0):
                if piece.earliest < swept_until and not self._pipe:
                    raise OutOfOrder
                assembler.hold(piece)
                horizon = piece.horizon
                del piece  # so that the sweep can let its packets go
                if assembler.is_worth_sweeping(horizon) and self._may_sweep(pool):
                    swept_until = max(swept_until, horizon)
                    yield from assembler.sweep(pool, horizon)
        stream_end = END_OF_TIME if stream.is_followed else self._packets.end
        yield from assembler.sweep(pool, stream_end=stream_end)
        self._count_assembly(assembler)
        self._count_reading(self._packets)

    def measure(self, number: int, part: list[FlowBatch]) -> Measured:
        return rows_of(number, part, self._extras, self._captures, self._storage)

    def _count_assembly(self, assembler: Assembler) -> None:
        self.packets_in_flows += assembler.held.packets_in_flows
        self.skipped += assembler.skipped
        self.notes.update(assembler.notes)

    def _count_reading(self, packets: PacketStream) -> None:
        self.accounts += packets.accounts
        self.skipped += packets.skipped
        for tap in packets.taps:
            self.notes.update(tap.clock.notes)
        if not self._pipe:  # files have no window to fall outside of
            self.notes["late"] = 0
        self.notes["no_time"] += sum(account.untimed for account in packets.accounts)

    def _captures(self, flow_ids: Array) -> tuple[Array, list[str]]:
        if not len(flow_ids):  # as for the empty part of a dataset without flows, for which nothing is read
            return flow_ids, []
        return self._packets.files_of(flow_ids - (self.streams[0].number << POSITION_BITS))

    def _may_sweep(self, pool: ThreadPool) -> bool:
        if self._order == "checked" and not self._pipe:
            self._order = "hoped for" if self._packets.is_in_order(pool) else "lacking"
        return self._order != "lacking"
