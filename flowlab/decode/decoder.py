"""Decodes a chunk of frames. It keeps no state, so chunks are decoded side by side."""

from typing import NamedTuple

import numpy as np

from flowlab.base.compiled import Array, Record, helper, inlined, kernel
from flowlab.base.memory import Recycler, Scratch, joined
from flowlab.base.prefetch import prefetch
from flowlab.base.wire import be32
from flowlab.capture.reader import Chunk
from flowlab.decode.fragments import FRAGMENT, note_fragment
from flowlab.decode.ip import Datagram, read_addresses, read_datagram
from flowlab.decode.layers import ETHERNET, NESTED_TOO_DEEP, SKIP_REASONS, SOUND, UNKNOWN_LINK_TYPE
from flowlab.decode.links import LINK_ETHERNET, open_link
from flowlab.decode.records import KEY, PACKET, Packets, swap_endpoints_if
from flowlab.decode.tags import find_ip
from flowlab.decode.transport import Segment, read_segment
from flowlab.decode.tunnels import open_tunnel

MAX_TUNNEL_DEPTH = 8
_OPENING_BYTES = 64
_PREFETCH_DISTANCE, _USUAL_HEADERS = 8, 52

_COUNTS = np.dtype([("packets", "i8"), ("fragments", "i8"), ("unknown_link", "i8")])
_keys, _records = Recycler(KEY), Recycler(PACKET)
_fragments = Scratch(FRAGMENT)
_payloads = Scratch(np.int32)


class Decoded(NamedTuple):
    packets: Packets  # later fragments still lack their conversation
    fragments: Array
    skipped: Array  # a count for each of SKIP_REASONS
    unknown_link: int | None
    payloads: (
        Array  # where each packet's captured payload starts and ends in the chunk; as short-lived as that
    )


def decode(chunk: Chunk, *, tunnels: bool) -> Decoded:
    size = len(chunk.frames)
    keys, records = _keys.take(size), _records.take(size)
    fragments = _fragments.take(size * (MAX_TUNNEL_DEPTH + 1))
    payloads = _payloads.take(2 * size).reshape(size, 2)
    skipped, counts = np.zeros(len(SKIP_REASONS), np.int64), np.zeros(1, _COUNTS)
    _decode(
        chunk.data,
        chunk.frames,
        chunk.first_frame,
        tunnels,
        keys,
        records,
        payloads,
        fragments,
        skipped,
        counts,
    )
    packet_count, fragment_count, unknown_link = counts.item()
    return Decoded(
        Packets(keys[:packet_count], records[:packet_count]),
        joined(fragments[:fragment_count]),
        skipped,
        unknown_link if skipped[~UNKNOWN_LINK_TYPE] else None,
        payloads[:packet_count],
    )


class _Slot(NamedTuple):
    """Where one frame's results go."""

    key: Record
    packet: Record
    payload: Array
    fragments: Array
    counts: Record


@kernel
def _decode(
    data: Array,
    frames: Array,
    first_position: int,
    tunnels: bool,
    keys: Array,
    records: Array,
    payloads: Array,
    fragments: Array,
    skipped: Array,
    all_counts: Array,
) -> None:
    counts = all_counts[0]
    for number, frame in enumerate(frames):
        if number + _PREFETCH_DISTANCE < len(frames):
            prefetch(data, frames[number + _PREFETCH_DISTANCE].offset + _USUAL_HEADERS)
        index, fragments_before = np.uint64(counts.packets), counts.fragments
        slot = _Slot(keys[index], records[index], payloads[index], fragments, counts)
        outcome = _decode_frame(data[frame.offset : frame.offset + frame.captured], frame, tunnels, slot)
        if outcome == SOUND:
            slot.packet.time, slot.packet.position = frame.time, first_position + number
            slot.payload[0] += frame.offset
            slot.payload[1] += frame.offset
            counts.packets += 1
        else:
            skipped[~outcome] += 1
            counts.fragments = fragments_before
            if outcome == UNKNOWN_LINK_TYPE:
                counts.unknown_link = frame.link


@inlined
def _decode_frame(data: Array, frame: Record, tunnels: bool, slot: _Slot) -> int:
    """Record the innermost IP packet that can be read. Returns SOUND, or why there is none."""
    layer, at = (
        (ETHERNET, 0) if frame.link == LINK_ETHERNET else open_link(data, frame.link, frame.big_endian)
    )
    end, is_whole = frame.wire + 0, True
    for depth in range(MAX_TUNNEL_DEPTH + 1):
        layer, at = find_ip(data, layer, at)
        if layer < 0:
            return SOUND if depth else layer
        datagram = read_datagram(data, layer, at, end)
        if datagram.problem:
            return SOUND if depth else datagram.problem
        end = datagram.end if is_whole else min(end, datagram.end)
        is_whole = is_whole and not datagram.has_more_fragments
        segment = read_segment(data, datagram, max(end - datagram.payload, 0), is_whole)
        if segment.problem:
            return SOUND if depth else segment.problem
        _record(data, datagram, segment, slot)
        if not tunnels or datagram.fragment_offset:
            return SOUND
        layer, at = open_tunnel(data, datagram, segment)
        if layer < 0:
            return SOUND
        data = data[:end]
    return NESTED_TOO_DEEP


@inlined
def _record(data: Array, datagram: Datagram, segment: Segment, slot: _Slot) -> None:
    key, packet = slot.key, slot.packet
    read_addresses(data, datagram, key)
    key.protocol, key.a_port, key.b_port = datagram.protocol, segment.source_port, segment.destination_port
    if datagram.fragment_offset or datagram.has_more_fragments:
        note_fragment(data, datagram, key, slot.counts.packets, slot.fragments[slot.counts.fragments])
        slot.counts.fragments += 1

    # Both directions share one key, whose a is the smaller endpoint.
    is_from_b = _b_is_smaller(key) & (not segment.is_one_way)
    swap_endpoints_if(is_from_b, key)
    packet.side = is_from_b
    packet.length, packet.header = segment.length, segment.header
    packet.flags, packet.window = segment.flags, segment.window
    packet.signature = segment.signature ^ (datagram.id or _opening_digest(data, datagram))
    packet.is_duplicate = False
    start = min(datagram.payload + segment.header, len(data))
    slot.payload[0] = start
    slot.payload[1] = start if datagram.fragment_offset else min(start + segment.length, len(data))


@helper
def _opening_digest(data: Array, datagram: Datagram) -> int:
    """Stands in for a missing IP id. Where the network card fills in checksums, those are all alike too."""
    digest = 0
    for at in range(datagram.payload, min(datagram.payload + _OPENING_BYTES, datagram.end, len(data)) - 3, 4):
        digest = (digest + be32(data, at)) * 0x2545F4914F6CDD1D
    return digest >> 32 & 0xFFFF_FFFF


@inlined
def _b_is_smaller(key: Record) -> bool:
    if key.a_high != key.b_high:
        return bool(key.b_high < key.a_high)
    return bool(key.b_low < key.a_low if key.a_low != key.b_low else key.b_port < key.a_port)
