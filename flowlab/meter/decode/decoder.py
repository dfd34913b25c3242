"""Decodes a chunk of frames. It keeps no state, so chunks are decoded side by side."""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, InFull, Record, helper, inlined, kernel, pasted
from flowlab.kernels.memory import Scratch, joined, recycled
from flowlab.kernels.prefetch import prefetch
from flowlab.kernels.wire import be16, be32, u8
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.fragments import FRAGMENT, note_fragment
from flowlab.meter.decode.ip import Datagram, Segment, read_datagram, read_endpoints, read_segment
from flowlab.meter.decode.layers import (
    ETHERNET,
    NESTED_TOO_DEEP,
    NOT_IP,
    RARE,
    SKIP_REASONS,
    SOUND,
    UNKNOWN_LINK_TYPE,
)
from flowlab.meter.decode.links import LINK_COOKED, LINK_COOKED_2, LINK_ETHERNET, find_ip, open_link, within
from flowlab.meter.decode.records import (
    HAS_ID,
    KEY,
    PACKET,
    STIR,
    TO_GROUP,
    Endpoint,
    Packets,
    set_endpoints,
    wide,
)
from flowlab.meter.decode.tunnels import may_be_tunnel, open_tunnel, overlay_id

MAX_TUNNEL_DEPTH = 8
_OPENING_BYTES = 64
_PREFETCH_DISTANCE, _USUAL_HEADERS = 8, 52

_COUNTS = np.dtype([("frames", "i8"), ("packets", "i8"), ("fragments", "i8"), ("unknown_link", "i8")])
# Where a packet's innermost IP header, its transport header and its payload lie in the chunk.
PAYLOAD = np.dtype([("ip", "u4"), ("transport", "u4"), ("start", "u4"), ("end", "u4")])
_fragments = Scratch(FRAGMENT)
_NO_FRAGMENTS = np.empty(0, FRAGMENT)
_payloads = Scratch(PAYLOAD)


class Decoded(NamedTuple):
    packets: Packets  # later fragments still lack their conversation
    fragments: Array
    skipped: Array  # a count for each of SKIP_REASONS
    unknown_link: int | None
    payloads: Array  # if asked for, where each packet's payload lies in the chunk; as short-lived as that


def decode(chunk: Chunk, *, tunnels: bool, finds_payloads: bool = False) -> Decoded:
    size = len(chunk.frames)
    out = _Results(
        recycled(size, KEY),
        recycled(size, PACKET),
        _payloads.take(size if finds_payloads else 0),
        _fragments.take(size * (MAX_TUNNEL_DEPTH + 1)),
        np.zeros(len(SKIP_REASONS), np.int64),
        np.zeros(1, _COUNTS),
    )
    if not _decode(chunk.data, chunk.frames, chunk.first_frame, tunnels, out, None):
        _decode(chunk.data, chunk.frames, chunk.first_frame, tunnels, out, True)
    _, packet_count, fragment_count, unknown_link = out.counts.item()
    return Decoded(
        Packets(out.keys[:packet_count], out.records[:packet_count]),
        joined(out.fragments[:fragment_count]) if fragment_count else _NO_FRAGMENTS,
        out.skipped,
        unknown_link if out.skipped[~UNKNOWN_LINK_TYPE] else None,
        out.payloads[:packet_count],
    )


class _Results(NamedTuple):
    keys: Array
    records: Array
    payloads: Array
    fragments: Array
    skipped: Array
    counts: Array


class _Level(NamedTuple):
    """A frame, or what a tunnel in it carries."""

    layer: int
    at: int
    end: int
    is_whole: bool  # not part of a fragment
    network: int  # the overlay that it is in
    station: int  # a hash of the MAC address that sent the frame


class _Slot(NamedTuple):
    """Where one frame's results go."""

    key: Record
    packet: Record
    offset: int  # of the frame in its chunk
    payloads: Array
    fragments: Array
    counts: Record


@kernel
def _decode(
    data: Array, frames: Array, first_position: int, tunnels: bool, out: _Results, in_full: InFull
) -> bool:
    """Record each frame's innermost IP packet that can be read. Unless `in_full`, stop at a rare frame.

    It goes on where it stopped, and returns whether it reached the end.
    """
    counts = out.counts[0]
    for number in range(counts.frames, len(frames)):
        frame = frames[np.uint64(number)]
        if number + _PREFETCH_DISTANCE < len(frames):
            prefetch(data, frames[np.uint64(number + _PREFETCH_DISTANCE)].offset + _USUAL_HEADERS)
        index, fragments_before = np.uint64(counts.packets), counts.fragments
        slot = _Slot(
            out.keys[index], out.records[index], wide(frame.offset), out.payloads, out.fragments, counts
        )
        content = data[frame.offset : frame.offset + frame.captured]
        layer, at = ETHERNET if frame.link == LINK_ETHERNET else RARE, 0
        if in_full is not None and layer == RARE:
            layer, at = open_link(content, frame.link, frame.big_endian)
        level = _Level(layer, at, wide(frame.wire), True, 0, _station(content, frame.link))
        outcome, inner = _decode_level(content, level, tunnels, slot, in_full)
        if in_full is not None and inner.layer >= 0:
            outcome = _decode_tunnels(content, inner, slot)
        if outcome == SOUND:
            slot.packet.time, slot.packet.position = frame.time, first_position + number
            counts.packets += 1
            continue
        counts.fragments = fragments_before
        if outcome == RARE:
            counts.frames = number
            return False
        out.skipped[~outcome] += 1
        if outcome == UNKNOWN_LINK_TYPE:
            counts.unknown_link = frame.link
    return True


