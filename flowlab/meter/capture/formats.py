"""Knows a capture by its content, whatever its name."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

from flowlab.meter.capture.archives import members_of
from flowlab.meter.capture.compression import MAGIC_BYTES, DamagedStream, is_compressed, pieces
from flowlab.meter.capture.pcap import MAGICS
from flowlab.meter.capture.pcapng import SECTION_BLOCK

CAPTURE, UNKNOWN, ZIP, TAR = "a capture", "not pcap or pcapng", "a zip archive", "a tar archive"
OPENING_BYTES = 2**17

_CAPTURE_STARTS = tuple(
    magic.to_bytes(4, order) for magic in (*MAGICS, SECTION_BLOCK) for order in ("little", "big")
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


class Format(NamedTuple):
    kind: str  # in words that can follow "is"
    is_compressed: bool = False
    opening: bytes = b""  # of the content


def format_of(open_file: Callable[[], AbstractContextManager[BufferedIOBase]]) -> Format:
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
                return Format(CAPTURE, True)  # it may be a damaged one, so let the reader say what is wrong
    return Format(_kind(bytes(opening), is_packed), is_packed, bytes(opening))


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
