"""The pcap format (IETF draft-ietf-opsawg-pcap), and Kuznetzov's modified form."""

from flowlab.kernels.compiled import Array, Record, helper, inlined, pasted
from flowlab.kernels.wire import be32, le32, u32
from flowlab.meter.capture.frames import (
    BAD_LENGTH,
    MAX_RECORD_BYTES,
    NO_RECORD,
    NO_TIME,
    PCAP,
    RECORD,
    STRAY_DISTANCE,
    TOO_LARGE,
    UNDECIDED,
    expect_alike,
    finish_frame,
    is_timely,
)
from flowlab.schema.settings import SECOND

MICROSECOND_MAGIC, NANOSECOND_MAGIC, MODIFIED_MAGIC = 0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34
MAGICS = (MICROSECOND_MAGIC, NANOSECOND_MAGIC, MODIFIED_MAGIC)
FILE_HEADER = 24

_USUAL_SNAP_LENGTH = 262_144  # writers overstep the one that they declare
_SMALLEST_FRAME = 14
_CONVINCING_RUN = 8


@helper
def is_magic(value: int) -> bool:
    return value in MAGICS


@helper
def read_file_header(data: Array, at: int, walk: Record, interface: Record) -> None:
    big_endian = is_magic(be32(data, at))
    magic = u32(data, at, big_endian)
    walk.format = PCAP
    walk.big_endian = big_endian
    walk.record_header = 24 if magic == MODIFIED_MAGIC else 16
    interface.resolution = 9 if magic == NANOSECOND_MAGIC else 6
    interface.snap_length = u32(data, at + 16, big_endian)
    interface.link = u32(data, at + 20, big_endian) & 0xFFFF  # the rest describes the FCS


@pasted
def walk_records(data: Array, at: int, walk: Record, interface: Record, frames: Array) -> int:
    """List the whole records from `at`, and return where they end."""
    while at + walk.record_header <= len(data):
        big_endian = walk.big_endian
        if _is_file_header(data, at):  # another file, joined on with `cat`
            if at + FILE_HEADER > len(data):
                break
            read_file_header(data, at, walk, interface)
            at += FILE_HEADER
            continue
        captured, wire = u32(data, at + 8, big_endian), u32(data, at + 12, big_endian)
        seconds = u32(data, at, big_endian)
        fraction = u32(data, at + 4, big_endian) * (1 if interface.resolution == 9 else 1000)
        is_hole = captured == wire == seconds == 0  # as a crash leaves in a file
        if captured > MAX_RECORD_BYTES:
            walk.problem = TOO_LARGE
            break
        # With four bytes missing, the wire length is read as the captured one, and records go on fitting.
        is_shifted = (
            captured != wire
            and captured == u32(data, at + 4, big_endian)
            and walk.last_time - seconds * SECOND > STRAY_DISTANCE
        )
        if is_hole or is_shifted or not _is_plausible(captured, wire, fraction, interface.snap_length):
            walk.problem = BAD_LENGTH
            break
        start = at + walk.record_header
        if start + captured > len(data):
            break
        if captured > wire and _swallows_a_record(data[start + wire : start + captured], walk, interface):
            walk.problem = BAD_LENGTH
            break
        frame = frames[walk.frames]
        frame.offset, frame.captured, frame.wire = start, captured, max(wire, captured)
        finish_frame(walk, frame, interface, seconds * SECOND + fraction)
        expect_alike(data, at, start + captured)
        at = start + captured
    return at


@helper
def record_at(data: Array, at: int, walk: Record, interface: Record, is_last: bool) -> int:
    """Chance bytes may pass for a record, but hardly for several, or for some that end with the file."""
    first_time = 0
    for count in range(_CONVINCING_RUN):
        if at + walk.record_header > len(data):
            return UNDECIDED if not is_last else RECORD if count and at == len(data) else NO_RECORD
        if _is_file_header(data, at):
            return RECORD
        time = _time_if_ordinary(data, at, walk, interface)
        first_time = first_time if count else time
        if not is_timely(time, walk) or abs(time - first_time) > STRAY_DISTANCE:
            return NO_RECORD
        at += walk.record_header + u32(data, at + 8, walk.big_endian)
    return RECORD


@inlined
def _time_if_ordinary(data: Array, at: int, walk: Record, interface: Record) -> int:
    """NO_TIME unless this header is one that any writer might produce."""
    captured, wire = u32(data, at + 8, walk.big_endian), u32(data, at + 12, walk.big_endian)
    fraction = u32(data, at + 4, walk.big_endian) * (1 if interface.resolution == 9 else 1000)
    if not _SMALLEST_FRAME <= captured <= (wire or captured) <= _USUAL_SNAP_LENGTH or fraction >= SECOND:
        return NO_TIME
    return u32(data, at, walk.big_endian) * SECOND + fraction


@helper
def _swallows_a_record(beyond_wire: Array, walk: Record, interface: Record) -> bool:
    """Whether the next record starts where the wire length ends. Then the captured length is damaged."""
    time = _time_if_ordinary(beyond_wire, 0, walk, interface) if len(beyond_wire) >= 16 else NO_TIME
    return bool(time > 0 and abs(time - walk.last_time) < 3600 * SECOND)


@helper
def _is_file_header(data: Array, at: int) -> bool:
    """A magic number, then version 2.4: as a record's time, that is one microsecond of the year 2055."""
    if is_magic(le32(data, at)):
        return le32(data, at + 4) == 0x0004_0002
    return is_magic(be32(data, at)) and be32(data, at + 4) == 0x0002_0004


@helper
def _is_plausible(captured: int, wire: int, fraction: int, snap_length: int) -> bool:
    """pcap has no checksum, so this is all that shows damage."""
    if captured > wire:  # some writers leave the wire length unset, or as it was before an edit
        return captured <= _USUAL_SNAP_LENGTH and fraction < SECOND
    return wire <= MAX_RECORD_BYTES and (captured <= max(snap_length, _USUAL_SNAP_LENGTH) or captured == wire)
