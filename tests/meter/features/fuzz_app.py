"""Feeds the `app` parsers damaged messages. Run with NUMBA_BOUNDSCHECK=1, a stray read or write raises."""

import sys
from random import Random

import numpy as np

from flowlab.meter.decode.decoder import PAYLOAD
from flowlab.meter.decode.records import KEY, PACKET, Packets
from flowlab.meter.features.sets import app
from flowlab.meter.features.sets.notes import NOTE, TEXT_PER_BYTE
from tests.exports.support import client_hello, dns_question, server_hello, vector

MESSAGES = [
    dns_question(b"www", b"example", b"org"),
    dns_question(*[b"\xff" * 63] * 3, b"\0" * 61),
    vector(2, dns_question(b"a.b", b"c")),
    client_hello(b"example.org"),
    client_hello(b"\xfe" * 400, [b",\\" * 100] * 3),
    client_hello(b"example.org")[60:],
    server_hello("0304"),
    b"GET /a b HTTP/1.1\r\nAccept: */*\r\nHost: \t" + b"\x80" * 300 + b" \r\n\r\n",
    b"HTTP/1.1 200 OK\r\n\r\n",
]


def damaged(rng):
    message = bytearray(rng.choice(MESSAGES))
    for _ in range(rng.choice([0, 1, 1, 2, 8])):
        place = rng.randrange(min(len(message), rng.choice([16, 130, 2000])))
        message[place] = rng.choice([0, 1, 2, 10, 13, 32, 63, 64, 192, 255, rng.randrange(256)])
    return message[: rng.randint(1, len(message))] if rng.random() < 0.4 else message


def main(rounds):
    rng, kinds = Random(1), set()
    packets = Packets(np.zeros(1, KEY), np.zeros(1, PACKET))
    packets.keys["a_port"], packets.records["flags"], packets.records["side"] = 443, 8, 1
    notes, counts = np.zeros(1, NOTE), np.zeros(256, np.uint8)
    prefixes = [message[:size] for message in MESSAGES for size in range(1, len(message) + 1)]
    for message in [*prefixes, *(damaged(rng) for _ in range(rounds))]:
        data = np.frombuffer(bytearray(message), np.uint8)
        for protocol in (6, 17):
            packets.keys[0]["protocol"], packets.keys[0]["b_port"] = protocol, 53
            page = app.Notes(notes, np.zeros(TEXT_PER_BYTE * len(data), np.uint8))
            count, size = app._take_notes(
                data, np.array([(0, 0, 0, len(data))], PAYLOAD), packets, page, counts
            )
            assert page.text[:size].tobytes().decode("ascii").isprintable()
            assert not counts.any()
            kinds.update(notes["kind"][:count].tolist())
    print(len(kinds))


if __name__ == "__main__":
    main(int(sys.argv[1]))