@pasted
def _station(data: Array, link: int) -> int:
    at = 12 if link == LINK_COOKED_2 else 6
    if len(data) < at + 6 or link not in (LINK_ETHERNET, LINK_COOKED, LINK_COOKED_2):
        return 0
    return (be32(data, at) << 16 | be16(data, at + 4)) * STIR >> 48 & 0xFFFF


@helper
def _decode_tunnels(data: Array, level: _Level, slot: _Slot) -> int:
    """Apart from the outermost level, which is then compiled as one straight run."""
    for _ in range(MAX_TUNNEL_DEPTH):
        data = data[: level.end]
        _, level = _decode_level(data, level, True, slot, True)
        if level.layer < 0:
            return SOUND
    return NESTED_TOO_DEEP


@inlined
def _decode_level(
    data: Array, level: _Level, tunnels: bool, slot: _Slot, in_full: InFull
) -> tuple[int, _Level]:
    """Record one IP packet. Returns SOUND or why it cannot be read, and what it carries."""
    nothing = _Level(NOT_IP, 0, 0, False, 0, 0)
    layer, at, network = find_ip(data, level.layer, level.at, level.network, in_full)
    if layer < 0:
        return layer, nothing
    datagram = read_datagram(data, layer, at, level.end)
    if datagram.problem:
        return datagram.problem, nothing
    end = datagram.end if level.is_whole else min(level.end, datagram.end)
    is_whole = level.is_whole and not datagram.has_more_fragments
    segment = read_segment(data, datagram, max(end - datagram.payload, 0), is_whole)
    if segment.problem:
        return segment.problem, nothing
    is_to_group = level.layer == ETHERNET and u8(data, level.at) & 1 != 0
    slot.packet.network, slot.packet.marks = network, TO_GROUP if is_to_group else 0
    slot.packet.station = level.station
    _record(data, datagram, segment, slot)
    if not tunnels or datagram.fragment_offset or not may_be_tunnel(datagram, segment):
        return SOUND, nothing
    if in_full is None:
        return RARE, nothing
    layer, at = open_tunnel(data, datagram, segment)
    if layer < 0:
        return SOUND, nothing
    # The tags outside a tunnel belong to its path, not to what it carries.
    overlay = within(level.network, overlay_id(data, datagram, segment) << 12)
    return SOUND, _Level(layer, at, end, is_whole, overlay, level.station)


@pasted
def _record(data: Array, datagram: Datagram, segment: Segment, slot: _Slot) -> None:
    key, packet = slot.key, slot.packet
    if datagram.fragment_offset or datagram.has_more_fragments:
        note_fragment(
            data, datagram, packet.network, slot.counts.packets, slot.fragments[slot.counts.fragments]
        )
        slot.counts.fragments += 1

    # Both directions share one key, whose a is the smaller endpoint.
    sender, receiver = read_endpoints(data, datagram, segment.source_port, segment.destination_port)
    packet.side = is_from_b = _is_smaller(receiver, sender) & (not segment.is_one_way)
    set_endpoints(key, sender, receiver, is_from_b)
    key.protocol, key.version = datagram.protocol, datagram.version
    packet.length, packet.header = segment.length, segment.header
    packet.flags, packet.window = segment.flags, segment.window
    packet.signature = segment.signature ^ (datagram.id or _opening_digest(data, datagram))
    packet.marks |= HAS_ID if datagram.id else 0
    if len(slot.payloads):
        start = min(datagram.payload + segment.header, len(data))
        end = start if datagram.fragment_offset else min(start + segment.length, len(data))
        payload = slot.payloads[slot.counts.packets]
        payload.ip, payload.transport = (
            slot.offset + datagram.start,
            slot.offset + min(datagram.payload, len(data)),
        )
        payload.start, payload.end = slot.offset + start, slot.offset + end


@helper
def _opening_digest(data: Array, datagram: Datagram) -> int:
    """Stands in for a missing IP id. Where the network card fills in checksums, those are all alike too."""
    digest = 0
    for at in range(datagram.payload, min(datagram.payload + _OPENING_BYTES, datagram.end, len(data)) - 3, 4):
        digest = (digest + be32(data, at)) * STIR
    return digest >> 32 & 0xFFFF_FFFF


@pasted
def _is_smaller(one: Endpoint, other: Endpoint) -> bool:
    if one.high != other.high:
        return one.high < other.high
    return one.low < other.low if one.low != other.low else one.port < other.port
