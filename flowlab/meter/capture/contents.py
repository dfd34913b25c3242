"""Fills buffers with what consecutive files hold, whether they are plain, compressed or pipes."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from functools import partial
from io import FileIO
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import Turn, in_order, job_count
from flowlab.kernels.compiled import Array
from flowlab.meter.capture import pipes
from flowlab.meter.capture.compression import PIECE_BYTES, DamagedStream, pieces
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.framer import Arrival

Fill = Callable[[Array], Arrival | None]  # None once there is nothing left

_PAGE = 4096
SMALLEST_DIRECT_READ = 2**20  # shorter reads gain more from the kernel's reading ahead
_CAN_READ_DIRECTLY = all(hasattr(os, name) for name in ("O_DIRECT", "RWF_NOWAIT", "posix_fadvise"))

# Packed files are unpacked side by side, each this far ahead of its turn.
_BYTES_AHEAD, _MOST_FILES_AHEAD = 2**25, 8


def fills(files: Iterable[CaptureFile], room: int, called_off: threading.Event) -> Generator[Fill]:
    """Each takes a buffer of `room` bytes. Threads may run them side by side, if they start in order."""
    for is_plain, alike in groupby(files, lambda file: file.is_plain):
        if is_plain:
            for file in alike:
                yield from (
                    partial(_fill_at, file, offset) for offset in range(0, (file.size or 0) + 1, room)
                )
        else:
            with closing(_Unpacker(list(alike))) as unpacker:
                turn = None
                while not unpacker.is_spent:
                    turn = Turn(called_off, after=turn)
                    yield partial(unpacker.fill, turn)


def read_into(file: CaptureFile, offset: int, room: Array) -> int:
    """Fill the room from a plain file, stopping at the size that it had when it was found."""
    wanted = min(len(room), (file.size or 0) - offset)
    if file.member and file.member.archive.is_compressed:
        count = file.member.archive.unpacked.read_into(file.member.place + offset, room.data[:wanted])
    else:
        count = read_range(file.on_disk, offset + (file.member.place if file.member else 0), room[:wanted])
    if count < wanted:
        raise FlowlabError(f"{file.on_disk} shrank while it was being read.")
    return wanted


def read_range(path: Path, offset: int, room: Array) -> int:
    """Fills the room unless the file ends first. Returns the number of bytes.

    What the page cache lacks comes straight from the disk: filling the cache costs the kernel more than
    decoding costs us, and a large capture is read only once.
    """
    count = _read_uncached(path, offset, room) if len(room) >= SMALLEST_DIRECT_READ else 0
    if count < len(room):
        with FileIO(path) as file:
            file.seek(offset + count)
            while count < len(room) and (more := file.readinto(room.data[count:])):
                count += more
    return count


def _read_uncached(path: Path, offset: int, room: Array) -> int:
    """Reads nothing if the range is cached, or if the file system cannot tell or cannot read directly."""
    size = len(room) // _PAGE * _PAGE
    last_page, count = (offset + size) // _PAGE * _PAGE - _PAGE, 0
    if _CAN_READ_DIRECTLY:
        with suppress(OSError), FileIO(path) as file:
            if not _is_cached(file, last_page):
                with FileIO(path, opener=lambda name, flags: os.open(name, flags | os.O_DIRECT)) as direct:
                    count = os.preadv(direct.fileno(), [room.data[:size]], offset)
                # Asking fetched that page, which would pass for the whole range next time.
                os.posix_fadvise(file.fileno(), last_page, _PAGE, os.POSIX_FADV_DONTNEED)
    return count


def _is_cached(file: FileIO, offset: int) -> bool:
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)  # or asking would start reading ahead
    try:
        os.preadv(file.fileno(), [bytearray(1)], offset, os.RWF_NOWAIT)
    except BlockingIOError:
        return False
    return True


def _fill_at(file: CaptureFile, offset: int, room: Array) -> Arrival:
    size = read_into(file, offset, room)
    return Arrival(size, size, is_last=size < len(room))


class _Piece(NamedTuple):
    content: memoryview = memoryview(b"")
    disk_bytes: int = 0
    is_pause: bool = False  # a pipe has nothing more for now
    ending: Arrival | None = None  # on a file's last piece, which is empty


class _Content:
    """One file's pieces, of which the first may have been unpacked before their turn."""

    def __init__(self, file: CaptureFile, *, reads_ahead: bool) -> None:
        self._is_pipe = file.size is None
        self._ready: deque[_Piece] = deque()
        self._rest = _pieces_of(file)
        size = 0
        if reads_ahead and not self._is_pipe:
            while size < _BYTES_AHEAD and (piece := next(self._rest, None)):
                self._ready.append(piece)
                size += len(piece.content)

    def fill(self, room: memoryview) -> Arrival:
        """A file fills the room to the last byte, so that its chunks do not depend on how it is unpacked."""
        size, disk_bytes, deadline = 0, 0, 0.0
        while True:
            piece = self._ready.popleft() if self._ready else next(self._rest)
            if piece.ending:
                return piece.ending._replace(size=size, disk_bytes=disk_bytes)
            if not size:
                deadline = time.monotonic() + pipes.DELAY
            fitting, surplus = piece.content[: len(room) - size], piece.content[len(room) - size :]
            room[size : size + len(fitting)] = fitting
            size, disk_bytes = size + len(fitting), disk_bytes + piece.disk_bytes
            if surplus:
                self._ready.appendleft(_Piece(surplus))
            if size == len(room) or piece.is_pause or (self._is_pipe and time.monotonic() > deadline):
                return Arrival(size, disk_bytes, is_last=False)

    def close(self) -> None:
        self._rest.close()


class _Unpacker:
    """Compressed files and pipes, whose content only one thread at a time can take."""

    def __init__(self, files: list[CaptureFile]) -> None:
        self._files_left = len(files)
        threads = min(job_count(None), len(files), _MOST_FILES_AHEAD)
        tasks = (partial(_Content, file, reads_ahead=threads > 1) for file in files)
        self._contents = in_order(tasks, threads)
        self._current: _Content | None = None
        self._reading = threading.RLock()  # closing does not wait for a turn

    @property
    def is_spent(self) -> bool:
        return not self._files_left

    def fill(self, turn: Turn, room: Array) -> Arrival | None:
        with turn, self._reading:
            if self.is_spent:
                return None
            try:
                self._current = self._current or next(self._contents)
                arrival = self._current.fill(room.data)
            except BaseException:
                self.close()
                raise
            if arrival.is_last:
                self._current, self._files_left = None, self._files_left - 1
            return arrival

    def close(self) -> None:
        with self._reading:
            self._files_left = 0
            self._contents.close()
            if self._current:
                self._current.close()


def _pieces_of(file: CaptureFile) -> Generator[_Piece]:
    ending = Arrival(0, 0, is_last=True)
    taken, is_pipe = 0, file.size is None
    try:
        with file.open() as opened:
            if is_pipe:
                pipes.widen(opened)
            for piece in pieces(opened, PIECE_BYTES):
                if piece:
                    before, taken = taken, taken + len(piece) if is_pipe else opened.tell()
                    yield _Piece(memoryview(piece), taken - before)
                elif is_pipe:
                    yield from (_Piece(is_pause=True) for _ in pipes.silences(opened))
    except EOFError:
        ending = ending._replace(cut_short=True)
    except DamagedStream as error:
        ending = ending._replace(damage=str(error))
    yield _Piece(ending=ending)
