"""The pcapng format (IETF draft-ietf-opsawg-pcapng)."""

from flowlab.kernels.compiled import Array, Record, helper, inlined, pasted
from flowlab.kernels.wire import be32, le32, u8, u16, u32
from flowlab.meter.capture.frames import (
    BAD_INTERFACE,
    BAD_LENGTH,
    BAD_SECTION,
    BAD_TRAILER,
    MAX_RECORD_BYTES,
    NO_RECORD,
    NO_TIME,
    RECORD,
    SOUND,
    TOO_LARGE,
    TOO_MANY_INTERFACES,
    UNDECIDED,
    expect_alike,
    finish_frame,
    is_timely,
)
from flowlab.schema.settings import SECOND

SECTION_BLOCK = 0x0A0D0D0A
SECTION_START = SECTION_BLOCK.to_bytes(4)  # the same in either byte order
INTERFACE_BLOCK, OBSOLETE_PACKET_BLOCK, SIMPLE_PACKET_BLOCK, ENHANCED_PACKET_BLOCK = 1, 2, 3, 6
BYTE_ORDER_MAGIC = 0x1A2B3C4D
END_OF_OPTIONS, COMMENT, TIME_RESOLUTION, TIME_OFFSET = 0, 1, 9, 14
PACKET_BLOCK_HEADER = 28

_EMPTY_BLOCK, _SMALLEST_USEFUL_BLOCK, _LARGEST_USUAL_BLOCK = 12, 20, 2**19
_BINARY_RESOLUTION = 0x80
_LAST_SECOND = 2**63 // SECOND - 1


@helper
def walk_blocks(data: Array, at: int, walk: Record, interfaces: Array, frames: Array) -> int:
    """List the packets of the whole blocks from `at`, and return where those end."""
    while at + _EMPTY_BLOCK <= len(data):
        if le32(data, at) == SECTION_BLOCK:
            walk.big_endian = be32(data, at + 8) == BYTE_ORDER_MAGIC
        length = u32(data, at + 4, walk.big_endian)
        if length < _EMPTY_BLOCK or length % 4:
            walk.problem = BAD_LENGTH
        elif length > MAX_RECORD_BYTES:
            walk.problem = TOO_LARGE
        elif at + length > len(data):
            break
        elif u32(data, at + length - 4, walk.big_endian) != length:
            walk.problem = BAD_TRAILER
        else:
            walk.problem = _read_block(data[at : at + length - 4], at, walk, interfaces, frames)
        if walk.problem != SOUND:
            break
        expect_alike(data, at, at + length)
        at += length
    return at


@helper
def block_at(data: Array, at: int, walk: Record, interfaces: Array, is_last: bool) -> int:
    """A known type and two equal lengths are proof enough."""
    undecided, big_endian = NO_RECORD if is_last else UNDECIDED, walk.big_endian
    if at + _EMPTY_BLOCK > len(data):
        return undecided
    kind = u32(data, at, big_endian)
    if kind == SECTION_BLOCK:
        big_endian = be32(data, at + 8) == BYTE_ORDER_MAGIC
    elif kind not in (INTERFACE_BLOCK, OBSOLETE_PACKET_BLOCK, SIMPLE_PACKET_BLOCK, ENHANCED_PACKET_BLOCK):
        return NO_RECORD
    length = u32(data, at + 4, big_endian)
    if not _SMALLEST_USEFUL_BLOCK <= length <= _LARGEST_USUAL_BLOCK or length % 4:
        return NO_RECORD
    if at + length > len(data):
        return undecided
    if u32(data, at + length - 4, big_endian) != length:
        return NO_RECORD
    if kind != ENHANCED_PACKET_BLOCK:
        return RECORD
    number = u32(data, at + 8, big_endian)
    if number >= walk.interfaces:
        return NO_RECORD
    ticks = u32(data, at + 12, big_endian) << 32 | u32(data, at + 16, big_endian)
    return RECORD if is_timely(_nanoseconds(ticks, interfaces[number]), walk) else NO_RECORD


def ends_in_whole_block(leftover: bytes, big_endian: bool) -> bool:
    """If so, the block before it has a damaged length: the file was not merely cut short."""
    length = int.from_bytes(leftover[-4:], "big" if big_endian else "little")
    if length == len(leftover):
        return length >= _EMPTY_BLOCK
    return _EMPTY_BLOCK <= length < len(leftover) and leftover[4 - length :][:4] == leftover[-4:]


@pasted
def _read_block(block: Array, offset: int, walk: Record, interfaces: Array, frames: Array) -> int:
    kind = u32(block, 0, walk.big_endian)
    if kind in (ENHANCED_PACKET_BLOCK, OBSOLETE_PACKET_BLOCK):
        return _read_packet(block, offset, walk, interfaces, frames)
    if kind == SIMPLE_PACKET_BLOCK:
        return _read_simple_packet(block, offset, walk, interfaces, frames)
    if kind == INTERFACE_BLOCK:
        return _read_interface(block, walk, interfaces)
    if kind == SECTION_BLOCK:
        return _read_section(block, walk)
    return SOUND


