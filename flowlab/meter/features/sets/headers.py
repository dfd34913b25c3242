"""The header fields that a packet's record lacks, for the sets that need them of every packet."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.kernels.memory import Scratch
from flowlab.kernels.wire import be16, be32, u8
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.decoder import Decoded
from flowlab.meter.decode.layers import TCP, UDP
from flowlab.meter.decode.records import Packets, wide
from flowlab.meter.features.logbook import Logbook
from flowlab.meter.features.sets import dns
from flowlab.schema.columns import FEATURE_SETS

HEADER = np.dtype(
    [
        ("position", "i8"),
        ("ip_length", "u4"),
        ("sequence", "u4"),
        ("acknowledgement", "u4"),
        ("dns_ttl", "u4"),  # of a response's first record
        ("dns_id", "u2"),
        ("dns_type", "u2"),
        ("dns_kind", "u1"),
        ("ttl", "u1"),
        ("is_cut", "?"),  # the capture lacks some of its payload
    ],
    align=True,
)
NO_DNS, DNS_QUERY, DNS_RESPONSE = range(3)

# Takes a batch, and a header at the place of each of its flows' packets.
HeaderMeasure = Callable[[FlowBatch, Array], dict[str, pa.Array]]

_IPV6_HEADER = 40
_notes = Scratch(HEADER)


class PacketHeaders:
    def __init__(self, measures: Sequence[HeaderMeasure], storage: Storage, taps: int) -> None:
        self._measures = measures
        self.logbook = Logbook(HEADER, storage, taps)
        self.logbooks = [self.logbook]

    def inspect(self, chunk: Chunk, decoded: Decoded) -> None:
        notes = _notes.take(len(decoded.payloads))
        notes.view(np.uint8).fill(0)
        _take_notes(chunk.data, decoded.payloads, decoded.packets, notes)
        self.logbook.add(notes)

    def measure(self, batch: FlowBatch) -> dict[str, pa.Array]:
        headers = self.logbook.claim_beside_packets(batch)
        return {
            name: column for measure in self._measures for name, column in measure(batch, headers).items()
        }


def row_type(feature_set: str) -> np.dtype:
    """A field for each number in a set."""
    return np.dtype([(each.name, each.type) for each in FEATURE_SETS[feature_set] if each.type != "string"])


def columns_of(rows: Array) -> dict[str, pa.Array]:
    return {name: arrow.from_numpy(rows[name]) for name in rows.dtype.names or ()}


@inlined
def packets_of(flow: Record, batch: FlowBatch, headers: Array) -> tuple[Array, Array]:
    """With their headers."""
    start, stop = flow.first_packet, flow.first_packet + flow.packets
    return batch.packets[start:stop], headers[start:stop]


@inlined
def ahead_of(sequence: int, other: int) -> int:
    """By how much one TCP sequence number is the later. They wrap around at 32 bits."""
    return (wide(sequence) - wide(other) + 2**31 & 2**32 - 1) - 2**31


@kernel
def _take_notes(data: Array, places: Array, packets: Packets, notes: Array) -> None:
    for index in range(len(places)):
        place, key, packet, note = places[index], packets.keys[index], packets.records[index], notes[index]
        ip, transport = data[place.ip : place.transport], data[place.transport : place.start]
        is_ipv4 = u8(ip, 0) >> 4 == 4
        note.position, note.ttl = packet.position, u8(ip, 8 if is_ipv4 else 7)
        note.is_cut = wide(place.end) - wide(place.start) < packet.length
        stated = be16(ip, 2 if is_ipv4 else 4)
        if stated == 0 and (is_ipv4 or packet.header):  # left to the network card, or a jumbogram
            note.ip_length = len(ip) + wide(packet.header) + wide(packet.length)
        else:
            note.ip_length = stated if is_ipv4 else _IPV6_HEADER + stated
        if key.protocol == TCP and len(transport) >= 12:
            note.sequence, note.acknowledgement = be32(transport, 4), be32(transport, 8)
        elif key.protocol == UDP and (key.a_port in dns.UNICAST_PORTS or key.b_port in dns.UNICAST_PORTS):
            _note_dns(data[place.start : place.end], note)


@inlined
def _note_dns(message: Array, note: Record) -> None:
    if len(message) >= dns.HEADER:
        note.dns_kind = DNS_RESPONSE if dns.is_response(message) else DNS_QUERY
        note.dns_id, note.dns_type, note.dns_ttl = (
            be16(message, 0),
            dns.query_type(message),
            dns.first_ttl(message),
        )
