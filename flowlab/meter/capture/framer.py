"""Bytes in, frames out: follows consecutive captures as they arrive, and keeps an account of each."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.kernels.memory import Scratch
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.frames import EDGE_PACKETS, MAX_RECORD_BYTES, Edge, end_of
from flowlab.meter.capture.walker import Walker

# Room in front of new bytes, for the start of a record that those before left unfinished.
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
    damaged_places: int = 0
    lost_bytes: int = 0  # of content, passed over by a salvage

    @property
    def next_frame(self) -> int:
        return self.first_frame + self.frames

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
    is_last: bool = False  # of its file


class Arrival(NamedTuple):
    """The next bytes of a file, at the start of a `room`."""

    size: int
    disk_bytes: int
    is_last: bool
    cut_short: bool = False
    damage: str | None = None  # to the compression


def room(size: int) -> Array:
    """The calling thread's place for the bytes that it will hand to `Framer.take`. It starts on a page."""
    return _buffer.take(_HEADROOM + size)[_HEADROOM:]


class Framer:
    """Call `begin` for each file, and then `push` its bytes in pieces of any size.

    Damage is an error, unless `salvage` is set. Then the frames go on from the next sound record.
    """

    def __init__(self, *, salvage: bool, first_frame: int = 0) -> None:
        self.accounts: list[FileAccount] = []
        self._salvage, self._first_frame, self._walker = salvage, first_frame, Walker(0)

    def begin(self, file: CaptureFile) -> None:
        first_frame = self.accounts[-1].next_frame if self.accounts else self._first_frame
        self.accounts.append(FileAccount(file, first_frame))
        self._walker = Walker(self._walker.last_time)
        self._digest = xxhash.xxh3_128()
        self._leftover = b""
        self._is_searching = file.damage is not None  # for the next sound record
        if file.damage:
            self._note_damage(file.damage, 0)
            self._walker.walk(np.frombuffer(bytearray(file.stand_in_header), np.uint8))

    def push(self, data: bytes, *, is_last: bool = False) -> Chunk:
        """The frames that these uncompressed bytes complete."""
        room(len(data)).data[:] = data
        return self.take(Arrival(len(data), len(data), is_last))

    def take(self, arrival: Arrival) -> Chunk:
        """As `push`, for bytes that this thread has read straight into its `room`."""
        account, buffer = self.accounts[-1], _buffer.take(_HEADROOM + arrival.size)
        self._digest.update(buffer[_HEADROOM:].data)
        account.content_bytes += arrival.size
        data = buffer[_HEADROOM - len(self._leftover) :]
        data.data[: len(self._leftover)] = self._leftover
        frames, used = self._walk(data, arrival.is_last)
        self._leftover = data[used:].tobytes()
        chunk = Chunk(data, frames, account.next_frame, account, arrival.disk_bytes, arrival.is_last)
        account.frames += len(frames)
        closing = account.closing_times + frames["time"][-EDGE_PACKETS:].tolist()
        account.closing_times = closing[-EDGE_PACKETS:]
        if arrival.is_last:
            self._end(arrival)
        return chunk

    def _walk(self, data: Array, is_last: bool) -> tuple[Array, int]:
        account, walker = self.accounts[-1], self._walker
        frames, at = walker.walk(data, start=len(data) if self._is_searching else 0)
        if self._is_searching:
            at = 0
        while True:
            if not self._is_searching:
                if is_last and not walker.problem and at < len(data):
                    walker.check_leftover(data[at:].tobytes())
                if not walker.problem:
                    return frames, at
                self._note_damage(self._placed(walker.problem, len(data) - at), len(frames))
                self._is_searching, at, account.lost_bytes = True, at + 1, account.lost_bytes + 1
            start, is_found = walker.find_record(data, at, is_last=is_last)
            account.lost_bytes += start - at
            if not is_found:
                return frames, start
            self._is_searching = False
            frames, at = walker.walk(data, start=start, after=len(frames))

    def _end(self, arrival: Arrival) -> None:
        account = self.accounts[-1]
        if account.content_bytes == 0 and account.file.size is None:
            raise FlowlabError(f"{account.file.name} is empty: nothing was written into the pipe.")
        if arrival.damage:
            self._note_damage(self._placed(arrival.damage, len(self._leftover)), 0)
        if account.lost_bytes:
            places = f" in {account.damaged_places:,} places" if account.damaged_places > 1 else ""
            account.damage = f"{account.damage}; {account.lost_bytes:,} bytes{places} were passed over"
        if arrival.damage:
            account.damage = f"{account.damage}; nothing after offset {account.content_bytes} can be unpacked"
        account.cut_short = arrival.cut_short or bool(self._leftover and not arrival.damage)
        account.untimed = self._walker.untimed
        account.xxh3_128 = self._digest.hexdigest()

    def _placed(self, problem: str, bytes_since: int) -> str:
        account = self.accounts[-1]
        is_unpacked = account.file.size is not None and not account.file.is_plain
        offset = account.content_bytes - bytes_since
        return f"at offset {offset}{' of its decompressed content' if is_unpacked else ''}: {problem}"

    def _note_damage(self, damage: str, new_frames: int) -> None:
        account = self.accounts[-1]
        if not self._salvage:
            where = account.file.name if account.file.size is None else account.file.path
            before = account.frames + new_frames
            kept = f"the {before:,} packets before it and whatever" if before else "whatever"
            raise FlowlabError(f"{where} is damaged {damage}. Pass --salvage to keep {kept} else is sound.")
        account.damage = account.damage or damage
        account.damaged_places += 1
