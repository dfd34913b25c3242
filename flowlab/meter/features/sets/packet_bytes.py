"""The headers and payloads of each flow's first packets.

Header fields from which a model would learn the host or the moment, and not the traffic, are zeroed.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array, helper, inlined, kernel
from flowlab.kernels.memory import Scratch
from flowlab.kernels.wire import u8
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.decoder import Decoded
from flowlab.meter.decode.layers import ICMP, ICMPV6, SCTP, TCP, UDP
from flowlab.meter.decode.records import wide
from flowlab.meter.features.logbook import NOTE_FIELDS, Logbook, Notes, copy_bytes, frame_of
from flowlab.meter.features.sets.sequence import lists
from flowlab.meter.features.spellings import MASKED_FIELDS, ByteOptions

# The text is `header` bytes of headers, of which the transport's begins at `transport`, and then the payload.
_NOTE = np.dtype([*NOTE_FIELDS, ("header", "u2"), ("transport", "u2")], align=True)
_notes, _text = Scratch(_NOTE), Scratch(np.uint8)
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


class _Strings(NamedTuple):
    offsets: Array
    data: Array


class PacketBytes:
    def __init__(self, options: ByteOptions, storage: Storage, taps: int) -> None:
        self._options, self._masks = options, masks_for(options.kept)
        self.logbook = Logbook(_NOTE, storage, taps)
        self.logbooks = [self.logbook]

    def inspect(self, chunk: Chunk, decoded: Decoded) -> None:
        notes, text = _notes.take(len(decoded.payloads)), _text.take(len(chunk.data))
        sizes = self._options.header, self._options.payload
        size = _take_notes(
            chunk.data, chunk.frames, decoded.payloads, decoded.packets.records, sizes, Notes(notes, text)
        )
        self.logbook.add(notes, text[:size])

    def measure(self, batch: FlowBatch) -> dict[str, pa.Array]:
        rows, found = self.logbook.claim(batch, self._options.packets)
        headers = _room_for(found.notes["header"])
        payloads = _room_for(found.notes["size"] - found.notes["header"])
        _part_and_mask(found, batch.flows["protocol"][rows], self._masks, headers, payloads)
        offsets = np.searchsorted(rows, np.arange(len(batch.flows) + 1)).astype(np.int32)
        return {
            "pkt_headers": lists(offsets, _binary(headers)),
            "pkt_payloads": lists(offsets, _binary(payloads)),
        }


def _room_for(sizes: Array) -> _Strings:
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    return _Strings(offsets, np.empty(offsets[-1], np.uint8))


def _binary(strings: _Strings) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(), len(strings.offsets) - 1, [None, *map(pa.py_buffer, strings)])


@kernel
def _take_notes(
    data: Array, frames: Array, places: Array, packets: Array, sizes: tuple[int, int], out: Notes
) -> int:
    filled = frame = 0
    for index in range(len(places)):
        place, note = places[index], out.notes[index]
        frame = frame_of(place, frames, frame)
        # Not `place.end`, which leaves out the payload of a later fragment.
        end = min(
            wide(place.start) + packets[index].length,
            wide(frames[frame].offset) + frames[frame].captured,
        )
        header, payload = data[place.ip : place.start][: sizes[0]], data[place.start : end][: sizes[1]]
        copy_bytes(header, out.text[filled:])
        copy_bytes(payload, out.text[filled + len(header) :])
        note.position, note.start, note.size = packets[index].position, filled, len(header) + len(payload)
        note.header, note.transport = len(header), min(wide(place.transport) - place.ip, len(header))
        filled += len(header) + len(payload)
    return filled


@kernel
def _part_and_mask(
    found: Notes, protocols: Array, masks: Masks, headers: _Strings, payloads: _Strings
) -> None:
    for index in range(len(found.notes)):
        note = found.notes[index]
        text = found.text[note.start : note.start + note.size]
        header = headers.data[headers.offsets[index] : headers.offsets[index + 1]]
        copy_bytes(text[: note.header], header)
        copy_bytes(text[note.header :], payloads.data[payloads.offsets[index] :])
        mask(header, wide(note.transport), wide(protocols[index]), masks)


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