@pasted
def _read_packet(block: Array, offset: int, walk: Record, interfaces: Array, frames: Array) -> int:
    big_endian = walk.big_endian
    if len(block) < 28 or 28 + u32(block, 20, big_endian) > len(block):
        return BAD_LENGTH
    is_enhanced = u32(block, 0, big_endian) == ENHANCED_PACKET_BLOCK
    number = u32(block, 8, big_endian) if is_enhanced else u16(block, 8, big_endian)
    if number >= walk.interfaces:
        return BAD_INTERFACE
    frame = frames[walk.frames]
    frame.offset, frame.captured = offset + 28, u32(block, 20, big_endian)
    frame.wire = max(u32(block, 24, big_endian), frame.captured)
    ticks = u32(block, 12, big_endian) << 32 | u32(block, 16, big_endian)
    finish_frame(walk, frame, interfaces[number], _nanoseconds(ticks, interfaces[number]))
    return SOUND


@helper
def _read_simple_packet(block: Array, offset: int, walk: Record, interfaces: Array, frames: Array) -> int:
    if len(block) < 12:
        return BAD_LENGTH
    if walk.interfaces == 0:
        return BAD_INTERFACE
    wire, snap_length = u32(block, 8, walk.big_endian), interfaces[0].snap_length
    frame = frames[walk.frames]
    frame.offset, frame.wire = offset + 12, wire
    frame.captured = min(wire, len(block) - 12, snap_length if snap_length else wire)
    finish_frame(walk, frame, interfaces[0], NO_TIME)
    return SOUND


@helper
def _read_section(block: Array, walk: Record) -> int:
    if len(block) < 24:
        return BAD_LENGTH
    if u32(block, 8, walk.big_endian) != BYTE_ORDER_MAGIC or u16(block, 12, walk.big_endian) != 1:
        return BAD_SECTION
    walk.interfaces = 0
    return SOUND


@helper
def _read_interface(block: Array, walk: Record, interfaces: Array) -> int:
    if len(block) < 16:
        return BAD_LENGTH
    if walk.interfaces == len(interfaces):
        return TOO_MANY_INTERFACES
    big_endian = walk.big_endian
    interface = interfaces[walk.interfaces]
    interface.link, interface.snap_length = u16(block, 8, big_endian), u32(block, 12, big_endian)
    interface.resolution, interface.offset_seconds = 6, 0
    at = 16
    while at + 4 <= len(block) and u16(block, at, big_endian) != END_OF_OPTIONS:
        code, size = u16(block, at, big_endian), u16(block, at + 2, big_endian)
        at += 4
        if at + size > len(block):
            return BAD_LENGTH
        if code == TIME_RESOLUTION and size >= 1:
            interface.resolution = u8(block, at)
        elif code == TIME_OFFSET and size == 8:
            first, second = u32(block, at, big_endian), u32(block, at + 4, big_endian)
            interface.offset_seconds = first << 32 | second if big_endian else second << 32 | first
        at += (size + 3) & ~3
    walk.interfaces += 1
    return SOUND


@inlined
def _nanoseconds(ticks: int, interface: Record) -> int:
    if interface.resolution == 6 and interface.offset_seconds == 0:
        return ticks * 1000 if 0 <= ticks <= _LAST_SECOND * 1_000_000 else NO_TIME
    return _nanoseconds_at_any_resolution(ticks, interface)


@helper
def _nanoseconds_at_any_resolution(ticks: int, interface: Record) -> int:
    exponent = interface.resolution & ~_BINARY_RESOLUTION
    is_binary = interface.resolution & _BINARY_RESOLUTION != 0
    if exponent > (61 if is_binary else 18) or (ticks < 0 and exponent == 0):
        return NO_TIME
    per_second = 1 << exponent if is_binary else 10**exponent
    # Ticks are unsigned, so divide their halves: at 2^-32 s, every date since 2038 sets the top bit.
    half = ticks >> 1 & (2**63 - 1)
    rest = half % per_second * 2 + (ticks & 1)
    seconds = half // per_second * 2 + rest // per_second
    if seconds > 2**62 or not -seconds <= interface.offset_seconds <= _LAST_SECOND - seconds:
        return NO_TIME
    rest %= per_second
    if is_binary:
        dropped_bits = max(exponent - 33, 0)
        fraction = (rest >> dropped_bits) * SECOND >> (exponent - dropped_bits)
    else:
        fraction = rest * (SECOND // per_second) if exponent <= 9 else rest // (per_second // SECOND)
    return (seconds + interface.offset_seconds) * SECOND + fraction  # type: ignore[no-any-return]
