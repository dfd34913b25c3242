"""Fills buffers with what consecutive files hold, whether they are plain, compressed or pipes."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from io import FileIO
from itertools import groupby
from typing import NamedTuple

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import Turn
from flowlab.kernels.compiled import Array
from flowlab.meter.capture.compression import PIECE_BYTES, DamagedStream, pieces
from flowlab.meter.capture.files import CaptureFile


class Filled(NamedTuple):
    """The next bytes of a file, at the start of a buffer."""

    file: CaptureFile
    size: int
    disk_bytes: int
    is_last: bool
    cut_short: bool = False
    damage: str | None = None  # to the compression


Fill = Callable[[Array], Filled | None]  # None once there is nothing left


def fills(files: Iterable[CaptureFile], room: int, called_off: threading.Event) -> Generator[Fill]:
    """Each takes a buffer of `room` bytes. Threads may run them side by side, if they start in order."""
    for is_plain, alike in groupby(files, lambda file: file.is_plain):
        if is_plain:
            for file in alike:
                yield from (
                    partial(_fill_at, file, offset) for offset in range(0, (file.size or 0) + 1, room)
                )
        else:
            with closing(_Unpacker(list(alike), room)) as unpacker:
                turn = None
                while not unpacker.is_spent:
                    turn = Turn(called_off, after=turn)
                    yield partial(unpacker.fill, turn)


def read_at(file: CaptureFile, opened: FileIO, offset: int, room: Array) -> int:
    """Fill the room, stopping at the size that the file had when it was found."""
    wanted = min(len(room), (file.size or 0) - offset)
    opened.seek(offset)
    empty = room.data[:wanted]
    while empty and (count := opened.readinto(empty)):
        empty = empty[count:]
    if empty:
        raise FlowlabError(f"{file.path} shrank while it was being read.")
    return wanted


def _fill_at(file: CaptureFile, offset: int, room: Array) -> Filled:
    with FileIO(file.path) as opened:
        size = read_at(file, opened, offset, room)
    return Filled(file, size, size, is_last=size < len(room))


class _Unpacker:
    """Compressed files and pipes, which only one thread at a time can read."""

    def __init__(self, files: list[CaptureFile], room: int) -> None:
        self.is_spent = False
        self._files = files[::-1]
        self._piece_bytes = min(room, PIECE_BYTES)
        self._content: Generator[tuple[bytes, int]] | None = None
        self._reading = threading.RLock()  # closing does not wait for a turn

    def fill(self, turn: Turn, room: Array) -> Filled | None:
        with turn, self._reading:
            if self.is_spent:
                return None
            self._content = self._content or _content(self._files[-1], self._piece_bytes)
            filled = _fill_from(self._files[-1], self._content, room)
            if filled.is_last:
                self._files.pop()
                self._content, self.is_spent = None, not self._files
            return filled

    def close(self) -> None:
        with self._reading:
            self.is_spent = True
            if self._content:
                self._content.close()


def _fill_from(file: CaptureFile, content: Iterator[tuple[bytes, int]], room: Array) -> Filled:
    size, disk_bytes, view = 0, 0, room.data
    try:
        for piece, taken in content:
            view[size : size + len(piece)] = piece
            size, disk_bytes = size + len(piece), disk_bytes + taken
            if size + PIECE_BYTES > len(room):
                return Filled(file, size, disk_bytes, is_last=False)
    except EOFError:
        return Filled(file, size, disk_bytes, is_last=True, cut_short=True)
    except DamagedStream as error:
        return Filled(file, size, disk_bytes, is_last=True, damage=str(error))
    return Filled(file, size, disk_bytes, is_last=True)


def _content(file: CaptureFile, size: int) -> Generator[tuple[bytes, int]]:
    """Pieces of content, each with the bytes of input that it took."""
    with file.open() as opened:
        taken = 0
        for piece in pieces(opened, size):
            before, taken = taken, taken + len(piece) if file.size is None else opened.tell()
            yield piece, taken - before
