"""Each flow's ClientHello, joined from TCP segments or from QUIC's Initial packets.

A later segment does not show what it belongs to. So packets are sifted in order, beside a table of what
each sender has sent, and those that may be a part of a hello are kept until their flow is measured.
"""

from collections.abc import Callable
from functools import partial
from hashlib import shake_128
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel
from flowlab.kernels.memory import Scratch
from flowlab.kernels.wire import be16, be32
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.decode.decoder import Decoded
from flowlab.meter.decode.layers import TCP, UDP
from flowlab.meter.decode.records import SYN, Packets, key_hash, wide
from flowlab.meter.features.logbook import NOTE_FIELDS, Logbook, Notes, copy_bytes, strings
from flowlab.meter.features.sets import quic, tls
from flowlab.meter.features.sets.headers import ahead_of
from flowlab.meter.features.sets.notes import NOTE, TEXT_PER_BYTE
from flowlab.schema.settings import SECOND

LONGEST_HELLO = 2**14 + tls.RECORD_HEADER
ALLOWANCE = 2**16  # the bytes kept of one sender, until its next SYN or a long silence
_SILENCE = 10 * SECOND
_FLOWS_AT_ONCE = 2**12

PIECE = np.dtype(
    [
        *NOTE_FIELDS,
        ("sequence", "u4"),  # for QUIC, once it is opened, how often the keys have changed
        ("number_at", "u2"),  # where a QUIC packet's number is; 0 for TCP
        ("side", "u1"),
    ],
    align=True,
)
_NOTE_SIZE = PIECE.itemsize
_SENDER = np.dtype(
    [
        ("name", "i8"),
        ("time", "i8"),  # of its latest packet
        ("expected", "u4"),  # the sequence number up to which nothing is missing
        ("hello", "u4"),  # that at which its latest hello starts
        ("hello_size", "i4"),
        ("allowance", "i4"),
    ]
)
_WAYS = 4
_pieces, _text = Scratch(PIECE), Scratch(np.uint8)


class _Stream(NamedTuple):
    """Room for the start of what a client sent."""

    data: Array
    is_there: Array


class Senders(NamedTuple):
    """A hash table of fixed size. Its secret is fixed too, as rows may depend on who shares a bucket."""

    buckets: Array
    secret: Array


def no_senders(buckets: int = 2**15) -> Senders:
    return Senders(np.zeros((buckets, _WAYS), _SENDER), np.frombuffer(shake_128().digest(80), np.int64))


class ClientHellos:
    def __init__(self, storage: Storage, taps: int) -> None:
        self.logbook = Logbook(PIECE, storage, taps)
        self._senders = no_senders()

    def sifting(self, chunk: Chunk, decoded: Decoded) -> Callable[[], None]:
        """To be called in the order of the chunks, when their memory may already hold others."""
        return partial(self._sift, chunk.data.copy(), decoded.payloads.copy(), decoded.packets)

    def _sift(self, data: Array, places: Array, packets: Packets) -> None:
        out = Notes(_pieces.take(len(places)), _text.take(len(data)))
        count, size = _sift(data, places, packets, self._senders, out)
        self.logbook.add(out.notes[:count], out.text[:size])

    def measure(self, batch: FlowBatch) -> pa.Table:
        """The name, version, protocols and fingerprint in each flow's first hello."""
        groups = np.split(batch.flows, range(_FLOWS_AT_ONCE, len(batch.flows), _FLOWS_AT_ONCE))
        return pa.concat_tables(
            read_hellos(len(flows), *self.logbook.claim(batch._replace(flows=flows))) for flows in groups
        )


