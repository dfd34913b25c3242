"""DNS, TLS and HTTP. Notes are taken while a packet's bytes are at hand, and kept until its flow ends."""

from functools import partial

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.kernels.memory import joined
from flowlab.kernels.wire import u8
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.decode.layers import TCP, UDP
from flowlab.meter.decode.records import wide
from flowlab.meter.features.logbook import ChunkView, FlowNotes, NoteKind, Notes
from flowlab.meter.features.results import Columns, strings
from flowlab.meter.features.sets import dns, hellos, http, tls
from flowlab.meter.features.sets.notes import (
    DNS_QUERY,
    DNS_RESPONSE,
    HELLO_PIECE,
    HTTP_REQUEST,
    HTTP_RESPONSE,
    NOTE,
    NOTHING,
    SERVER_HELLO,
    TEXT_PER_BYTE,
)


def messages() -> NoteKind:
    """The notes of one stream."""
    take = partial(_take_notes, hellos.no_senders(), np.zeros(256, np.uint8))
    return NoteKind(NOTE, take, TEXT_PER_BYTE, needs_payload=True, needs_order=True)


@kernel
def _take_notes(senders: hellos.Senders, counts: Array, chunk: ChunkView, out: Notes) -> tuple[int, int]:
    count = filled = 0
    for index in range(len(chunk.places)):
        place, note, text = chunk.places[index], out.notes[count], out.text[filled:]
        payload = chunk.data[place.start : place.end]
        note.number = note.name_size = note.word_size = note.entropy = 0
        note.kind = _read(payload, chunk.packets.keys[index], note, text, counts) if len(payload) else NOTHING
        note.size = wide(note.name_size) + note.word_size
        hellos.sift(chunk, index, senders, note, text)
        if note.kind != NOTHING:
            note.position, note.start = chunk.packets.records[index].position, filled
            count, filled = count + 1, filled + wide(note.size)
    return count, filled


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


def measure(batch: FlowBatch, found: FlowNotes) -> Columns:
    rows, kinds = found.rows, found.notes["kind"]
    notes = joined(found.notes, np.zeros(1, NOTE))  # NOTHING picks the blank note at the end

    def first(is_wanted: Array) -> Array:
        """Each flow's first such note."""
        picks, wanted = np.full(len(batch.flows), NOTHING), np.flatnonzero(is_wanted)
        firsts = wanted[np.diff(rows[wanted], prepend=-1) > 0]
        picks[rows[firsts]] = firsts
        return notes.take(picks)

    def names(chosen: Array, text: Array = found.text) -> pa.Array:
        return strings(text, chosen["start"], chosen["name_size"])

    def words(chosen: Array, text: Array = found.text) -> pa.Array:
        return strings(text, chosen["start"] + chosen["name_size"], chosen["word_size"])

    def numbers(values: Array) -> pa.Array:
        return arrow.from_numpy(values.astype(np.int64))

    question = first(((kinds == DNS_QUERY) | (kinds == DNS_RESPONSE)) & (found.notes["name_size"] > 0))
    request, chosen_version = first(kinds == HTTP_REQUEST), first(kinds == SERVER_HELLO)["number"]
    pieces = np.flatnonzero(kinds == HELLO_PIECE)
    hello, ja4 = hellos.read(len(batch.flows), FlowNotes(rows[pieces], notes.take(pieces), found.text))
    return {
        "dns_query": names(question),
        "dns_query_len": numbers(question["number"]),
        "dns_query_entropy": arrow.from_numpy(question["entropy"]),
        "dns_query_type": numbers(question["query_type"]),
        "dns_response_code": numbers(first(kinds == DNS_RESPONSE)["response_code"]),
        "tls_server_name": names(*hello),
        "tls_version": numbers(np.where(chosen_version > 0, chosen_version, hello.notes["number"])),
        "tls_alpn": words(*hello),
        "tls_ja4": ja4,
        "http_method": words(request),
        "http_host": names(request),
        "http_uri_len": numbers(request["number"]),
        "http_status": numbers(first(kinds == HTTP_RESPONSE)["number"]),
    }
