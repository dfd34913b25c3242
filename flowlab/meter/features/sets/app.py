"""DNS, TLS and HTTP. Notes are taken while a packet's bytes are at hand, and kept until its flow ends."""

import threading
from collections import deque
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.kernels import arrow
from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.kernels.memory import Scratch, joined
from flowlab.kernels.wire import u8
from flowlab.meter.assemble.copies import NEAR as DUPLICATE_WINDOW
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.decoder import Decoded
from flowlab.meter.decode.layers import TCP, UDP
from flowlab.meter.decode.records import PSH, Packets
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

# A packet that looks like a duplicate may yet be kept, as when a file repeats itself. Its note waits a while.
DUPLICATES_REMEMBERED = 2**16

_STIR = 0x2545F4914F6CDD1D
_notes, _text = Scratch(NOTE), Scratch(np.uint8)


class _Page(NamedTuple):
    notes: Array
    text: Array  # each note's name and word, in the notes' order


_BLANK = _Page(np.empty(0, NOTE), np.empty(0, np.uint8))


class Logbook:
    """The notes on one stream's open flows. Any thread may call either method."""

    def __init__(self, *, drops_duplicates: bool) -> None:
        self._drops_duplicates = drops_duplicates
        self._pages = deque([_BLANK])
        self._claiming = threading.Lock()

    def inspect(self, chunk: Chunk, decoded: Decoded) -> None:
        notes, text = _notes.take(len(decoded.payloads)), _text.take(TEXT_PER_BYTE * len(chunk.data))
        counts = np.zeros(256, np.uint8)
        count, size = _take_notes(chunk.data, decoded.payloads, decoded.packets, _Page(notes, text), counts)
        if count:
            self._pages.append(_Page(joined(notes[:count]), text[:size].copy()))

    def measure(self, batch: FlowBatch) -> dict[str, pa.Array]:
        with self._claiming:
            pages = [self._pages.popleft() for _ in range(len(self._pages))]
            page = _Page(
                joined(*(page.notes for page in pages)), np.concatenate([page.text for page in pages])
            )
            firsts, is_claimed = _claim(page.notes, batch)
            is_over = (
                is_claimed | _duplicates(page.notes, is_claimed) if self._drops_duplicates else is_claimed
            )
            sizes = page.notes["name_size"] + page.notes["word_size"]
            self._pages.appendleft(
                _Page(page.notes.take(np.flatnonzero(~is_over)), page.text[np.repeat(~is_over, sizes)])
            )
        return _columns(page, firsts)


@kernel
def _take_notes(
    data: Array, payloads: Array, packets: Packets, page: _Page, counts: Array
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
            note.position, note.time, note.is_duplicate = packet.position, packet.time, False
            endpoints = (key.a_low * _STIR + key.b_low) * _STIR + (key.a_port << 16) + key.b_port
            note.likeness = endpoints * _STIR + packet.signature
            count, size = count + 1, size + note.name_size + note.word_size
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


def _claim(notes: Array, batch: FlowBatch) -> tuple[Array, Array]:
    """Each flow's first note of each kind, or NOTHING; and which notes belong to these flows."""
    firsts = np.full((len(KINDS), len(batch.flows)), NOTHING, np.int32)
    is_claimed = np.zeros(len(notes), np.bool_)
    newest = np.full(4 << len(notes).bit_length(), NOTHING, np.int32)
    _find_notes(notes, batch, newest, np.empty(len(notes), np.int32), firsts, is_claimed)
    return firsts, is_claimed


@kernel
def _find_notes(
    notes: Array, batch: FlowBatch, newest: Array, older: Array, firsts: Array, is_claimed: Array
) -> None:
    """Notes are chained by the low bits of their position, so that neighbours share cache lines."""
    mask = len(newest) - 1
    for number in range(len(notes)):
        bucket = notes[number].position & mask
        older[number], newest[bucket] = newest[bucket], number
    for row in range(len(batch.flows)):
        flow = batch.flows[row]
        for packet in batch.packets[flow.first_packet : flow.first_packet + flow.packets]:
            number = newest[packet.position & mask] if packet.length else NOTHING
            while number != NOTHING and notes[number].position != packet.position:
                number = older[number]
            if number != NOTHING:
                is_claimed[number] = True
                if firsts[notes[number].kind, row] == NOTHING:
                    firsts[notes[number].kind, row] = number


def _duplicates(notes: Array, is_claimed: Array) -> Array:
    """No flow claims the note of a dropped duplicate. It goes some time after its original's."""
    order = np.lexsort((notes["time"], notes["likeness"]))
    likeness, times = notes["likeness"][order], notes["time"][order]
    is_new = np.ones(len(notes), np.bool_)
    is_new[1:] = (likeness[1:] != likeness[:-1]) | (np.diff(times) > DUPLICATE_WINDOW)
    runs = np.cumsum(is_new)
    notes["is_duplicate"][order] |= np.bincount(runs, is_claimed[order])[runs] > 0
    waiting = notes["is_duplicate"] & ~is_claimed
    is_over: Array = waiting & (np.cumsum(waiting) <= waiting.sum() - DUPLICATES_REMEMBERED)
    return is_over


def _columns(page: _Page, firsts: Array) -> dict[str, pa.Array]:
    notes = joined(page.notes, np.zeros(1, NOTE))  # NOTHING picks the blank note at the end
    sizes = np.column_stack([notes["name_size"], notes["word_size"]])
    starts = np.cumsum(sizes).reshape(sizes.shape) - sizes

    def text(kind: int, which: int) -> pa.Array:
        return _strings(page.text, starts[firsts[kind], which], sizes[firsts[kind], which])

    def number(kind: int) -> Array:
        return np.asarray(notes["number"][firsts[kind]], np.int64)

    def from_hello(which: int) -> pa.Array:
        hello = firsts[CLIENT_HELLO]
        picks = np.where((hello == NOTHING) | (sizes[hello, which] > 0), hello, firsts[HELLO_REST])
        return _strings(page.text, starts[picks, which], sizes[picks, which])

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


def _strings(text: Array, starts: Array, sizes: Array) -> pa.Array:
    """Null where empty."""
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    letters = text[np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])]
    buffers = (np.packbits(sizes > 0, bitorder="little"), offsets, letters)
    return pa.Array.from_buffers(pa.string(), len(sizes), [pa.py_buffer(buffer) for buffer in buffers])