def read_hellos(flows: int, rows: Array, pieces: Notes) -> pa.Table:
    _open_initials(rows, pieces)
    out = Notes(np.zeros(flows, NOTE), np.empty(TEXT_PER_BYTE * len(pieces.text), np.uint8))
    traits, trait_counts = np.empty(len(pieces.text), np.uint16), np.zeros(flows, np.int32)
    stream = _Stream(np.empty(LONGEST_HELLO, np.uint8), np.zeros(LONGEST_HELLO + 1, np.bool_))
    _read(pieces, np.searchsorted(rows, np.arange(flows + 1)), stream, out, traits, trait_counts)
    found, ends = np.flatnonzero(trait_counts), np.cumsum(trait_counts)
    places = zip((ends - trait_counts)[found].tolist(), ends[found].tolist(), strict=True)
    names: dict[str, int] = {}
    codes = np.full(flows, -1)
    codes[found] = [
        names.setdefault(tls.ja4(traits[start:end].tobytes()), len(names)) for start, end in places
    ]
    starts, name_sizes = out.notes["start"].astype(np.int64), out.notes["name_size"]
    columns = {
        "tls_server_name": strings(out.text, starts, name_sizes),
        "tls_version": arrow.from_numpy(out.notes["number"].astype(np.int64)),
        "tls_alpn": strings(out.text, starts + name_sizes, out.notes["word_size"]),
        "tls_ja4": arrow.from_codes(codes, [*names]).dictionary_decode(),
    }
    return pa.Table.from_arrays([*columns.values()], [*columns])


def _open_initials(rows: Array, pieces: Notes) -> None:
    """Each of the client's Initial packets is replaced by its frames, and any other by nothing."""
    chosen = np.flatnonzero(pieces.notes["number_at"])
    packets = pieces.notes[["start", "size", "number_at", "side"]][chosen].tolist()
    text, sizes, generations = pieces.text.data, [], []
    keys, client, generation = None, (-1, 0), 0
    for row, (start, size, number_at, side) in zip(rows[chosen].tolist(), packets, strict=True):
        packet, frames = bytes(text[start : start + size]), None
        if keys and (row, side) == client:
            frames = keys.open(packet, number_at)
        if frames is None and (row, 1 - side) != client:  # the first packet, or the first after a Retry
            new_keys = quic.InitialKeys(packet)
            if frames := new_keys.open(packet, number_at):
                keys, client, generation = new_keys, (row, side), generation + 1
        if frames:
            text[start : start + len(frames)] = frames
        sizes.append(len(frames or b""))
        generations.append(generation)
    pieces.notes["size"][chosen], pieces.notes["sequence"][chosen] = sizes, generations


@kernel
def _sift(data: Array, places: Array, packets: Packets, senders: Senders, out: Notes) -> tuple[int, int]:
    count = filled = 0
    for index in range(len(places)):
        place, key, packet = places[index], packets.keys[index], packets.records[index]
        payload, sequence, number_at = data[place.start : place.end], 0, 0
        if key.protocol == UDP:
            number_at, end = quic.initial_packet(payload)
            payload = payload[:end]
        if key.protocol == TCP and (len(payload) or packet.flags & SYN):
            sequence = be32(data, place.transport + 4) + (packet.flags & SYN != 0)
        elif not number_at:
            continue
        sender = _sender(senders, key, packet, sequence)
        if not len(payload) or not (number_at or _may_be_in_hello(sender, payload, sequence)):
            continue
        payload, note = payload[:LONGEST_HELLO] if key.protocol == TCP else payload, out.notes[count]
        if sender.allowance >= len(payload):
            sender.allowance -= len(payload) + _NOTE_SIZE
            note.position, note.start, note.size = packet.position, filled, len(payload)
            note.sequence, note.number_at, note.side = sequence, number_at, packet.side
            copy_bytes(payload, out.text[filled:])
            count, filled = count + 1, filled + len(payload)
    return count, filled


