"""The comments on a pcapng file's packets."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from flowlab.kernels.compiled import Array, kernel
from flowlab.kernels.wire import u16, u32
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.pcapng import COMMENT, END_OF_OPTIONS, PACKET_BLOCK_HEADER, SECTION_START
from flowlab.meter.capture.reader import Reader


def packet_comments(file: CaptureFile, *, salvage: bool = True) -> Iterator[tuple[Array, list[str]]]:
    """The numbers, from 0, of the frames that have a comment, and the first comment of each."""
    opening = file.stand_in_header
    with closing(Reader([file], salvage=salvage).chunks()) as chunks:
        for chunk in chunks:
            opening = opening or chunk.data[: len(SECTION_START)].tobytes()
            if not opening.startswith(SECTION_START):
                return
            places = np.zeros((len(chunk.frames), 2), np.int64)
            _find_comments(chunk.data, chunk.frames, places)
            if len(numbers := np.flatnonzero(places[:, 1])):
                texts = (
                    chunk.data[start:end].tobytes().partition(b"\0")[0]
                    for start, end in places[numbers].tolist()
                )
                yield numbers + chunk.first_frame, [text.decode(errors="replace") for text in texts]


@kernel
def _find_comments(data: Array, frames: Array, places: Array) -> None:
    for index in range(len(frames)):
        start: int = np.int64(frames[index].offset)  # type: ignore[assignment]
        captured = frames[index].captured
        big_endian = frames[index].big_endian
        if u32(data, start - 8, big_endian) != captured:  # a simple packet block, which has no options
            continue
        block = start - PACKET_BLOCK_HEADER
        at, end = start + (captured + 3) // 4 * 4, block + u32(data, block + 4, big_endian) - 4
        while at + 4 <= end and u16(data, at, big_endian) != END_OF_OPTIONS:
            size = u16(data, at + 2, big_endian)
            if u16(data, at, big_endian) == COMMENT:
                places[index, 0], places[index, 1] = at + 4, min(at + 4 + size, end)
                break
            at += 4 + (size + 3 & ~3)
