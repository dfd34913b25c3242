"""Captures whose file header is ruined: how to know one, and a header to read it by."""

import re
import struct
from pathlib import PurePath

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.meter.capture import pcap, pcapng
from flowlab.meter.capture.frames import PLAUSIBLE_DATES
from flowlab.meter.capture.walker import Walker

_CAPTURE_NAME = re.compile(r"\.(pcapng|pcap|cap)\d*(\.(gz|zst|bz2|xz|lz4))?$", re.IGNORECASE)
_ETHERNET = 1
_USUAL_ETHER_TYPES = (b"\x08\x00", b"\x86\xdd", b"\x08\x06", b"\x81\x00")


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
