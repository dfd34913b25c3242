"""Finds the frames in a capture's bytes, chunk by chunk, in either format."""

import numpy as np

from flowlab.kernels.compiled import Array, kernel
from flowlab.kernels.memory import Scratch
from flowlab.kernels.wire import be32, le32
from flowlab.meter.capture import pcap, pcapng
from flowlab.meter.capture.frames import (
    BAD_LENGTH,
    FRAME,
    INTERFACE,
    MAX_INTERFACES,
    NO_RECORD,
    NOT_A_CAPTURE,
    PCAP,
    PCAPNG,
    PROBLEMS,
    RECORD,
    SMALLEST_RECORD,
    SOUND,
    UNKNOWN,
    WALK,
)

_SECTION = pcapng.SECTION_BLOCK.to_bytes(4)
_frames = Scratch(FRAME)


class Walker:
    """Walks one file. The frames that it returns last until the calling thread walks again."""

    def __init__(self, last_time: int = 0) -> None:
        self._state = np.zeros(1, WALK)
        self._state["last_time"] = last_time
        self._interfaces = np.empty(MAX_INTERFACES, INTERFACE)

    def walk(self, data: Array, *, start: int = 0, after: int = 0, resync: bool = False) -> tuple[Array, int]:
        """The whole frames from `start` on, and where they end.

        They follow the first `after` frames of the walk before, which was of the same `data`. With `resync`,
        `data` is a file's end and may begin in mid-record; it gives no frames if it holds damage.
        """
        if resync:
            start, _ = self.find_record(data, start, is_last=True)
        frames = _frames.take(len(data) // SMALLEST_RECORD)
        self._state["frames"], self._state["problem"] = after, SOUND
        kind = self._state["format"][0]
        is_pcapng = kind == PCAPNG or (kind == UNKNOWN and data[start : start + 4].tobytes() == _SECTION)
        walk = _walk_pcapng if is_pcapng else _walk_pcap  # so that only one format is compiled
        used, count = walk(data, start, self._state, self._interfaces, frames)
        return frames[: 0 if resync and self.problem else count], used

    def find_record(self, data: Array, start: int, *, is_last: bool) -> tuple[int, bool]:
        """Where the next sound record begins; or, with False, where to search on when more bytes come."""
        return _find_record(data, start, self._state, self._interfaces, is_last)

    def check_leftover(self, leftover: bytes) -> None:
        """Decide whether the bytes after the last whole record are damage, or a record cut short."""
        state = self._state[0]
        if state["format"] == PCAPNG:
            is_damaged = pcapng.ends_in_whole_block(leftover, state["big_endian"])
        else:
            _, is_damaged = self.find_record(np.frombuffer(bytearray(leftover), np.uint8), 1, is_last=True)
        if is_damaged:
            state["problem"] = BAD_LENGTH

    @property
    def problem(self) -> str | None:
        return PROBLEMS.get(self._state["problem"][0])

    @property
    def last_time(self) -> int:
        return int(self._state["last_time"][0])

    @property
    def untimed(self) -> int:
        return int(self._state["untimed"][0])


@kernel
def _walk_pcap(data: Array, start: int, state: Array, interfaces: Array, frames: Array) -> tuple[int, int]:
    walk = state[0]
    if walk.format == UNKNOWN:
        if len(data) - start < pcap.FILE_HEADER:
            return start, 0
        if not (pcap.is_magic(le32(data, start)) or pcap.is_magic(be32(data, start))):
            walk.problem = NOT_A_CAPTURE
            return start, 0
        pcap.read_file_header(data, start, walk, interfaces[0])
        start += pcap.FILE_HEADER
    return pcap.walk_records(data, start, walk, interfaces[0], frames), walk.frames


@kernel
def _walk_pcapng(data: Array, start: int, state: Array, interfaces: Array, frames: Array) -> tuple[int, int]:
    walk = state[0]
    if walk.format == UNKNOWN and len(data) - start < pcap.FILE_HEADER:
        return start, 0
    walk.format = PCAPNG
    return pcapng.walk_blocks(data, start, walk, interfaces, frames), walk.frames


@kernel
def _find_record(data: Array, start: int, state: Array, interfaces: Array, is_last: bool) -> tuple[int, bool]:
    walk = state[0]
    for at in range(start, 0 if walk.format == UNKNOWN else len(data)):
        if walk.format == PCAP:
            verdict = pcap.record_at(data, at, walk, interfaces[0], is_last)
        else:
            verdict = pcapng.block_at(data, at, walk, interfaces, is_last)
        if verdict != NO_RECORD:
            return at, verdict == RECORD
    return len(data), False
