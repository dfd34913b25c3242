"""A stream's files become batches of packets. Of several taps, the one that is behind is read next."""

import heapq
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np

from flowlab.base.parallel import ThreadPool
from flowlab.base.progress import Advance
from flowlab.kernels.compiled import Array
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.reader import Chunk, FileAccount, Reader
from flowlab.meter.capture.streams import Stream
from flowlab.meter.decode.clock import progress_of
from flowlab.meter.decode.decoder import decode
from flowlab.meter.decode.fragments import FRAGMENT_MEMORY
from flowlab.meter.decode.records import Packets
from flowlab.meter.decode.tap import DecodedChunk, Inspector, Tap
from flowlab.schema.settings import END_OF_TIME, REORDER_WINDOW, FlowSettings

# Reading ahead keeps the other threads busy while one sweeps or measures.
_PACKETS_AHEAD, _MOST_CHUNKS_AHEAD = 2**17, 24
_TAPS_READ_AHEAD = 4


class Arrived(NamedTuple):
    packets: Packets
    lagging: int  # how far the slowest tap, or a fragment that waits for its first, may be behind in time


class PeekedPipe(Reader):
    """A pipe's reader, which gives again what has been peeked at."""

    def __init__(self, file: CaptureFile, settings: FlowSettings) -> None:
        super().__init__([file], salvage=settings.salvage)
        self._peeked: deque[Chunk] = deque()

    def peek(self) -> Generator[Packets]:
        for chunk in filter(None, (read() for read in super().tasks())):
            self._peeked.append(chunk._replace(data=chunk.data.copy(), frames=chunk.frames.copy()))
            yield decode(chunk, tunnels=True).packets

    def tasks(self) -> Iterator[Callable[[], Chunk | None]]:
        yield from repeat(self._peeked.popleft, len(self._peeked))
        yield from super().tasks()


class PacketStream:
    def __init__(
        self,
        stream: Stream,
        settings: FlowSettings,
        inspect: Inspector | None = None,
        readers: Sequence[Reader] = (),
    ) -> None:
        self._stream, self._salvage = stream, settings.salvage
        self.taps = [Tap(settings, inspect, number, len(stream.taps)) for number in range(len(stream.taps))]
        self._readers = readers or [Reader(files, salvage=settings.salvage) for files in stream.taps]
        self._latest_frames = _PACKETS_AHEAD

    def batches(self, pool: ThreadPool, advance: Advance) -> Generator[Arrived]:
        # A thread that waits on a pipe could not be interrupted.
        pool = ThreadPool(1) if self._stream.is_pipe or len(self.taps) > _TAPS_READ_AHEAD else pool
        behind = [(0, tap.number) for tap in self.taps]  # a heap, by the time that each has reached
        may_wait = False  # whether fragments have been seen to wait for their first
        with ExitStack() as stack:
            taps = [stack.enter_context(closing(self._read(tap, pool, advance))) for tap in self.taps]
            while behind:
                reached, number = heapq.heappop(behind)
                if (packets := next(taps[number], None)) is None:
                    continue
                may_wait |= self.taps[number].state.fragments.unmatched > 0 and not self._stream.is_pipe
                may_lag = len(taps) > 1 or may_wait
                if may_lag and len(packets.keys):
                    reached = progress_of(packets.records["time"])
                heapq.heappush(behind, (reached, number))
                lagging = behind[0][0] - (FRAGMENT_MEMORY if may_wait else 0)
                yield Arrived(packets, lagging if may_lag else END_OF_TIME)

    def is_in_order(self, pool: ThreadPool) -> bool:
        """Whether no frame is later than the reordering window allows. This reads the files once more."""
        for files in self._stream.taps:
            latest, reader = 0, Reader(files, salvage=self._salvage)
            tasks = (partial(_times_of, read) for read in reader.tasks())
            with closing(reader):
                for times in filter(len, pool.in_order(tasks, lambda: 1)):
                    reached = np.maximum.accumulate(times.clip(min=latest))
                    if (reached - times).max() > REORDER_WINDOW:
                        return False
                    latest = reached[-1]
        return True

    @property
    def accounts(self) -> list[FileAccount]:
        return [account for reader in self._readers for account in reader.accounts]

    @property
    def end(self) -> int:
        return max(tap.clock.end for tap in self.taps)

    @property
    def skipped(self) -> Counter[str]:
        return sum((tap.skipped for tap in self.taps), Counter[str]())

    def files_of(self, positions: Array) -> tuple[Array, list[str]]:
        """For each position, the place of its file among the names returned."""
        frames, taps = np.divmod(positions, len(self.taps))
        places = np.empty(len(positions), np.int32)
        names: list[str] = []
        for number, reader in enumerate(self._readers):
            accounts, in_tap = reader.accounts[:], taps == number  # a copy, as the list grows
            starts = [account.first_frame for account in accounts]
            places[in_tap] = len(names) + np.searchsorted(starts, frames[in_tap], side="right") - 1
            names += [account.file.name for account in accounts]
        return only_used(places, names)

    def _read(self, tap: Tap, pool: ThreadPool, advance: Advance) -> Generator[Packets]:
        with closing(self._readers[tap.number]) as reader:
            tasks = (partial(_decode, read, tap) for read in reader.tasks())
            for each in filter(None, pool.in_order(tasks, self._chunks_ahead)):
                self._latest_frames = len(each.times)
                advance(each.disk_bytes)
                yield tap.take(each)
        reader.check_complete()
        tap.check_link_types()

    def _chunks_ahead(self) -> int:
        return min(_PACKETS_AHEAD // max(self._latest_frames, 1), _MOST_CHUNKS_AHEAD) // len(self.taps)


def decoded_packets(
    file: CaptureFile, *, tunnels: bool = True, chunk_bytes: int | None = None
) -> Generator[Packets]:
    """All of one file's packets, copies too, past any damage. A position is a frame's number, from 0."""
    tap = Tap(FlowSettings(tunnels=tunnels))
    with closing(Reader([file], salvage=True, chunk_bytes=chunk_bytes).chunks()) as chunks:
        yield from (tap.take(tap.decode(chunk)) for chunk in chunks)


def only_used(places: Array, names: Sequence[str]) -> tuple[Array, list[str]]:
    """How far a reader has run ahead must not show in the result."""
    is_used = np.bincount(places, minlength=len(names)) > 0
    return (np.cumsum(is_used) - 1)[places], list(compress(names, is_used))


def _decode(read: Callable[[], Chunk | None], tap: Tap) -> DecodedChunk | None:
    chunk = read()
    return chunk and tap.decode(chunk)


def _times_of(read: Callable[[], Chunk | None]) -> Array:
    return chunk.frames["time"].copy() if (chunk := read()) else np.empty(0, np.int64)
