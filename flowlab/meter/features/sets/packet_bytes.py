"""The headers and payloads of each flow's first packets.

Header fields from which a model would learn the host or the moment, and not the traffic, are zeroed.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, helper, inlined, kernel
from flowlab.kernels.wire import u8
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.decode.layers import ICMP, ICMPV6, SCTP, TCP, UDP
from flowlab.meter.decode.records import wide
from flowlab.meter.features.logbook import NOTE_FIELDS, ChunkView, FlowNotes, NoteKind, Notes, frame_of
from flowlab.meter.features.results import Columns, binaries, copy_bytes, lists
from flowlab.meter.features.spellings import MASKED_FIELDS, ByteOptions

# The text is `header` bytes of headers, of which the transport's begins at `transport`, and then the payload.
_NOTE = np.dtype([*NOTE_FIELDS, ("header", "u2"), ("transport", "u2")], align=True)
_ROUTING, _FRAGMENT, _AUTHENTICATION = 43, 44, 51
_END_OF_OPTIONS, _NO_OPERATION, _SACK, _TIMESTAMPS = 0, 1, 5, 8


class Masks(NamedTuple):
    """Whether each of MASKED_FIELDS is zeroed."""

    addresses: bool
    ports: bool
    ip_id: bool
    ttl: bool
    checksums: bool
    sequence_numbers: bool
    timestamps: bool


def masks_for(kept: Collection[str]) -> Masks:
    return Masks(*(field not in kept for field in MASKED_FIELDS))


def code_for(options: ByteOptions) -> tuple[Callable[[FlowBatch, FlowNotes], Columns], NoteKind]:
    take = partial(_take_notes, options.header, options.payload)
    kind = NoteKind(_NOTE, take, text_per_byte=1, first_packets=options.packets)
    return partial(_measure, masks_for(options.kept)), kind


def _measure(masks: Masks, batch: FlowBatch, found: FlowNotes) -> Columns:
    _mask_all(found, batch.flows["protocol"][found.rows], masks)
    starts, headers, sizes = (found.notes[name] for name in ("start", "header", "size"))
    offsets = np.searchsorted(found.rows, np.arange(len(batch.flows) + 1)).astype(np.int32)
    return {
        "pkt_headers": lists(offsets, binaries(found.text, starts, headers)),
        "pkt_payloads": lists(offsets, binaries(found.text, starts + headers, sizes - headers)),
    }


@kernel
def _take_notes(most_header: int, most_payload: int, chunk: ChunkView, out: Notes) -> tuple[int, int]:
    filled = number = 0
    for index in range(len(chunk.places)):
        place, packet, note = chunk.places[index], chunk.packets.records[index], out.notes[index]
        number = frame_of(place, chunk.frames, number)
        # Not `place.end`, which leaves out the payload of a later fragment.
        rest = chunk.data[place.start : wide(chunk.frames[number].offset) + chunk.frames[number].captured]
        header = chunk.data[place.ip : place.start][:most_header]
        payload = rest[: packet.length][:most_payload]
        copy_bytes(header, out.text[filled:])
        copy_bytes(payload, out.text[filled + len(header) :])
        note.position, note.start, note.size = packet.position, filled, len(header) + len(payload)
        note.header, note.transport = len(header), min(wide(place.transport) - place.ip, len(header))
        filled += len(header) + len(payload)
    return len(chunk.places), filled


@kernel
def _mask_all(found: FlowNotes, protocols: Array, masks: Masks) -> None:
    for index in range(len(found.notes)):
        note = found.notes[index]
        headers = found.text[note.start : note.start + note.header]
        mask(headers, wide(note.transport), wide(protocols[index]), masks)


@helper
def mask(headers: Array, transport: int, protocol: int, masks: Masks) -> None:
    """`headers` begin with IP's, and may be cut off anywhere."""
    if len(headers) and u8(headers, 0) >> 4 == 4:
        _zero(headers, 4, 6, masks.ip_id)
        _zero(headers, 8, 9, masks.ttl)
        _zero(headers, 10, 12, masks.checksums)
        _zero(headers, 12, 20, masks.addresses)
    else:
        _ipv6(headers[:transport], masks)
    segment = headers[transport:]
    _zero(segment, 0, 4, masks.ports and protocol in (TCP, UDP, SCTP))
    if protocol == TCP:
        _zero(segment, 4, 12, masks.sequence_numbers)
        _zero(segment, 16, 18, masks.checksums)
        _tcp_options(segment[20:], masks)
    _zero(segment, 6, 8, masks.checksums and protocol == UDP)
    _zero(segment, 8, 12, masks.checksums and protocol == SCTP)
    _zero(segment, 2, 4, masks.checksums and protocol in (ICMP, ICMPV6))


@helper
def _ipv6(header: Array, masks: Masks) -> None:
    _zero(header, 7, 8, masks.ttl)
    _zero(header, 8, 40, masks.addresses)
    at, kind_at = 40, 6
    while at + 2 <= len(header):
        kind, length = u8(header, kind_at), u8(header, at + 1)
        size = 8 if kind == _FRAGMENT else (length + 2) * 4 if kind == _AUTHENTICATION else (length + 1) * 8
        _zero(header, at + 4, at + 8, masks.ip_id and kind == _FRAGMENT)
        _zero(header, at + 8, at + size, masks.addresses and kind == _ROUTING)
        at, kind_at = at + size, at


@helper
def _tcp_options(options: Array, masks: Masks) -> None:
    at = 0
    while at + 1 < len(options) and u8(options, at) != _END_OF_OPTIONS:
        kind = u8(options, at)
        size = 1 if kind == _NO_OPERATION else max(u8(options, at + 1), 2)
        _zero(options, at + 2, at + size, masks.timestamps and kind == _TIMESTAMPS)
        _zero(options, at + 2, at + size, masks.sequence_numbers and kind == _SACK)
        at += size


@inlined
def _zero(data: Array, start: int, stop: int, is_masked: bool) -> None:
    if is_masked:
        for at in range(start, min(stop, len(data))):
            data[at] = 0
