"""Writes frames as pcapng, each with a comment (draft-ietf-opsawg-pcapng)."""

import struct
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from flowlab.base.version import __version__
from flowlab.kernels import arrow_views
from flowlab.kernels.compiled import Array, inlined, kernel
from flowlab.kernels.wire import be16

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
        comment, captured = text[bounds[index] : bounds[index + 1]], frame.captured + 0
        header = (
            _PACKET,
            len(block),
            interfaces[frame.link],
            frame.time >> 32,
            frame.time,
            captured,
            frame.wire + 0,
        )
        for place in range(len(header)):
            _put(block, 4 * place, header[place])
        _copy(data[frame.offset : frame.offset + captured], block[_PACKET_HEADER:])
        if frame.link == _NFLOG and frame.big_endian:
            _swap_nflog(block[_PACKET_HEADER : _PACKET_HEADER + captured])
        options = _PACKET_HEADER + (captured + 3 & ~3)
        _put(block, options, _COMMENT | len(comment) << 16)
        _copy(comment, block[options + 4 :])
        _put(block, len(block) - 4, len(block))


@inlined
def _swap_nflog(frame: Array) -> None:
    """The length and type of each attribute follow the file's byte order, and ours is little-endian."""
    at = 4
    while at + 4 <= len(frame):
        length = be16(frame, at)
        _put(frame, at, length | be16(frame, at + 2) << 16)
        at += max(length + 3 & ~3, 4)


@inlined
def _put(block: Array, at: int, word: int) -> None:
    for place in range(4):
        block[at + place] = word >> 8 * place & 0xFF


@inlined
def _copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]
