"""Finds the frames in a capture's bytes, chunk by chunk, in either format."""

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, kernel
from flowlab.kernels.memory import Scratch
from flowlab.kernels.wire import be32, le32
from flowlab.meter.capture import pcap, pcapng
from flowlab.meter.capture.frames import (
    BAD_LENGTH,
    FRAME,
    INTERFACE,
    MAX_INTERFACES,
    NOT_A_CAPTURE,
    PCAP,
    PCAPNG,
    PROBLEMS,
    SMALLEST_RECORD,
    SOUND,
    UNKNOWN,
    WALK,
)
from flowlab.meter.capture.span import STRAY_DISTANCE

_CONVINCING_RUN = 4
_SMALLEST_FRAME = 14
_frames = Scratch(FRAME)


class Walker:
    """Walks one file. The frames that it returns last until the calling thread walks again."""

    def __init__(self, last_time: int = 0) -> None:
        self._state = np.zeros(1, WALK)
        self._state["last_time"] = last_time
        self._interfaces = np.empty(MAX_INTERFACES, INTERFACE)

    def walk(self, data: Array, *, resync: bool = False) -> tuple[Array, int]:
        """The whole frames in `data`, and the bytes they take. With `resync`, it may start anywhere."""
        frames = _frames.take(len(data) // SMALLEST_RECORD)
        used, count = _walk(data, self._state, self._interfaces, frames, resync)
        return frames[:count], used

    def check_leftover(self, leftover: bytes) -> None:
        """Decide whether the bytes after the last whole record are damage, or a record cut short."""
        state = self._state[0]
        if state["format"] == PCAPNG:
            is_damaged = pcapng.ends_in_whole_block(leftover, state["big_endian"])
        else:
            is_damaged = state["format"] == PCAP and self._ends_in_whole_records(leftover)
        if is_damaged:
            state["problem"] = BAD_LENGTH

    def _ends_in_whole_records(self, leftover: bytes) -> bool:
        data = np.frombuffer(bytearray(leftover), np.uint8)
        frames = np.empty(len(data) // SMALLEST_RECORD, FRAME)
        used, count = _walk(data, self._state.copy(), self._interfaces, frames, True)
        return count > 0 and used == len(data)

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
def _walk(data: Array, state: Array, interfaces: Array, frames: Array, resync: bool) -> tuple[int, int]:
    walk = state[0]
    start = walk.frames = 0
    if walk.format == UNKNOWN:
        if len(data) < pcap.FILE_HEADER:
            return 0, 0
        if le32(data, 0) == pcapng.SECTION_BLOCK:
            walk.format = PCAPNG
        elif pcap.is_magic(le32(data, 0)) or pcap.is_magic(be32(data, 0)):
            pcap.read_file_header(data, start, walk, interfaces[0])
            start = pcap.FILE_HEADER
        else:
            walk.problem = NOT_A_CAPTURE
            return 0, 0
    time_before = walk.last_time
    while True:
        if walk.format == PCAP:
            used = pcap.walk_records(data, start, walk, interfaces[0], frames)
        else:
            used = pcapng.walk_blocks(data, start, walk, interfaces, frames)
        if not resync or start >= len(data) or _is_convincing(walk, frames, time_before, used == len(data)):
            return used, walk.frames
        walk.problem, walk.frames = SOUND, 0
        start += 1


@helper
def _is_convincing(walk: Record, frames: Array, near: int, ends_exactly: bool) -> bool:
    """Chance bytes may pass for a record, but hardly for several, or for one that ends with the file."""
    if walk.problem != SOUND or walk.frames < (1 if ends_exactly else _CONVINCING_RUN):
        return False
    is_timely = near == 0 or abs(frames[0].time - near) < STRAY_DISTANCE
    return bool(is_timely and frames[0].captured >= _SMALLEST_FRAME)
