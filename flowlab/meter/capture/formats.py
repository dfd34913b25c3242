"""Knows a capture by its content, whatever its name."""

from pathlib import Path

from flowlab.meter.capture.compression import DamagedStream, pieces
from flowlab.meter.capture.pcap import MAGICS
from flowlab.meter.capture.pcapng import SECTION_BLOCK

PLAIN_STARTS = tuple(
    magic.to_bytes(4, order) for magic in (*MAGICS, SECTION_BLOCK) for order in ("little", "big")
)
_LOOK_ALIKES = {
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"7z\xbc\xaf": "a 7z archive; unpack it first",
    b"Rar!": "a RAR archive; unpack it first",
    b"snoop": "a snoop capture; convert it with editcap",
    b"GMBU": "a Network Monitor capture; convert it with editcap",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file itself",
}
_TAR_MAGIC = slice(257, 262)


def is_capture(path: Path) -> bool:
    """Whether this is a pcap or pcapng file, compressed or not."""
    return path.is_file() and why_not_a_capture(path) is None


def why_not_a_capture(path: Path) -> str | None:
    start = b""
    with path.open("rb") as file:
        try:
            for piece in pieces(file, 512):
                start += piece
                if start.startswith(PLAIN_STARTS) or len(start) >= _TAR_MAGIC.stop:
                    break
        except (EOFError, DamagedStream):
            if not start:
                return None  # it may be a damaged capture, so let the reader say what is wrong
    if start.startswith(PLAIN_STARTS):
        return None
    if start[_TAR_MAGIC] == b"ustar":
        return "a tar archive; unpack it first"
    known = (what for magic, what in _LOOK_ALIKES.items() if start.startswith(magic))
    return next(known, "not pcap or pcapng") if start else "an empty file"
