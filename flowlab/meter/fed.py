"""The meter for traffic that is still arriving: chunks go in, and flows come out when they are due."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from flowlab.base.parallel import ThreadPool
from flowlab.kernels.compiled import Array
from flowlab.meter.assemble import assembler
from flowlab.meter.assemble.assembler import Assembler, Held
from flowlab.meter.assemble.flows import in_parts
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.records import Packets
from flowlab.meter.decode.stream import only_used
from flowlab.meter.decode.tap import Tap, TapState
from flowlab.meter.features.choice import UserFeatures, extras_for
from flowlab.meter.features.logbook import Page
from flowlab.meter.rows import Measured, rows_of
from flowlab.schema.settings import END_OF_TIME, REORDER_WINDOW, SECOND, FlowSettings

BEAT = 0.2  # the least seconds between two sweeps
_NAMES_KEPT = 1000  # at least, before those of files with no packet left are let go
_RECENT = 17  # frames, of which 8 may be strays
_DELIVERY = 2 * SECOND  # a frame that is no older on arrival was captured live, by this machine's clock


class LiveClock:
    """How far time has come. A leap counts once the wall clock or most of the latest frames bear it out."""

    def __init__(self) -> None:
        self.now = 0
        self.recent = np.zeros(0, np.int64)  # the times of the latest frames
        self._time_at_arrival, self._arrival = 0, time.monotonic_ns()  # of the latest frame

    def follow(self, times: Array) -> None:
        if not len(times):
            return
        self.recent = recent = np.append(self.recent, times[-_RECENT:])[-_RECENT:]
        usual, wall = int(np.sort(recent)[(len(recent) - 1) // 2]), time.time_ns()
        limit = max(usual, self._time_at_arrival + self.silence) + REORDER_WINDOW
        now = int(recent[(recent <= limit) | (np.abs(wall - recent) < _DELIVERY)].max())
        if recent[-1] < now - REORDER_WINDOW:  # either of the two may be the stray
            now = max(int(recent[-1]), usual)
        self.now, self._arrival = now, time.monotonic_ns()
        self._time_at_arrival = wall if 0 < wall - now < _DELIVERY else now

    @property
    def silence(self) -> int:
        """Nanoseconds since the latest frame arrived."""
        return time.monotonic_ns() - self._arrival

    def wait(self, silence: int, patience: int) -> None:
        """Time goes on without frames. After `patience`, the last frame's leap is believed by itself."""
        if len(self.recent):
            start = max(self._time_at_arrival, int(self.recent[-1]) if silence > patience else 0)
            self.now = start + silence


@dataclass
class FedState:
    """What a new meter needs to go on where another was."""

    tap: TapState
    held: Held
    pages: list[list[Page]]  # of each logbook
    recent_times: Array
    first_frames: list[int]  # of the files
    names: list[str]


