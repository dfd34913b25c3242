"""Feeds mutated captures to the walkers, decoders and assembler.

    NUMBA_BOUNDSCHECK=1 python -m tests.meter.fuzz 1000000 [SEED]

Each frame is decoded from a slice of its own, so with bounds checks on, a read past its end raises.
"""

import sys
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np

from fixtures.files import Frame, pcap, pcapng
from fixtures.frames import ethernet
from flowlab.base.parallel import ThreadPool
from flowlab.meter.assemble.assembler import Assembler
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.formats import is_capture
from flowlab.meter.capture.reader import Chunk
from flowlab.meter.capture.walker import Walker
from flowlab.meter.decode.decoder import decode
from flowlab.meter.decode.fragments import FragmentMatcher
from flowlab.meter.decode.layers import SKIP_REASONS
from flowlab.meter.features.measure import measure
from flowlab.schema.settings import FlowSettings
from tests.meter.traffic import busy_packets
from tests.meter.wrappings import LINKS, TUNNELS, fragments, with_ip_options, with_zero_length
from tests.support import REAL_DATA

TELLING_BYTES = [
    0,
    1,
    4,
    6,
    8,
    9,
    14,
    17,
    41,
    43,
    44,
    47,
    51,
    58,
    60,
    0x45,
    0x4F,
    0x60,
    0x7F,
    0x80,
    0x81,
    0xFF,
]
REAL_PREFIX = 3000
INPUTS_PER_STREAM = 2000


def seed_captures():
    """Small synthetic captures of every link type and tunnel, and the openings of any real ones."""
    packets = [data for _, data in busy_packets(0, 400) if len(data) < 200][::25]
    packets += [change(packet) for packet in packets[:4] for change in (with_ip_options, with_zero_length)]
    wrappers = [
        *LINKS.values(),
        *((1, lambda packet, wrap=wrap: ethernet(wrap(packet))) for wrap in TUNNELS.values()),
    ]
    captures = []
    for number, (link, wrap) in enumerate(wrappers):
        chosen = packets[number % 4 :: 4] + fragments(packets[number % 8], 24)
        frames = [
            Frame(1_600_000_000 * 10**9 + place * 1000, wrap(data)) for place, data in enumerate(chosen)
        ]
        captures += [pcap(frames, link=link), pcapng(frames, link=link & 0xFFFF)]
    real = [
        path for path in sorted(REAL_DATA.glob("captures/*")) if is_capture(path) and path.suffix != ".gz"
    ]
    return captures + [Path(path).read_bytes()[:REAL_PREFIX] for path in real]


def mutated(capture, rng):
    data = bytearray(capture)
    for _ in range(rng.choice([1, 2, 4, 16])):
        at, kind = rng.randrange(len(data) + 1), rng.random()
        if kind < 0.45:
            data[at : at + 1] = [rng.choice(TELLING_BYTES)]
        elif kind < 0.9:
            data[at : at + 1] = rng.randbytes(1)
        elif kind < 0.96:
            data[at : at + 4] = rng.choice(
                [b"\xff\xff\xff\xff", b"\0\0\0\0", b"\xff\xff\xff\x7f", b"\0\0\0\x80"]
            )
        else:
            data[at : at + rng.randrange(64)] = rng.randbytes(rng.randrange(8))
    return np.frombuffer(data, np.uint8)


def packets_of(captures, count, rng, outcomes):
    matcher = FragmentMatcher()
    for _ in range(count):
        data, walker = mutated(rng.choice(captures), rng), Walker()
        frames, used = walker.walk(data)
        walker.check_leftover(data[used:].tobytes())
        outcomes[walker.problem or "whole"] += 1
        assert (frames["offset"].astype(np.int64) + frames["captured"] <= used).all() and used <= len(data)
        if rng.random() < 0.3:  # a short snap length, which blind mutation would hardly ever make
            frames["captured"] = np.minimum(frames["captured"], rng.randrange(160))
        decoded = decode(Chunk(data, frames, 0, None, 0), tunnels=True, finds_payloads=True)
        assert len(decoded.packets.keys) + decoded.skipped.sum() == len(frames)
        outcomes.update(dict(zip(SKIP_REASONS, decoded.skipped.tolist(), strict=True)))
        packets = matcher.match(decoded.packets, decoded.fragments)
        outcomes["packets"] += len(packets.keys)
        if rng.random() < 0.05:
            walker.walk(mutated(rng.choice(captures), rng), resync=True)
        yield packets


def fuzz(inputs, seed=0):
    captures, rng, outcomes = seed_captures(), Random(seed), Counter()
    for start in range(0, inputs, INPUTS_PER_STREAM):
        assembler, pool = Assembler(FlowSettings(drop_duplicates=False), Storage()), ThreadPool(1)
        packets = packets_of(captures, min(INPUTS_PER_STREAM, inputs - start), rng, outcomes)
        piece = assembler.deal(list(packets))
        assembler.hold(piece)
        for batch in [*assembler.sweep(pool, piece.horizon), *assembler.sweep(pool)]:
            columns = measure([batch])
            assert all(np.isfinite(column).all() and (column >= 0).all() for column in columns.values())
            outcomes["in flows"] += int(columns["pkt_count"].sum())
    assert outcomes["in flows"] == outcomes["packets"]
    return outcomes


if __name__ == "__main__":
    for outcome, count in fuzz(*map(int, sys.argv[1:])).most_common():
        print(f"{count:12,}  {outcome}")
