"""Reads consecutive capture files as chunks of frames, and keeps an account of each file."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import Turn
from flowlab.kernels.compiled import Array
from flowlab.kernels.memory import Scratch
from flowlab.meter.capture.contents import Fill, Filled, fills
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.frames import MAX_RECORD_BYTES
from flowlab.meter.capture.span import EDGE_PACKETS, Edge, end_of
from flowlab.meter.capture.walker import Walker

CHUNK_BYTES = 4 * 2**20

# Room in front of each chunk, for the start of a record that the chunk before left unfinished.
_HEADROOM = MAX_RECORD_BYTES + 4096
_buffer = Scratch(np.uint8)


@dataclass
class FileAccount:
    """What reading one file found. Complete once its last chunk has been read."""

    file: CaptureFile
    first_frame: int = 0  # its place among the frames of all the files
    frames: int = 0
    untimed: int = 0
    content_bytes: int = 0
    xxh3_128: str = ""
    closing_times: list[int] = field(default_factory=list)
    cut_short: bool = False
    damage: str | None = None

    @property
    def end(self) -> Edge:
        return end_of(self.closing_times or [0])


class Chunk(NamedTuple):
    """Valid until the thread that read it reads another."""

    data: Array
    frames: Array
    first_frame: int
    account: FileAccount
    disk_bytes: int  # for the progress bar


class Reader:
    def __init__(
        self, files: Sequence[CaptureFile], *, salvage: bool, chunk_bytes: int | None = None
    ) -> None:
        self.accounts: list[FileAccount] = []
        self._walker = Walker()
        self._files = files
        self._salvage = salvage
        self._chunk_bytes = chunk_bytes or CHUNK_BYTES
        self._finished = 0  # files read to their end
        self._is_sound = True  # false from a chunk's start to its end, so for good if it fails
        self._closed = threading.Event()
        self._fills = fills(files, self._chunk_bytes, self._closed)

    def tasks(self) -> Iterator[Callable[[], Chunk | None]]:
        """One task per chunk. Threads may run them side by side, as long as they start in order."""
        turn = None
        for fill in self._fills:
            turn = Turn(self._closed, after=turn)
            yield partial(self._read_chunk, fill, turn)

    def check_complete(self) -> None:
        if self._finished != len(self._files):
            raise AssertionError(f"{self._files[self._finished].path} was not read to its end")

    def chunks(self) -> Generator[Chunk]:
        """The chunks one after another, on the calling thread."""
        with closing(self):
            yield from filter(None, (task() for task in self.tasks()))

    def close(self) -> None:
        """Frees the tasks that wait for one that will not run, and closes the file that is open."""
        self._closed.set()
        self._fills.close()

    def _read_chunk(self, fill: Fill, turn: Turn) -> Chunk | None:
        try:
            buffer = _buffer.take(_HEADROOM + self._chunk_bytes)
            filled = fill(buffer[_HEADROOM:])
        except Exception:
            with turn:
                self._is_sound = False
            raise
        with turn:
            if filled is None or not self._is_sound:
                return None
            self._is_sound = False
            if len(self.accounts) == self._finished:
                self._begin(filled.file)
            chunk = self._walk(buffer[: _HEADROOM + filled.size], filled.disk_bytes)
            if filled.is_last:
                self._end(filled)
            self._finished, self._is_sound = self._finished + filled.is_last, True
            return chunk

    def _begin(self, file: CaptureFile) -> None:
        frames_before = self.accounts[-1].first_frame + self.accounts[-1].frames if self.accounts else 0
        self.accounts.append(FileAccount(file, frames_before))
        self._walker = Walker(self._walker.last_time)
        self._digest = xxhash.xxh3_128()
        self._leftover = b""

    def _walk(self, buffer: Array, disk_bytes: int) -> Chunk:
        account = self.accounts[-1]
        self._digest.update(buffer[_HEADROOM:].data)
        account.content_bytes += len(buffer) - _HEADROOM
        # After damage, a salvage reads on only for the sake of the hash.
        data = buffer[:0] if account.damage else buffer[_HEADROOM - len(self._leftover) :]
        data.data[: len(self._leftover)] = self._leftover
        frames, used = self._walker.walk(data)
        self._leftover = data[used:].tobytes()
        chunk = Chunk(data, frames, account.first_frame + account.frames, account, disk_bytes)
        account.frames += len(frames)
        account.closing_times = (account.closing_times + frames["time"][-EDGE_PACKETS:].tolist())[
            -EDGE_PACKETS:
        ]
        self._report_damage(self._walker.problem)
        return chunk

    def _end(self, filled: Filled) -> None:
        account = self.accounts[-1]
        if account.content_bytes == 0 and account.file.size is None:
            raise FlowlabError(f"{account.file.name} is empty: nothing was written into the pipe.")
        self._report_damage(filled.damage)
        if self._leftover:
            self._walker.check_leftover(self._leftover)
            self._report_damage(self._walker.problem)
        account.cut_short = filled.cut_short or bool(self._leftover)
        account.untimed = self._walker.untimed
        account.xxh3_128 = self._digest.hexdigest()

    def _report_damage(self, problem: str | None) -> None:
        account = self.accounts[-1]
        if problem is None or account.damage:
            return
        offset = account.content_bytes - len(self._leftover)
        is_unpacked = account.file.size is not None and not account.file.is_plain
        account.damage = f"at offset {offset}{' of its decompressed content' * is_unpacked}: {problem}"
        self._leftover = b""
        if not self._salvage:
            where = account.file.name if account.file.size is None else account.file.path
            raise FlowlabError(
                f"{where} is damaged {account.damage}. "
                f"Pass --salvage to keep the {account.frames:,} packets before it."
            )
