"""Reads consecutive capture files as chunks of frames, on any number of threads."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial

from flowlab.base.parallel import Turn
from flowlab.meter.capture.contents import Fill, fills
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.framer import Chunk, FileAccount, Framer, room

__all__ = ["Chunk", "FileAccount", "Reader"]

CHUNK_BYTES = 4 * 2**20


class Reader:
    """`salvage` and `first_frame` are as for `Framer`."""

    def __init__(
        self,
        files: Sequence[CaptureFile],
        *,
        salvage: bool,
        chunk_bytes: int | None = None,
        first_frame: int = 0,
    ) -> None:
        self._framer = Framer(salvage=salvage, first_frame=first_frame)
        self.accounts = self._framer.accounts
        self._files = files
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
            arrival = fill(room(self._chunk_bytes))
        except Exception:
            with turn:
                self._is_sound = False
            raise
        with turn:
            if arrival is None or not self._is_sound:
                return None
            self._is_sound = False
            if len(self.accounts) == self._finished:
                self._framer.begin(self._files[self._finished])
            chunk = self._framer.take(arrival)
            self._finished, self._is_sound = self._finished + arrival.is_last, True
            return chunk