@inlined
def _sender(senders: Senders, key: Record, packet: Record, sequence: int) -> Record:
    """Its entry. A new one takes the place of the one in its bucket that has been silent longest."""
    name = 2 * key_hash(key, senders.secret) + wide(packet.side) + 1
    bucket = senders.buckets[name % len(senders.buckets)]
    way = 0
    for other in range(_WAYS):
        if bucket[way].name != name and (bucket[other].name == name or bucket[other].time < bucket[way].time):
            way = other
    sender = bucket[way]
    if sender.name != name or packet.flags & SYN:
        # Without a SYN, any of the first bytes may have overtaken the start of a hello.
        sender.expected = (sequence if packet.flags & SYN else sequence - LONGEST_HELLO // 2) & 0xFFFF_FFFF
        sender.name, sender.hello_size, sender.allowance = name, 0, ALLOWANCE
    elif abs(packet.time - sender.time) > _SILENCE:
        sender.allowance = ALLOWANCE
    sender.time = packet.time
    return sender


@inlined
def _may_be_in_hello(sender: Record, payload: Array, sequence: int) -> bool:
    """It opens one, lies within one, or has overtaken bytes that may open one."""
    lead = ahead_of(sequence, sender.expected)
    if lead <= 0 < lead + len(payload):
        sender.expected = sequence + len(payload) & 0xFFFF_FFFF
    if tls.may_open_client_hello(payload):
        sender.hello, sender.hello_size = sequence & 0xFFFF_FFFF, LONGEST_HELLO
        if len(payload) >= 9 and be16(payload, 7) + tls.MESSAGE_HEADER <= be16(payload, 3):  # in one record
            sender.hello_size = tls.RECORD_HEADER + be16(payload, 3)
        return True
    return 0 < ahead_of(sequence, sender.hello) < sender.hello_size or 0 < lead < LONGEST_HELLO


@kernel
def _read(pieces: Notes, bounds: Array, stream: _Stream, out: Notes, traits: Array, counts: Array) -> None:
    filled = traits_filled = 0
    for row in range(len(out.notes)):
        own, note = pieces.notes[bounds[row] : bounds[row + 1]], out.notes[row]
        if len(own):
            is_quic = own[0].number_at > 0
            size = (
                _join_frames(own, pieces.text, stream)
                if is_quic
                else _join_segments(own, pieces.text, stream)
            )
            message = stream.data[:size]
            counts[row] = tls.read_client_hello(
                message, is_quic, note, out.text[filled:], traits[traits_filled:]
            )
            note.start, filled = filled, filled + note.name_size + note.word_size
            traits_filled += counts[row]


@helper
def _join_segments(pieces: Array, text: Array, stream: _Stream) -> int:
    """Returns how many bytes of handshake messages the stream now begins with."""
    for first in pieces:
        if tls.may_open_client_hello(text[first.start : first.start + first.size]):
            reach, is_sound = 0, True
            for piece in pieces:
                if piece.side == first.side:
                    data = text[piece.start : piece.start + piece.size]
                    reach, agrees = _place(data, ahead_of(piece.sequence, first.sequence), stream, reach)
                    is_sound &= agrees
            joined = stream.data[: _take_start(stream, reach)]
            return tls.join_records(joined) if is_sound else 0
    return 0


@helper
def _join_frames(pieces: Array, text: Array, stream: _Stream) -> int:
    """A client that starts anew under other keys may send another hello, so the two are never mixed."""
    reach, is_sound = 0, True
    for index in range(len(pieces)):
        piece = pieces[index]
        frames = text[piece.start : piece.start + piece.size]
        while len(frames):
            offset, data, frames = quic.next_crypto(frames)
            reach, agrees = _place(data, offset, stream, reach)
            is_sound &= agrees
        if index + 1 == len(pieces) or pieces[index + 1].sequence != piece.sequence:
            size = _take_start(stream, reach)
            if is_sound and size >= tls.MESSAGE_HEADER + be16(stream.data, 2):
                return size
            reach, is_sound = 0, True
    return 0


@helper
def _place(data: Array, offset: int, stream: _Stream, reach: int) -> tuple[int, bool]:
    """Returns how far the stream now reaches, and whether the data agree with what was there."""
    if not 0 <= offset < LONGEST_HELLO:
        return reach, True
    data, differences = data[: LONGEST_HELLO - offset], 0
    target, is_there = stream.data[offset:], stream.is_there[offset : offset + len(data)]
    for index in range(min(len(data), reach - offset)):
        differences += is_there[index] and target[index] != data[index]
    copy_bytes(data, target)
    is_there[:] = True
    return max(reach, offset + len(data)), differences == 0


@helper
def _take_start(stream: _Stream, reach: int) -> int:
    """How many bytes precede the first hole. The stream is then empty again."""
    size = 0
    while stream.is_there[size]:
        size += 1
    stream.is_there[:reach] = False
    return size
