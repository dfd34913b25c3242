"""Each flow's ClientHello, joined from TCP segments or from QUIC's Initial packets.

A later segment does not show what it belongs to. So packets are sifted in order, beside a table of what
each sender has sent, and those that may be a part of a hello are kept until their flow is measured.
"""

from hashlib import shake_128
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel
from flowlab.kernels.wire import be16, be32
from flowlab.meter.assemble.storage import WorkSpace
from flowlab.meter.decode.layers import TCP, UDP
from flowlab.meter.decode.records import SYN, key_hash, wide
from flowlab.meter.features.logbook import ChunkView, FlowNotes, Notes
from flowlab.meter.features.results import copy_bytes, words
from flowlab.meter.features.sets import quic, tls
from flowlab.meter.features.sets.headers import ahead_of
from flowlab.meter.features.sets.notes import HELLO_PIECE, LONGEST_NAME, NOTE, NOTHING, TEXT_PER_BYTE
from flowlab.schema.settings import SECOND

LONGEST_HELLO = 2**14 + tls.RECORD_HEADER
ALLOWANCE = 2**16  # the bytes kept of one sender in one file, until its next SYN or a long silence
_SILENCE = 10 * SECOND
_NOTE_SIZE = NOTE.itemsize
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
_text, _traits = WorkSpace(np.uint8), WorkSpace(np.uint16)


class _Stream(NamedTuple):
    """Room for the start of what a client sent."""

    data: Array
    is_there: Array


class Senders(NamedTuple):
    """A hash table of fixed size. Its secret is fixed too, as rows may depend on who shares a bucket."""

    buckets: Array
    secret: Array


def no_senders(buckets: int = 2**15) -> Senders:
    """Their number is a power of two."""
    return Senders(np.zeros((buckets, _WAYS), _SENDER), np.frombuffer(shake_128().digest(80), np.int64))


def read(flows: int, pieces: FlowNotes) -> tuple[Notes, pa.Array]:
    """Each flow's first hello, as a note of its version, name and protocols; and its JA4."""
    _open_initials(pieces)
    room = TEXT_PER_BYTE * min((LONGEST_NAME + 1) * flows, len(pieces.text))
    out = Notes(np.zeros(flows, NOTE), _text.take(room))
    traits, counts = _traits.take(len(pieces.text)), np.zeros(flows, np.int64)
    stream = _Stream(np.empty(LONGEST_HELLO, np.uint8), np.zeros(LONGEST_HELLO + 1, np.bool_))
    _read(pieces, np.searchsorted(pieces.rows, np.arange(flows + 1)), stream, out, traits, counts)
    found = np.flatnonzero(counts)
    bounds = [0, *(traits.itemsize * np.cumsum(counts[found])).tolist()]
    written, codes, distinct = traits[: counts.sum()].tobytes(), np.zeros(flows, np.int64), {b"": 0}
    codes[found] = [distinct.setdefault(written[start:end], len(distinct)) for start, end in pairwise(bounds)]
    return out, words(codes, [tls.ja4(each) if each else "" for each in distinct])


def _open_initials(pieces: FlowNotes) -> None:
    """Each of the client's Initial packets is replaced by its frames, and any other by nothing."""
    chosen = np.flatnonzero(pieces.notes["number_at"])
    packets = pieces.notes[["start", "size", "number_at", "side"]][chosen].tolist()
    text, sizes, generations = pieces.text.data, [], []
    keys, client, generation = None, (-1, 0), 0
    for row, (start, size, number_at, side) in zip(pieces.rows[chosen].tolist(), packets, strict=True):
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


@inlined
def sift(chunk: ChunkView, index: int, senders: Senders, note: Record, text: Array) -> None:
    """Makes the note a piece of a hello if the packet is one, or if it may be and is nothing else."""
    place, key, packet = chunk.places[index], chunk.packets.keys[index], chunk.packets.records[index]
    payload, sequence, number_at = chunk.data[place.start : place.end], 0, 0
    if key.protocol == UDP:
        number_at, end = quic.initial_packet(payload)
        payload = payload[:end]
    if key.protocol == TCP and packet.header and (len(payload) or packet.flags & SYN):
        sequence = be32(chunk.data, place.transport + 4) + (packet.flags & SYN != 0)
    elif not number_at:
        return
    # Files that share a meter may hold the same endpoints at the same times.
    name = 2 * (key_hash(key, senders.secret) ^ chunk.file) + wide(packet.side) + 1
    sender = _sender(senders, name, packet, sequence)
    if not len(payload):
        return
    if not number_at:
        is_in_hello, has_overtaken = _follow(sender, payload, sequence)
        payload = payload[: LONGEST_HELLO if is_in_hello or (has_overtaken and note.kind == NOTHING) else 0]
    if 0 < len(payload) <= sender.allowance:
        sender.allowance -= len(payload) + _NOTE_SIZE
        note.kind, note.size, note.side = HELLO_PIECE, len(payload), packet.side
        note.sequence, note.number_at = sequence, number_at
        copy_bytes(payload, text)


@inlined
def _sender(senders: Senders, name: int, packet: Record, sequence: int) -> Record:
    """Its entry. A new one takes the place of the one in its bucket that has been silent longest."""
    bucket = senders.buckets[name & len(senders.buckets) - 1]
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
def _follow(sender: Record, payload: Array, sequence: int) -> tuple[bool, bool]:
    """Whether it opens a hello or lies within one, and whether it has overtaken bytes that may open one."""
    lead = ahead_of(sequence, sender.expected)
    if lead <= 0 < lead + len(payload):
        sender.expected = sequence + len(payload) & 0xFFFF_FFFF
    if tls.may_open_client_hello(payload):
        sender.hello, sender.hello_size = sequence & 0xFFFF_FFFF, LONGEST_HELLO
        if len(payload) >= 9 and be16(payload, 7) + tls.MESSAGE_HEADER <= be16(payload, 3):  # in one record
            sender.hello_size = tls.RECORD_HEADER + be16(payload, 3)
    return 0 <= ahead_of(sequence, sender.hello) < sender.hello_size, 0 < lead < LONGEST_HELLO


@kernel
def _read(pieces: FlowNotes, bounds: Array, stream: _Stream, out: Notes, traits: Array, sizes: Array) -> None:
    filled = traits_filled = 0
    for row in range(len(out.notes)):
        own, note = pieces.notes[bounds[row] : bounds[row + 1]], out.notes[row]
        if len(own):
            is_quic = own[0].number_at > 0
            if is_quic:
                message = stream.data[: _join_frames(own, pieces.text, stream)]
            else:
                message = stream.data[: _join_segments(own, pieces.text, stream)]
            sizes[row] = tls.read_client_hello(
                message, is_quic, note, out.text[filled:], traits[traits_filled:]
            )
            note.start, filled = filled, filled + wide(note.name_size) + wide(note.word_size)
            traits_filled += sizes[row]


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
