"""Fills buffers with what consecutive files hold, whether they are plain, compressed or pipes."""

import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import NamedTuple

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import Turn
from flowlab.kernels.compiled import Array
from flowlab.meter.capture import pipes
from flowlab.meter.capture.compression import PIECE_BYTES, DamagedStream, pieces
from flowlab.meter.capture.disk import read_range
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.framer import Arrival

Fill = Callable[[Array], Arrival | None]  # None once there is nothing left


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
    if read_range(file.on_disk, offset + (file.member.place if file.member else 0), room[:wanted]) < wanted:
        raise FlowlabError(f"{file.on_disk} shrank while it was being read.")
    return wanted


def _fill_at(file: CaptureFile, offset: int, room: Array) -> Arrival:
    size = read_into(file, offset, room)
    return Arrival(size, size, is_last=size < len(room))


class _Piece(NamedTuple):
    content: memoryview
    disk_bytes: int
    is_pause: bool = False  # a pipe has nothing more for now


class _Unpacker:
    """Compressed files and pipes, which only one thread at a time can read."""

    def __init__(self, files: list[CaptureFile]) -> None:
        self.is_spent = False
        self._files = files[::-1]
        self._content: Generator[_Piece] | None = None
        self._surplus: _Piece | None = None  # what the last room could not take
        self._reading = threading.RLock()  # closing does not wait for a turn

    def fill(self, turn: Turn, room: Array) -> Arrival | None:
        with turn, self._reading:
            if self.is_spent:
                return None
            self._content = self._content or _content(self._files[-1])
            arrival = self._fill_from(self._content, room.data, is_pipe=self._files[-1].size is None)
            if arrival.is_last:
                self._files.pop()
                self._content, self.is_spent = None, not self._files
            return arrival

    def close(self) -> None:
        with self._reading:
            self.is_spent = True
            if self._content:
                self._content.close()

    def _fill_from(self, content: Generator[_Piece], room: memoryview, *, is_pipe: bool) -> Arrival:
        """A file fills the room to the last byte, so that its chunks do not depend on how it is unpacked."""
        size, disk_bytes, deadline = 0, 0, 0.0
        try:
            while piece := self._surplus or next(content, None):
                deadline = deadline if size else time.monotonic() + pipes.DELAY
                fitting, surplus = piece.content[: len(room) - size], piece.content[len(room) - size :]
                room[size : size + len(fitting)] = fitting
                size, disk_bytes = size + len(fitting), disk_bytes + piece.disk_bytes
                self._surplus = _Piece(surplus, 0) if surplus else None
                if size == len(room) or piece.is_pause or (is_pipe and time.monotonic() > deadline):
                    return Arrival(size, disk_bytes, is_last=False)
        except EOFError:
            return Arrival(size, disk_bytes, is_last=True, cut_short=True)
        except DamagedStream as error:
            return Arrival(size, disk_bytes, is_last=True, damage=str(error))
        return Arrival(size, disk_bytes, is_last=True)


def _content(file: CaptureFile) -> Generator[_Piece]:
    with file.open() as opened:
        taken, is_pipe = 0, file.size is None
        if is_pipe:
            pipes.widen(opened)
        for piece in pieces(opened, PIECE_BYTES):
            if piece:
                before, taken = taken, taken + len(piece) if is_pipe else opened.tell()
                yield _Piece(memoryview(piece), taken - before)
            elif is_pipe:
                yield from (_Piece(memoryview(b""), 0, is_pause=True) for _ in pipes.silences(opened))
