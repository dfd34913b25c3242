"""A stream's files become one sequence of packets, with every frame accounted for."""

from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from itertools import compress

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import ThreadPool
from flowlab.base.progress import Advance
from flowlab.kernels.compiled import Array
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.reader import Chunk, FileAccount, Reader
from flowlab.meter.capture.span import last_time
from flowlab.meter.capture.streams import Stream
from flowlab.meter.decode.decoder import Decoded, decode
from flowlab.meter.decode.fragments import FragmentMatcher
from flowlab.meter.decode.layers import FRAGMENT_WITHOUT_FIRST, SKIP_REASONS
from flowlab.meter.decode.merge import merged
from flowlab.meter.decode.records import Packets
from flowlab.schema.settings import FlowSettings

# Reading ahead keeps the other threads busy while one sweeps or measures.
_PACKETS_AHEAD, _MOST_CHUNKS_AHEAD = 2**18, 24

# Sees each chunk while its bytes are at hand, on any thread, before its packets move on.
Inspector = Callable[[Chunk, Decoded], None]


class PacketStream:
    """A packet's position is its frame's place in its tap, times the number of taps, plus its tap's."""

    def __init__(self, stream: Stream, settings: FlowSettings, inspect: Inspector | None = None) -> None:
        self._readers = [Reader(tap, salvage=settings.salvage) for tap in stream.taps]
        self._tunnels = settings.tunnels
        self._inspect = inspect
        self._is_pipe = stream.files[0].size is None
        self._skipped = np.zeros(len(SKIP_REASONS), np.int64)
        self._latest_frames = _PACKETS_AHEAD

    def batches(self, pool: ThreadPool, advance: Advance) -> Generator[Packets]:
        # A thread that waits on a pipe could not be interrupted.
        pool = ThreadPool(1) if self._is_pipe or len(self._readers) > 1 else pool
        taps = [self._tap(number, pool, advance) for number in range(len(self._readers))]
        return taps[0] if len(taps) == 1 else merged(taps)

    @property
    def accounts(self) -> list[FileAccount]:
        return [account for reader in self._readers for account in reader.accounts]

    def last_frame_time(self) -> int:
        with_frames = ([account for account in reader.accounts if account.frames] for reader in self._readers)
        return max((last_time(accounts[-1].closing_times) for accounts in with_frames if accounts), default=0)

    @property
    def skipped(self) -> Counter[str]:
        return +Counter(dict(zip(SKIP_REASONS, self._skipped.tolist(), strict=True)))

    def files_of(self, positions: Array) -> tuple[Array, list[str]]:
        """For each position, the place of its file among the names returned."""
        frames, taps = np.divmod(positions, len(self._readers))
        places = np.empty(len(positions), np.int32)
        names: list[str] = []
        for number, reader in enumerate(self._readers):
            accounts, in_tap = reader.accounts[:], taps == number
            starts = [account.first_frame for account in accounts]
            places[in_tap] = len(names) + np.searchsorted(starts, frames[in_tap], side="right") - 1
            names += [account.file.name for account in accounts]
        # How far the reader has run ahead must not show in the result.
        is_used = np.bincount(places, minlength=len(names)) > 0
        return (np.cumsum(is_used) - 1)[places], list(compress(names, is_used))

    def _tap(self, number: int, pool: ThreadPool, advance: Advance) -> Generator[Packets]:
        reader, matcher = self._readers[number], FragmentMatcher()
        unknown_links: dict[CaptureFile, int] = {}
        decoded_files = set()
        tasks = (partial(self._decode, read, number) for read in reader.tasks())
        with closing(reader):
            for chunk, decoded in filter(None, pool.in_order(tasks, self._chunks_ahead)):
                self._latest_frames = len(chunk.frames)
                packets = matcher.match(decoded.packets, decoded.fragments)
                self._skipped += decoded.skipped
                self._skipped[~FRAGMENT_WITHOUT_FIRST] += len(decoded.packets.keys) - len(packets.keys)
                if decoded.unknown_link is not None:
                    unknown_links[chunk.account.file] = decoded.unknown_link
                if len(packets.keys):
                    decoded_files.add(chunk.account.file)
                advance(chunk.disk_bytes)
                yield packets
        reader.check_complete()
        for file, link in unknown_links.items():
            if file not in decoded_files:
                raise FlowlabError(
                    f"{file.name} has link type {link} (see tcpdump.org/linktypes.html), which flowlab "
                    "cannot decode, so it gives no flows. Convert it or leave it out."
                )

    def _chunks_ahead(self) -> int:
        return min(_PACKETS_AHEAD // max(self._latest_frames, 1), _MOST_CHUNKS_AHEAD)

    def _decode(self, read: Callable[[], Chunk | None], tap: int) -> tuple[Chunk, Decoded] | None:
        if (chunk := read()) is None:
            return None
        decoded = decode(chunk, tunnels=self._tunnels, finds_payloads=self._inspect is not None)
        if len(self._readers) > 1:
            positions = decoded.packets.records["position"]
            positions[:] = positions * len(self._readers) + tap
        if self._inspect:
            self._inspect(chunk, decoded)
        return chunk, decoded
