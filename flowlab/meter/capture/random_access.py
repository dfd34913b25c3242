"""Reads any part of a file's content, even where the file is compressed and can only be read forwards."""

import tempfile
import threading
import weakref
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import IO

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.meter.capture.compression import MAGIC_BYTES, PIECE_BYTES, DamagedStream, is_compressed, pieces

_IDLE_PASSES = 4
# Going back means starting again. Once that has cost this many times the content, it is unpacked instead.
MOST_REREADS, SMALL_CONTENT = 4, 2**24


class RandomAccess:
    """Threads may share it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._idle: list[_Pass] = []
        self._skipped = self._furthest = 0
        self._plain: IO[bytes] | None = None
        self._ending: Exception | None = None  # what the unpacking stopped at
        with path.open("rb") as file:
            if not is_compressed(file.read(MAGIC_BYTES)):
                self._plain = self._closed_with_this(path.open("rb"))

    def read(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes, and none only at the end."""
        with self._lock:
            if not self._plain and self._skipped > MOST_REREADS * max(self._furthest, SMALL_CONTENT):
                self._plain = self._unpacked()
            if self._plain:
                self._plain.seek(offset)
                if not (data := self._plain.read(size)) and self._ending:
                    raise self._ending
                return data
            nearest = self._take_pass(offset)
            self._skipped += max(offset - nearest.end, 0)
            self._furthest = max(self._furthest, offset)
        data = nearest.read(offset, size)
        with self._lock:
            self._idle = [*self._idle, nearest][-_IDLE_PASSES:]
        return data

    def _take_pass(self, offset: int) -> "_Pass":
        if not (behind := [each for each in self._idle if each.start <= offset]):
            return _Pass(self._path)
        self._idle.remove(nearest := max(behind, key=lambda each: each.start))
        return nearest

    def _unpacked(self) -> IO[bytes]:
        folder = tempfile.gettempdir()
        log.info(f"Unpacking {self._path.name} under {folder}, as its members are not in order of time.")
        self._idle = []
        copy = self._closed_with_this(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            try:
                copy.writelines(_content(self._path))
            except (EOFError, DamagedStream) as error:
                self._ending = error
            copy.flush()
        except OSError as error:
            with suppress(OSError):
                copy.close()
            raise FlowlabError(
                f"{self._path} cannot be unpacked under {folder} ({error.strerror}). "
                "Set TMPDIR to a folder with room for it, or unpack it yourself."
            ) from error
        return copy

    def _closed_with_this(self, file: IO[bytes]) -> IO[bytes]:
        weakref.finalize(self, file.close)
        return file


class _Pass:
    """One reading of the content from its start. It holds the piece from `start` to `end`."""

    def __init__(self, path: Path) -> None:
        self.start = self.end = 0
        self._pieces, self._piece = _content(path), b""

    def read(self, offset: int, size: int) -> bytes:
        while self.end <= offset and (piece := next(self._pieces, None)) is not None:
            self._piece, self.start, self.end = piece, self.end, self.end + len(piece)
        return self._piece[offset - self.start : offset - self.start + size]


def _content(path: Path) -> Generator[bytes]:
    with path.open("rb") as file:
        yield from filter(None, pieces(file, PIECE_BYTES))
