"""Reads any part of a file's content, even where the file is compressed and can only be read forwards."""

import io
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Generator
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.meter.capture.compression import PIECE_BYTES, DamagedStream, pieces

_IDLE_PASSES = 4
MOST_REREADS = 16

# Gives up to so many bytes from an offset, and none only at the end.
Read = Callable[[int, int], bytes]


class Excerpt(io.BufferedIOBase):
    """`size` bytes from `start`, as a file. Raises EOFError if some are missing."""

    def __init__(self, read: Read, start: int, size: int) -> None:
        self._read, self._start, self._size, self._position = read, start, size, 0

    def read1(self, size: int = -1, /) -> bytes:
        left = self._size - self._position
        wanted = left if size < 0 else min(size, left)
        data = self._read(self._start + self._position, wanted) if wanted > 0 else b""
        if wanted > 0 and not data:
            raise EOFError
        self._position += len(data)
        return data

    def read(self, size: int | None = -1, /) -> bytes:
        size = self._size if size is None or size < 0 else size
        data = b""
        while len(data) < size and (more := self.read1(size - len(data))):
            data += more
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position


def read_from(path: Path, offset: int, size: int) -> bytes:
    with io.FileIO(path) as file:
        file.seek(offset)
        return file.read(size)


class Pass:
    """One reading of some content from its start. It holds the piece from `start` to `end`."""

    def __init__(self, content: Generator[bytes]) -> None:
        self.start = self.end = 0
        self._content, self._piece = content, b""

    def read(self, offset: int, size: int) -> bytes:
        while self.end <= offset and (piece := next(self._content, None)) is not None:
            self._piece, self.start, self.end = piece, self.end, self.end + len(piece)
        return self._piece[offset - self.start : offset - self.start + size]


class Unpacked:
    """A compressed file's content. Threads may share it.

    As much as has been asked for is kept in a temporary file, which may take half the free space. The rest
    is unpacked anew for each pass over it.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._copy = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._copy.close)
        self._copied, self._room = 0, shutil.disk_usage(tempfile.gettempdir()).free // 2
        self._uncopied = Pass(_content(path))
        self._ending: Exception | None = None  # what the unpacking stopped at
        self._idle: list[Pass] = []
        self._skipped = self._furthest = 0

    def has_on_disk(self, end: int) -> bool:
        """Copies the content up to `end`, if there is room."""
        with self._lock:
            if end > self._room:
                self._stop_copying()
            while self._copied < end <= self._room and not self._ending and self._copy_more():
                pass
            return end <= self._copied

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            if self.has_on_disk(offset + 1):
                self._copy.seek(offset)
                return self._copy.read(min(size, self._copied - offset))
            if self._ending:
                raise self._ending
            if offset < self._room:
                return b""
            nearest = self._take_pass(offset)
        data = nearest.read(offset, size)
        with self._lock:
            self._idle = [*self._idle, nearest][-_IDLE_PASSES:]
        return data

    def read_into(self, offset: int, room: memoryview) -> int:
        """Fills the room, unless the content ends first."""
        with self._lock:
            if self.has_on_disk(offset + len(room)):
                self._copy.seek(offset)
                return self._copy.readinto(room)
        return Excerpt(self.read, offset, len(room)).readinto(room)

    def _copy_more(self) -> bool:
        try:
            piece = self._uncopied.read(self._copied, PIECE_BYTES)
        except (EOFError, DamagedStream) as error:
            self._ending = error
            return False
        try:
            self._copy.seek(self._copied)
            self._copied += self._copy.write(piece)
        except OSError:  # something else has filled the disk
            self._stop_copying()
        return bool(piece)

    def _stop_copying(self) -> None:
        if not self._ending and self._room != self._copied:
            self._room = self._copied
            self._idle.append(self._uncopied)

    def _take_pass(self, offset: int) -> Pass:
        behind = [each for each in self._idle if each.start <= offset]
        nearest = max(behind, key=lambda each: each.start, default=None) or Pass(_content(self._path))
        if behind:
            self._idle.remove(nearest)
        self._skipped += max(offset - nearest.end, 0)
        self._furthest = max(self._furthest, offset)
        if self._skipped > MOST_REREADS * self._furthest:
            raise FlowlabError(
                f"{self._path} has its members out of order, and {tempfile.gettempdir()} has no room to "
                "unpack it. Set TMPDIR to a folder with more, or unpack it yourself."
            )
        return nearest


def _content(path: Path) -> Generator[bytes]:
    with path.open("rb") as file:
        yield from pieces(file, PIECE_BYTES)
