"""Frames as the pcap and pcapng walkers find them, and when a run of them begins and ends."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, inlined
from flowlab.kernels.prefetch import prefetch
from flowlab.schema.settings import REORDER_WINDOW, SECOND

MAX_RECORD_BYTES = 16 * 2**20
MAX_INTERFACES = 4096
SMALLEST_RECORD = 16
NO_TIME = -1
PLAUSIBLE_DATES = 631_152_000 * SECOND  # from 1990 on
EDGE_PACKETS = 9  # how many times at either end are looked at
STRAY_DISTANCE = 365 * 86_400 * SECOND

# Whether a record starts at some place. It is UNDECIDED until more bytes have come.
NO_RECORD, RECORD, UNDECIDED = range(3)

FRAME = np.dtype(
    [
        ("time", "i8"),
        ("offset", "u4"),  # of the frame's first byte in its chunk
        ("captured", "u4"),
        ("wire", "u4"),
        ("link", "u2"),
        ("big_endian", "?"),  # of the file; some link headers follow it
    ],
    align=True,
)

INTERFACE = np.dtype([("link", "i8"), ("snap_length", "i8"), ("resolution", "i8"), ("offset_seconds", "i8")])

# A walk's state, carried from one chunk of a file to the next. A pcap file has one interface.
WALK = np.dtype(
    [
        ("format", "i8"),
        ("big_endian", "?"),
        ("record_header", "i8"),
        ("interfaces", "i8"),
        ("last_time", "i8"),
        ("untimed", "i8"),
        ("frames", "u4"),  # found in this chunk
        ("problem", "i8"),
    ],
    align=True,
)

UNKNOWN, PCAP, PCAPNG = range(3)

(
    SOUND,
    NOT_A_CAPTURE,
    BAD_LENGTH,
    TOO_LARGE,
    BAD_TRAILER,
    BAD_SECTION,
    BAD_INTERFACE,
    TOO_MANY_INTERFACES,
) = range(8)

PROBLEMS = {
    NOT_A_CAPTURE: "it does not start as pcap or pcapng",
    BAD_LENGTH: "a record has an impossible length",
    TOO_LARGE: f"a record is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB",
    BAD_TRAILER: "a block's two lengths disagree",
    BAD_SECTION: "a section has an unknown byte order or version",
    BAD_INTERFACE: "a packet names an interface that was never described",
    TOO_MANY_INTERFACES: f"a section has more than the limit of {MAX_INTERFACES} interfaces",
}


@inlined
def finish_frame(walk: Record, frame: Record, interface: Record, time: int) -> None:
    """Count the frame. One without a usable time takes that of the frame before."""
    if time < 0:
        walk.untimed += 1
    else:
        walk.last_time = time
    frame.time = walk.last_time
    frame.link = interface.link
    frame.big_endian = walk.big_endian
    walk.frames += 1


@inlined
def is_timely(time: int, walk: Record) -> bool:
    """Whether a record found by searching may have this time. The one before may itself be damaged."""
    return bool(time >= PLAUSIBLE_DATES or (time >= 0 and abs(time - walk.last_time) < STRAY_DISTANCE))


@inlined
def expect_alike(data: Array, start: int, end: int) -> None:
    """A walk waits on memory for each header. Full-size frames come in runs, so guess where they start."""
    prefetch(data, end + (end - start))
    prefetch(data, end + (end - start) + 64)
    prefetch(data, end + 2 * (end - start))


class Edge(NamedTuple):
    """The two differ when the outermost packets stand apart: they may be strays, or lie beyond a silence."""

    outer: int  # decides whether a silence parts two files
    inner: int  # decides their order, and whether they overlap


def start_of(opening: Sequence[int]) -> Edge:
    mirrored = end_of([-time for time in reversed(opening)])
    return Edge(-mirrored.outer, -mirrored.inner)


def end_of(closing: Sequence[int]) -> Edge:
    last = _last_time(closing)
    others = [time for time in closing[:-1] if abs(time - last) < STRAY_DISTANCE]
    if len(closing) < EDGE_PACKETS or not others:
        return Edge(max(closing), last)
    stands_alone = last - max(others) > max(REORDER_WINDOW, max(others) - min(others))
    return Edge(max(closing), max(others) if stands_alone else last)


def _last_time(closing: Sequence[int]) -> int:
    middle = sorted(closing)[(len(closing) - 1) // 2]
    return max(middle, next(time for time in reversed(closing) if abs(time - middle) < STRAY_DISTANCE))
