"""Follows a folder that tcpdump or dumpcap rotates captures into.

A file is known by its first packet, not by its name: a ring uses its names again, and `tcpdump -z` leaves a
compressed copy of what was already read.
"""

import os
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from flowlab.base.progress import log
from flowlab.live.feed import Losses
from flowlab.meter.capture.compression import DamagedStream, pieces
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.formats import CAPTURE, format_of
from flowlab.meter.capture.framer import Arrival, Chunk, Framer, room
from flowlab.meter.capture.pipes import BEAT
from flowlab.meter.capture.walker import Walker

CHUNK_BYTES = 2**22
_LONGEST_OPENING = 2**20  # bytes within which the first packet must end
_LONGEST_PAUSE = 0.6  # seconds between looks at a folder of very many files
_GONE_KEPT = 1000


@dataclass
class Progress:
    """How far one capture has been read."""

    name: bytes = b""  # which need not be UTF-8
    frames: int = 0
    size: int = 0  # that the file had then
    is_complete: bool = False  # a later file had begun, or its compressed data ended


class _Slice(NamedTuple):
    start: int
    is_compressed: bool  # so that the plain one of two copies comes first
    name: str
    identity: str
    size: int


class FolderFeed:
    def __init__(self, folder: Path, progress: dict[str, Progress]) -> None:
        self.progress = progress  # by identity
        self._folder = folder
        self._known: dict[tuple[str, int, int], _Slice | None] = {}  # by name, size and time of change
        self._unread: list[_Slice] = []
        self._strangers: set[str] = set()  # names that have been warned of
        self._lost_files = self._damaged_bytes = 0
        self._pause = BEAT

    def chunks(self, stop: threading.Event) -> Generator[Chunk | None]:
        self._note_unfinished_files()
        log.info(f"Listening for captures in {self._folder}. Ctrl-C stops.")
        while not stop.is_set():
            if self._scan():
                with suppress(FileNotFoundError), (self._folder / self._unread[0].name).open("rb") as file:
                    yield from self._read(self._unread[0], file, stop)
            else:
                yield None
                time.sleep(self._pause)

    def losses(self) -> Losses:
        return {"dropped": None, "damaged_bytes": self._damaged_bytes, "lost_files": self._lost_files}

    def _note_unfinished_files(self) -> None:
        """The last run stopped within a file. If that is gone, so is whatever was added to it since."""
        self._scan()
        present = {each.identity for each in self._known.values() if each}
        for identity, progress in self.progress.items():
            if not progress.is_complete and identity not in present:
                self._note_loss(os.fsdecode(progress.name), "removed")
                progress.is_complete = True

    def _read(self, part: _Slice, file: BufferedReader, stop: threading.Event) -> Generator[Chunk | None]:
        """A file that was read in part is framed again from its start, and its known frames are left out."""
        progress = self.progress.setdefault(part.identity, Progress(os.fsencode(part.name)))
        progress.size, progress.is_complete = 0, False
        framer, damaged_before = Framer(salvage=True), self._damaged_bytes
        framer.begin(CaptureFile(self._folder / part.name, part.name, part.size))
        source = _unpacked(file, framer) if part.is_compressed else self._followed(part, file, framer)
        for chunk in source:
            if chunk:
                chunk = chunk._replace(frames=chunk.frames[max(progress.frames - chunk.first_frame, 0) :])
                progress.frames += len(chunk.frames)
                self._damaged_bytes = damaged_before + chunk.account.lost_bytes
            yield chunk
            if stop.is_set():
                return
        progress.size = part.size if part.is_compressed else file.tell()
        progress.is_complete = bool(framer.accounts[-1].xxh3_128)  # which is taken at the end

    def _followed(self, part: _Slice, file: BufferedReader, framer: Framer) -> Generator[Chunk | None]:
        """Until another file has something to read, and this one nothing more."""
        opening, has_successor = _opening_now(file, 256), False
        while True:
            count = file.readinto(room(CHUNK_BYTES).data)
            if _opening_now(file, len(opening)) != opening:
                self._note_loss(part.name, "written over")
                break
            if count:
                yield framer.take(Arrival(count, count, is_last=False))
            elif has_successor:
                break
            elif not (has_successor := any(each.identity != part.identity for each in self._scan())):
                yield None
                time.sleep(self._pause)
        yield framer.push(b"", is_last=True)

    def _scan(self) -> list[_Slice]:
        """The files with something to read, earliest first."""
        began = time.process_time()
        known = self._known
        self._known = {key: known[key] if key in known else self._look_at(key) for key in self._listing()}
        self._strangers &= {name for name, _, _ in self._known}
        slices = sorted(filter(None, self._known.values()))
        present = {each.identity for each in slices}
        for each in self._unread:
            if each.identity not in present and each.identity not in self.progress:
                self._note_loss(each.name, "removed")
        if len(self.progress) > len(present) + _GONE_KEPT:
            oldest_gone = next(identity for identity in self.progress if identity not in present)
            del self.progress[oldest_gone]
        self._unread = [each for each in slices if self._has_more(each)]
        self._pause = min(max(BEAT, 200 * (time.process_time() - began)), _LONGEST_PAUSE)
        return self._unread

    def _listing(self) -> Generator[tuple[str, int, int]]:
        with os.scandir(self._folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if entry.is_file() and not entry.name.startswith("."):
                        now = Path(entry).stat()  # on Windows, the entry's own lags behind an open file
                        yield entry.name, now.st_size, now.st_mtime_ns

    def _has_more(self, part: _Slice) -> bool:
        progress = self.progress.get(part.identity, Progress())
        return part.size > progress.size and not (part.is_compressed and progress.is_complete)

    def _look_at(self, key: tuple[str, int, int]) -> _Slice | None:
        """None while the file has no whole packet."""
        name, size, _ = key
        path = self._folder / name
        with suppress(FileNotFoundError, EOFError, DamagedStream):
            its = format_of(lambda: path.open("rb"))
            if its.kind != CAPTURE and len(its.opening) >= 4:
                if name not in self._strangers:
                    log.warning(f"Passed over {path}: it is {its.kind}.")
                self._strangers.add(name)
            elif first := _first_packet(path):
                return _Slice(first[0], its.is_compressed, name, first[1], size)
        return None

    def _note_loss(self, name: str, how: str) -> None:
        self._lost_files += 1
        path = os.fsencode(self._folder / name).decode(errors="backslashreplace")
        log.warning(f"{path} was {how} before it had been read to its end. Keep more files.")


def _opening_now(file: BufferedReader, size: int) -> bytes:
    """What the disk holds, which the file's buffer may not. Windows has no `pread`."""
    descriptor = file.fileno()
    place = os.lseek(descriptor, 0, os.SEEK_CUR)
    os.lseek(descriptor, 0, os.SEEK_SET)
    opening = os.read(descriptor, size)
    os.lseek(descriptor, place, os.SEEK_SET)
    return opening


def _unpacked(file: BufferedReader, framer: Framer) -> Generator[Chunk]:
    """One that ends early is still being written, and is taken up again when it has grown."""
    with suppress(EOFError):
        try:
            yield from map(framer.push, pieces(file, CHUNK_BYTES))
        except DamagedStream:
            framer.accounts[-1].lost_bytes += os.fstat(file.fileno()).st_size - file.tell() + 1
        yield framer.push(b"", is_last=True)


def _first_packet(path: Path) -> tuple[int, str] | None:
    """Its time, and a hash of the file up to its end."""
    opening = bytearray()
    with path.open("rb") as file:
        for piece in pieces(file, CHUNK_BYTES):
            opening += piece
            frames, _ = Walker().walk(np.frombuffer(opening.copy(), np.uint8))
            if len(frames):
                end = int(frames["offset"][0] + frames["captured"][0])
                return int(frames["time"][0]), xxhash.xxh3_64_hexdigest(opening[:end])
            if len(opening) > _LONGEST_OPENING:
                break
    return None
