"""Feeds the parsers of payloads damaged messages. With NUMBA_BOUNDSCHECK=1, a stray read or write raises."""

import sys
from random import Random

import numpy as np

from flowlab.meter.decode.decoder import PAYLOAD
from flowlab.meter.decode.records import KEY, PACKET, Packets
from flowlab.meter.features.logbook import ChunkView, FlowNotes, Notes
from flowlab.meter.features.sets import app, headers, hellos
from flowlab.meter.features.sets.notes import HELLO_PIECE, NOTE, TEXT_PER_BYTE
from tests.exports.support import client_hello, dns_question, server_hello, vector
from tests.meter.features.test_hellos import CIPHERS, EXAMPLE, hello_of, initial, integer

ANSWER = bytes.fromhex("1234 8183 0001 0001 0000 0000 016100 00010001 c00c 00010001 00000e10 0004 0a000001")
HELLOS = [hello_of(CIPHERS, EXAMPLE), client_hello(b"\xfe" * 400, [b",\\" * 100] * 3), hello_of("", {})]
MESSAGES = [
    dns_question(b"www", b"example", b"org"),
    dns_question(*[b"\xff" * 63] * 3, b"\0" * 61),
    vector(2, dns_question(b"a.b", b"c")),
    ANSWER,
    server_hello("0304"),
    b"GET /a b HTTP/1.1\r\nAccept: */*\r\nHost: \t" + b"\x80" * 300 + b" \r\n\r\n",
    b"HTTP/1.1 200 OK\r\n\r\n",
]
TCP, UDP = 6, 17
HEADERS = b"\x45" + bytes(39)
SENDERS = hellos.no_senders(1)


def damaged(rng, message):
    message = bytearray(message)
    for _ in range(rng.choice([0, 1, 1, 2, 8])):
        place = rng.randrange(min(len(message), rng.choice([16, 130, 2000])))
        message[place] = rng.choice([0, 1, 2, 10, 13, 32, 63, 64, 192, 255, rng.randrange(256)])
    return bytes(message[: rng.randint(1, len(message))] if rng.random() < 0.4 else message)


def as_chunk(payload, protocol):
    packets = Packets(np.zeros(1, KEY), np.zeros(1, PACKET))
    packets.keys["protocol"], packets.keys["b_port"], packets.records["flags"] = protocol, 53, 2
    packets.records["header"] = 20
    data = np.frombuffer(bytearray(HEADERS + payload), np.uint8)
    return ChunkView(data, data[:0], np.array([(0, 20, len(HEADERS), len(data))], PAYLOAD), packets, 0)


def notes_on(payload, protocol):
    page = Notes(np.zeros(1, NOTE), np.zeros(TEXT_PER_BYTE * len(payload), np.uint8))
    counts, chunk = np.zeros(256, np.uint8), as_chunk(payload, protocol)
    SENDERS.buckets[:] = 0
    count, size = app._take_notes(SENDERS, counts, chunk, page)
    headers.HEADERS.take(chunk, Notes(np.zeros(1, headers.HEADERS.dtype), page.text))
    assert not counts.any()
    return Notes(page.notes[:count], page.text[:size])


def kinds_in(payload, protocol):
    notes, text = notes_on(payload, protocol)
    assert HELLO_PIECE in notes["kind"] or text.tobytes().decode("ascii").isprintable()
    return set(notes["kind"].tolist()) - {HELLO_PIECE}


def hello_in(payload, protocol):
    notes, text = notes_on(payload, protocol)
    pieces = notes[notes["kind"] == HELLO_PIECE]
    ([note], text), ja4 = hellos.read(1, FlowNotes(np.zeros(len(pieces), int), pieces, text))
    words = text[: note["name_size"] + note["word_size"]].tobytes().decode("ascii")
    assert words.isprintable() and (ja4[0].is_valid or not words)
    return ja4[0].as_py()


def in_frames(hello):
    return b"\3\5\0\1\0\0\0\1\1\1\0\1\6\0" + integer(len(hello) - 5) + hello[5:]


def main(rounds):
    rng, kinds, fingerprints = Random(1), set(), set()
    prefixes = [message[:size] for message in MESSAGES for size in range(1, len(message) + 1)]
    for message in [*prefixes, *(damaged(rng, rng.choice(MESSAGES)) for _ in range(rounds))]:
        kinds.update(kinds_in(message, TCP), kinds_in(message, UDP))
    for hello in HELLOS:
        assert hello_in(hello, TCP)
        assert hello_in(initial(0, in_frames(hello)), UDP)
        for size in range(3, len(hello)):
            assert not hello_in(hello[:size], TCP)
            assert not hello_in(initial(0, in_frames(hello)[:size]), UDP)
    for hello in rng.choices(HELLOS, k=rounds):
        for payload, protocol in [
            (damaged(rng, hello), TCP),
            (initial(0, bytes(3) + damaged(rng, in_frames(hello))), UDP),
            (damaged(rng, initial(0, in_frames(hello))), UDP),
        ]:
            found = hello_in(payload, protocol)
            assert not found or len(found) == 36
            fingerprints.add(found)
    print(len(kinds), len(fingerprints) > 20)


if __name__ == "__main__":
    main(int(sys.argv[1]))
