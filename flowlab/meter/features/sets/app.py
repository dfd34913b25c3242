"""DNS, TLS and HTTP. Notes are taken while a packet's bytes are at hand, and kept until its flow ends."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from flowlab.base import arrow, arrow_views
from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.kernels.memory import Scratch, joined
from flowlab.kernels.wire import u8
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.decoder import Decoded
from flowlab.meter.decode.layers import TCP, UDP
from flowlab.meter.decode.records import Packets, wide
from flowlab.meter.features.logbook import Logbook, Notes, strings
from flowlab.meter.features.sets import dns, http, tls
from flowlab.meter.features.sets.hellos import ClientHellos
from flowlab.meter.features.sets.notes import (
    DNS_QUERY,
    DNS_RESPONSE,
    HTTP_REQUEST,
    HTTP_RESPONSE,
    NOTE,
    NOTHING,
    SERVER_HELLO,
    TEXT_PER_BYTE,
)

_notes, _text = Scratch(NOTE), Scratch(np.uint8)


class Applications:
    def __init__(self, storage: Storage, taps: int) -> None:
        self._logbook, self._hellos = Logbook(NOTE, storage, taps), ClientHellos(storage, taps)
        self.logbooks = [self._logbook, self._hellos.logbook]

    def inspect(self, chunk: Chunk, decoded: Decoded) -> Callable[[], None]:
        notes, text = _notes.take(len(decoded.payloads)), _text.take(TEXT_PER_BYTE * len(chunk.data))
        counts = np.zeros(256, np.uint8)
        count, size = _take_notes(chunk.data, decoded.payloads, decoded.packets, Notes(notes, text), counts)
        self._logbook.add(notes[:count], text[:size])
        return self._hellos.sifting(chunk, decoded)

    def measure(self, batch: FlowBatch) -> dict[str, pa.Array]:
        return _columns(*self._logbook.claim(batch), self._hellos.measure(batch))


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
        note.kind = _read(payload, key, note, page.text[size:], counts)
        if note.kind != NOTHING:
            note.position, note.start, note.size = packet.position, size, note.name_size + note.word_size
            count, size = count + 1, size + wide(note.size)
    return count, size


@inlined
def _read(payload: Array, key: Record, note: Record, text: Array, counts: Array) -> int:
    if key.protocol != TCP and key.protocol != UDP:
        return NOTHING
    kind = NOTHING
    if key.protocol == TCP and u8(payload, 0) == tls.HANDSHAKE:
        kind = tls.read_server_hello(payload, note)
    elif key.protocol == TCP and http.is_capital(u8(payload, 0)):
        kind = http.read(payload, note, text)
    if kind == NOTHING and (key.a_port in dns.PORTS or key.b_port in dns.PORTS):
        kind = dns.read(payload[2 if key.protocol == TCP else 0 :], note, text, counts)
    return kind


def _columns(rows: Array, found: Notes, hellos: pa.Table) -> dict[str, pa.Array]:
    notes = joined(found.notes, np.zeros(1, NOTE))  # NOTHING picks the blank note at the end

    def first(is_wanted: Array) -> Array:
        """Each flow's first such note."""
        picks, wanted = np.full(len(hellos), NOTHING), np.flatnonzero(is_wanted)
        flows, places = np.unique(rows[wanted], return_index=True)
        picks[flows] = wanted[places]
        return notes.take(picks)

    def names(chosen: Array) -> pa.Array:
        return strings(found.text, chosen["start"].astype(np.int64), chosen["name_size"])

    def numbers(values: Array) -> pa.Array:
        return arrow.from_numpy(values.astype(np.int64))

    kinds = found.notes["kind"]
    question = first(np.isin(kinds, (DNS_QUERY, DNS_RESPONSE)) & (found.notes["name_size"] > 0))
    request, chosen_version = first(kinds == HTTP_REQUEST), first(kinds == SERVER_HELLO)["number"]
    hello = {name: hellos[name].combine_chunks() for name in hellos.column_names}
    offered_version = arrow_views.values(hello["tls_version"])
    return {
        "dns_query": names(question),
        "dns_query_len": numbers(question["number"]),
        "dns_query_entropy": arrow.from_numpy(question["entropy"]),
        "dns_query_type": numbers(question["query_type"]),
        "dns_response_code": numbers(first(kinds == DNS_RESPONSE)["response_code"]),
        **hello,
        "tls_version": numbers(np.where(chosen_version > 0, chosen_version, offered_version)),
        "http_method": strings(found.text, request["start"] + request["name_size"], request["word_size"]),
        "http_host": names(request),
        "http_uri_len": numbers(request["number"]),
        "http_status": numbers(first(kinds == HTTP_RESPONSE)["number"]),
    }
