"""Knows a capture by its content, whatever its name, and even if its file header is ruined."""

import re
import struct
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from io import BufferedIOBase
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.meter.capture import pcap, pcapng
from flowlab.meter.capture.archives import members_of
from flowlab.meter.capture.compression import MAGIC_BYTES, DamagedStream, is_compressed, pieces
from flowlab.meter.capture.frames import PLAUSIBLE_DATES
from flowlab.meter.capture.walker import Walker

CAPTURE, UNKNOWN, ZIP, TAR = "a capture", "not pcap or pcapng", "a zip archive", "a tar archive"
OPENING_BYTES = 2**17

_CAPTURE_STARTS = tuple(
    magic.to_bytes(4, order) for magic in (*pcap.MAGICS, pcapng.SECTION_BLOCK) for order in ("little", "big")
)
_LOOK_ALIKES = {
    b"PK\x03\x04": ZIP,
    b"7z\xbc\xaf": "a 7z archive; unpack it first",
    b"Rar!": "a RAR archive; unpack it first",
    b"snoop": "a snoop capture; convert it with editcap",
    b"GMBU": "a Network Monitor capture; convert it with editcap",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file itself",
}
_TAR_MAGIC = slice(257, 262)
_CAPTURE_NAME = re.compile(r"\.(pcapng|pcap|cap)\d*(\.(gz|zst|bz2|xz|lz4))?$", re.IGNORECASE)
_ETHERNET = 1
_USUAL_ETHER_TYPES = (b"\x08\x00", b"\x86\xdd", b"\x08\x06", b"\x81\x00")


class FileKind(NamedTuple):
    kind: str  # in words that can follow "is"
    is_compressed: bool = False
    opening: bytes = b""  # of the content


def format_of(open_file: Callable[[], AbstractContextManager[BufferedIOBase]]) -> FileKind:
    opening, is_packed = bytearray(), True
    with open_file() as file:
        try:
            first = file.read(MAGIC_BYTES)
            is_packed = is_compressed(first)
            for piece in pieces(file, OPENING_BYTES, first):
                opening += piece
                if opening.startswith(_CAPTURE_STARTS) or len(opening) >= OPENING_BYTES:
                    break
        except (EOFError, DamagedStream):
            if not opening:
                return FileKind(CAPTURE, True)  # it may be a damaged one, so let the reader say what is wrong
    return FileKind(_kind(bytes(opening), is_packed), is_packed, bytes(opening))


def is_capture(path: Path) -> bool:
    """Whether this is a pcap or pcapng file, compressed or not, or an archive that holds one."""
    kind = format_of(lambda: path.open("rb")).kind if path.is_file() else UNKNOWN
    if kind in (ZIP, TAR):
        with suppress(EOFError, DamagedStream):
            members = members_of(path, is_zip=kind == ZIP)
            return any(not each.obstacle and format_of(each.open).kind == CAPTURE for each in members)
    return kind == CAPTURE


def _kind(opening: bytes, is_packed: bool) -> str:
    if opening.startswith(_CAPTURE_STARTS):
        return CAPTURE
    if opening[_TAR_MAGIC] == b"ustar":
        return TAR
    known = (what for magic, what in _LOOK_ALIKES.items() if opening.startswith(magic))
    kind = next(known, UNKNOWN) if opening else "an empty file"
    return "a compressed zip archive; unpack it first" if kind == ZIP and is_packed else kind


def _pcap_header(order: str, magic: int) -> bytes:
    return struct.pack(f"{order}IHH12xI", magic, 2, 4, _ETHERNET)


def _pcapng_header(digits: int) -> bytes:
    section = struct.pack("<IIIHHqI", pcapng.SECTION_BLOCK, 28, pcapng.BYTE_ORDER_MAGIC, 1, 0, -1, 28)
    options = struct.pack("<HHB7x", pcapng.TIME_RESOLUTION, 1, digits)
    return section + struct.pack("<IIH6x12sI", pcapng.INTERFACE_BLOCK, 32, _ETHERNET, options, 32)


_USUAL_HEADERS = (
    *(
        _pcap_header(order, magic)
        for order in "<>"
        for magic in (pcap.MICROSECOND_MAGIC, pcap.NANOSECOND_MAGIC)
    ),
    *map(_pcapng_header, (6, 9)),
)


def series_of(path: PurePath) -> PurePath:
    """The same for the numbered slices of one capture."""
    return path.with_name(re.sub(r"\d+", "0", path.name))


def has_lost_its_start(path: PurePath, opening: bytes) -> bool:
    """Named like a capture, with the zeros that a lost sector reads as."""
    return bool(_CAPTURE_NAME.search(path.name)) and opening.startswith(bytes(pcap.FILE_HEADER))


def header_of(opening: bytes) -> bytes:
    """All that precedes a sound capture's first record."""
    frames, _ = Walker().walk(_array(opening))
    if not opening.startswith(pcapng.SECTION_START):
        return opening[: pcap.FILE_HEADER]
    return opening[: frames["offset"][0] - pcapng.PACKET_BLOCK_HEADER] if len(frames) else b""


def guessed_header(opening: bytes) -> bytes:
    """The usual header, if any, under which these bytes hold Ethernet frames with plausible dates."""
    data = _array(opening)
    for header in _USUAL_HEADERS:
        walker = Walker()
        walker.walk(_array(header))
        start, _ = walker.find_record(data, 0, is_last=True)
        frames, _ = walker.walk(data, start=start)
        usual = (opening[frame["offset"] + 12 :].startswith(_USUAL_ETHER_TYPES) for frame in frames[:20])
        if 2 * sum(usual) > len(frames[:20]) and frames[0]["time"] >= PLAUSIBLE_DATES:
            return header
    return b""


def _array(data: bytes) -> Array:
    return np.frombuffer(bytearray(data), np.uint8)
