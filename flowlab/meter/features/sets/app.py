"""DNS, TLS and HTTP. Notes are taken while a packet's bytes are at hand, and kept until its flow ends."""

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.kernels.memory import Scratch, joined
from flowlab.kernels.wire import u8
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.decoder import Decoded
from flowlab.meter.decode.layers import TCP, UDP
from flowlab.meter.decode.records import PSH, Packets, wide
from flowlab.meter.features.logbook import Logbook, Notes, strings
from flowlab.meter.features.sets import dns, http, tls
from flowlab.meter.features.sets.notes import (
    CLIENT_HELLO,
    DNS_QUESTION,
    HELLO_REST,
    HTTP_REQUEST,
    HTTP_RESPONSE,
    KINDS,
    NOTE,
    NOTHING,
    SERVER_HELLO,
    TEXT_PER_BYTE,
)

_notes, _text = Scratch(NOTE), Scratch(np.uint8)


class Applications:
    def __init__(self, storage: Storage, taps: int) -> None:
        self.logbook = Logbook(NOTE, storage, taps)

    def inspect(self, chunk: Chunk, decoded: Decoded) -> None:
        notes, text = _notes.take(len(decoded.payloads)), _text.take(TEXT_PER_BYTE * len(chunk.data))
        counts = np.zeros(256, np.uint8)
        count, size = _take_notes(chunk.data, decoded.payloads, decoded.packets, Notes(notes, text), counts)
        self.logbook.add(notes[:count], text[:size])

    def measure(self, batch: FlowBatch) -> dict[str, pa.Array]:
        rows, found = self.logbook.claim(batch)
        firsts = np.full((len(KINDS), len(batch.flows)), NOTHING, np.int64)
        cells, numbers = np.unique(
            found.notes["kind"].astype(np.int64) * len(batch.flows) + rows, return_index=True
        )
        firsts.flat[cells] = numbers  # each flow's first note of each kind
        return _columns(found, firsts)


@kernel
def _take_notes(
    data: Array, payloads: Array, packets: Packets, page: Notes, counts: Array
) -> tuple[int, int]:
    count = size = 0
    for index in range(len(payloads)):
        if payloads[index].start >= payloads[index].end:
            continue
        key, packet, note = packets.keys[index], packets.records[index], page.notes[count]
        note.number = note.name_size = note.word_size = note.entropy = 0
        payload = data[payloads[index].start : payloads[index].end]
        note.kind = _read(payload, key, packet, note, page.text[size:], counts)
        if note.kind != NOTHING:
            note.position, note.start, note.size = packet.position, size, note.name_size + note.word_size
            count, size = count + 1, size + wide(note.size)
    return count, size


@inlined
def _read(payload: Array, key: Record, packet: Record, note: Record, text: Array, counts: Array) -> int:
    if key.protocol != TCP and key.protocol != UDP:
        return NOTHING
    kind = NOTHING
    if key.protocol == TCP and u8(payload, 0) == tls.HANDSHAKE:
        kind = tls.read(payload, note, text)
    elif key.protocol == TCP and http.is_capital(u8(payload, 0)):
        kind = http.read(payload, note, text)
    if kind == NOTHING and (key.a_port in dns.PORTS or key.b_port in dns.PORTS):
        kind = dns.read(payload[2 if key.protocol == TCP else 0 :], note, text, counts)
    if kind == NOTHING and packet.flags & PSH and packet.length <= tls.LONGEST_REST:
        receiver = key.a_port if packet.side else key.b_port
        kind = tls.read_rest(payload, note, text) if receiver in tls.PORTS else NOTHING
    return kind


def _columns(page: Notes, firsts: Array) -> dict[str, pa.Array]:
    notes = joined(page.notes, np.zeros(1, NOTE))  # NOTHING picks the blank note at the end
    sizes = np.column_stack([notes["name_size"], notes["word_size"]])
    starts = np.column_stack([notes["start"], notes["start"] + notes["name_size"]]).astype(np.int64)

    def text(kind: int, which: int) -> pa.Array:
        return strings(page.text, starts[firsts[kind], which], sizes[firsts[kind], which])

    def number(kind: int) -> Array:
        return np.asarray(notes["number"][firsts[kind]], np.int64)

    def from_hello(which: int) -> pa.Array:
        hello = firsts[CLIENT_HELLO]
        picks = np.where((hello == NOTHING) | (sizes[hello, which] > 0), hello, firsts[HELLO_REST])
        return strings(page.text, starts[picks, which], sizes[picks, which])

    version = np.where(firsts[SERVER_HELLO] != NOTHING, number(SERVER_HELLO), number(CLIENT_HELLO))
    return {
        "dns_query": text(DNS_QUESTION, 0),
        "dns_query_len": arrow.from_numpy(number(DNS_QUESTION)),
        "dns_query_entropy": arrow.from_numpy(notes["entropy"][firsts[DNS_QUESTION]]),
        "tls_server_name": from_hello(0),
        "tls_version": arrow.from_numpy(version),
        "tls_alpn": from_hello(1),
        "http_method": text(HTTP_REQUEST, 1),
        "http_host": text(HTTP_REQUEST, 0),
        "http_uri_len": arrow.from_numpy(number(HTTP_REQUEST)),
        "http_status": arrow.from_numpy(number(HTTP_RESPONSE)),
    }
