"""Finds the frames in a capture's bytes, chunk by chunk, in either format."""

import numpy as np

from flowlab.base.compiled import Array, kernel
from flowlab.base.memory import Scratch
from flowlab.base.wire import be32, le32
from flowlab.capture import pcap, pcapng
from flowlab.capture.frames import (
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

_CONVINCING_RUN = 4  # frames in a row; chance bytes pass for one, but not for this many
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
        if state["format"] == PCAPNG and pcapng.ends_in_whole_block(leftover, state["big_endian"]):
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
    while True:
        if walk.format == PCAP:
            used = pcap.walk_records(data, start, walk, interfaces[0], frames)
        else:
            used = pcapng.walk_blocks(data, start, walk, interfaces, frames)
        if not resync or start >= len(data) or (walk.problem == SOUND and walk.frames >= _CONVINCING_RUN):
            return used, walk.frames
        walk.problem, walk.frames = SOUND, 0
        start += 1
