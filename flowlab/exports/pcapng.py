"""Writes frames as pcapng, each with a comment (draft-ietf-opsawg-pcapng)."""

import struct
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from flowlab.base import arrow_views
from flowlab.base.version import __version__
from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.kernels.wire import be16
from flowlab.meter.decode.records import wide
from flowlab.meter.features.results import copy_bytes

LONGEST_COMMENT = 0xFFFF  # bytes

_SECTION, _INTERFACE, _PACKET = 0x0A0D0D0A, 1, 6
_COMMENT, _APPLICATION, _RESOLUTION = 1, 4, 9
_BYTE_ORDER, _NANOSECONDS = 0x1A2B3C4D, b"\x09"
_NFLOG = 239
_PACKET_HEADER = 28
_PACKET_OVERHEAD = _PACKET_HEADER + 12  # the comment's code and length, the end of options, the trailer


class Writer:
    """One section, with an interface for each link type."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._interfaces = np.full(2**16, -1, np.int64)
        header = struct.pack("<IHHq", _BYTE_ORDER, 1, 0, -1)
        self._write_block(_SECTION, header, _APPLICATION, f"flowlab {__version__}".encode())

    def blocks(self, data: Array, frames: Array, comments: pa.Array) -> pa.Array:
        """Each frame's block, for `write`. `comments` has a text for each."""
        for link in np.unique(frames["link"]).tolist():
            if self._interfaces[link] < 0:
                self._interfaces[link] = self._interfaces.max() + 1
                self._write_block(_INTERFACE, struct.pack("<H6x", link), _RESOLUTION, _NANOSECONDS)
        bounds, text = arrow_views.text(comments)
        offsets = np.zeros(len(frames) + 1, np.int64)
        np.cumsum(
            _PACKET_OVERHEAD + _padded(frames["captured"].astype(np.int64)) + _padded(np.diff(bounds)),
            out=offsets[1:],
        )
        out = np.zeros(offsets[-1], np.uint8)
        _fill(data, frames, self._interfaces, (bounds, text), offsets, out)
        return pa.Array.from_buffers(
            pa.large_binary(), len(frames), [None, pa.py_buffer(offsets), pa.py_buffer(out)]
        )

    def write(self, blocks: pa.Array) -> None:
        if len(blocks):
            _, offsets, data = blocks.buffers()
            bounds = np.frombuffer(offsets, np.int64)
            self._file.write(data[bounds[blocks.offset] : bounds[blocks.offset + len(blocks)]])

    def _write_block(self, kind: int, body: bytes, option: int, value: bytes) -> None:
        body += struct.pack("<HH", option, len(value)) + value + bytes(-len(value) % 4 + 4)
        size = struct.pack("<I", len(body) + 12)
        self._file.write(struct.pack("<I", kind) + size + body + size)


def _padded(sizes: Array) -> Array:
    return np.asarray((sizes + 3) & ~3)


@kernel
def _fill(
    data: Array, frames: Array, interfaces: Array, comments: tuple[Array, Array], offsets: Array, out: Array
) -> None:
    bounds, text = comments
    for index in range(len(frames)):
        frame, block = frames[index], out[offsets[index] : offsets[index + 1]]
        comment, captured = text[bounds[index] : bounds[index + 1]], wide(frame.captured)
        header = (
            _PACKET,
            len(block),
            interfaces[frame.link],
            frame.time >> 32,
            frame.time,
            captured,
            wide(frame.wire),
        )
        for place in range(len(header)):
            put_word(block, 4 * place, header[place])
        copy_frame(data, frame, block[_PACKET_HEADER:])
        options = _PACKET_HEADER + (captured + 3 & ~3)
        put_word(block, options, _COMMENT | len(comment) << 16)
        copy_bytes(comment, block[options + 4 :])
        put_word(block, len(block) - 4, len(block))


@inlined
def copy_frame(data: Array, frame: Record, target: Array) -> None:
    """As a little-endian file holds it."""
    copy_bytes(data[frame.offset : frame.offset + frame.captured], target)
    if frame.link == _NFLOG and frame.big_endian:
        _swap_nflog(target[: frame.captured])


@inlined
def _swap_nflog(frame: Array) -> None:
    """The length and type of each attribute follow the file's byte order, and ours is little-endian."""
    at = 4
    while at + 4 <= len(frame):
        length = be16(frame, at)
        put_word(frame, at, length | be16(frame, at + 2) << 16)
        at += max(length + 3 & ~3, 4)


@inlined
def put_word(block: Array, at: int, word: int) -> None:
    for place in range(4):
        block[at + place] = word >> 8 * place & 0xFF