class FedMeter:
    """With disorder inside the window, its rows are those of a build. Exhaust each iterator."""

    def __init__(
        self,
        settings: FlowSettings,
        user_features: UserFeatures = (),
        storage: Storage | None = None,
        state: FedState | None = None,
    ) -> None:
        self._settings, self._clock = settings, LiveClock()
        self._storage = storage or Storage()
        self._pool = ThreadPool(self._storage.threads)
        self._extras = extras_for(settings, user_features, self._storage)
        self._tap = Tap(settings, self._extras.inspect)
        self._assembler = Assembler(settings, self._storage)
        self._waiting: list[Packets] = []  # to be dealt into shards
        self._waiting_packets = self._tables = 0
        self._first_frames: list[int] = []
        self._names: list[str] = []
        self._most_names = _NAMES_KEPT
        self._next_sweep = 0.0
        self.swept_until = 0  # all flows whose timeout had passed by then have come out
        self.check_link_types = self._tap.check_link_types
        if state:
            self._restore(state)

    def feed(self, chunk: Chunk) -> Iterator[Measured]:
        """Frames are numbered on from those before, whatever reader they come from."""
        if len(chunk.frames) and self._names[-1:] != [name := chunk.account.file.name]:
            self._begin_file(name)
        self._clock.follow(chunk.frames["time"])
        packets = self._tap.take(self._tap.decode(chunk._replace(first_frame=self.frames)))
        if len(packets.keys):
            self._waiting.append(packets)
            self._waiting_packets += len(packets.keys)
        if self._waiting_packets >= assembler.PIECE_PACKETS:
            self._deal()
        return self._due_flows()

    def wait(self, silence: int | None = None) -> Iterator[Measured]:
        """Nothing has arrived for `silence` nanoseconds, by default as the wall clock says."""
        # By then every open flow is over, so even a stray date can cut none short.
        patience = self._settings.idle_ns + REORDER_WINDOW
        self._clock.wait(self._clock.silence if silence is None else silence, patience)
        self._tap.clock.move_on(self._clock.now)
        return self._due_flows()

    def finish(self) -> Iterator[Measured]:
        """All the flows that are left."""
        self._deal()
        with self._pool:
            yield from self._sweep(END_OF_TIME, self._tap.clock.end)

    @property
    def now(self) -> int:
        return self._clock.now

    @property
    def frames(self) -> int:
        return int(self._tap.clock.state["frames"][0])

    @property
    def held_packets(self) -> int:
        return self._waiting_packets + sum(len(each.records) for each in self._assembler.packets)

    @property
    def skipped(self) -> Counter[str]:
        return self._tap.skipped + self._assembler.skipped

    @property
    def notes(self) -> dict[str, int]:
        return self._assembler.notes | self._tap.clock.notes

    def state(self) -> FedState:
        """Not a copy, so save it before the next chunk."""
        self._deal()
        pages = [logbook.pages() for logbook in self._extras.logbooks]
        held, recent = self._assembler.held, self._clock.recent
        return FedState(self._tap.state, held, pages, recent, self._first_frames, self._names)

    def _restore(self, state: FedState) -> None:
        self._tap.state, self._assembler.held = replace(state.tap, unknown_links={}), state.held
        self._first_frames, self._names = state.first_frames, state.names
        self._clock.follow(state.recent_times)
        for logbook, pages in zip(self._extras.logbooks, state.pages, strict=True):
            logbook.restore(pages)

    def _due_flows(self) -> Iterator[Measured]:
        if (start := time.monotonic()) < self._next_sweep:
            return
        self._deal()
        horizon = self._clock.now - REORDER_WINDOW
        if self._assembler.has_flows_due(horizon):
            for measured in self._sweep(horizon, END_OF_TIME):
                handed_over = time.monotonic()
                yield measured
                start += time.monotonic() - handed_over
            horizon = min(horizon, self._assembler.held.settled)
        self.swept_until = horizon
        # A sweep copies all that is held. However much that is, half the time is left for the input.
        end = time.monotonic()
        self._next_sweep = end + max(BEAT, end - start)

    def _deal(self) -> None:
        if self._waiting:
            self._assembler.hold(self._assembler.deal(self._waiting))
            self._waiting, self._waiting_packets = [], 0

    def _sweep(self, horizon: int, stream_end: int) -> Iterator[Measured]:
        parts = in_parts(self._assembler.sweep(self._pool, horizon, stream_end), self._extras.most_flows)
        tasks = (partial(rows_of, 0, part, self._extras, self._captures, self._storage) for part in parts)
        for measured in self._pool.in_order(tasks, lambda: 0):
            if len(measured.table):
                self._tables += 1
                yield measured._replace(number=self._tables - 1)

    def _begin_file(self, name: str) -> None:
        if len(self._names) >= self._most_names:
            self._deal()
            is_used = np.arange(len(self._names)) >= len(self._names) - _NAMES_KEPT // 2
            for bundle in self._assembler.packets:
                is_used[self._places(bundle.records["position"])] = True
            self._first_frames = list(compress(self._first_frames, is_used))
            self._names = list(compress(self._names, is_used))
            self._most_names = max(_NAMES_KEPT, 2 * len(self._names))
        self._first_frames.append(self.frames)
        self._names.append(name)

    def _places(self, positions: Array) -> Array:
        return np.searchsorted(self._first_frames, positions, side="right") - 1

    def _captures(self, flow_ids: Array) -> tuple[Array, list[str]]:
        return only_used(self._places(flow_ids), self._names)
