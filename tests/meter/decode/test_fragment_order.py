"""Fragments in any order."""

from random import Random

import pytest

from fixtures import frames
from fixtures.files import SECOND, Frame
from fixtures.frames import ethernet
from tests.meter.support import column
from tests.meter.traffic import A6, B6, START, A, B
from tests.meter.wrappings import fragments


@pytest.mark.parametrize("seed", range(6))
def test_shuffled_fragments_count_in_their_own_flows(lab, shrink_batches, seed):
    rng, pieces, wanted = Random(seed), [], {}
    for number in range(1, 40):
        source, destination = rng.choice([(A, B), (B, A), (A6, B6)])
        size = rng.randrange(900, 4000)
        parts = fragments(
            frames.udp(source._replace(port=2000 + number), destination, bytes(size)), 800, number
        )
        pieces += parts
        wanted[2000 + number] = (source.ip, len(parts), size)
    rng.shuffle(pieces)
    shrink_batches()
    built = lab.build([Frame(START + 1000 * n, ethernet(piece)) for n, piece in enumerate(pieces)])
    found = {row["src_port"]: (row["src_ip"], row["pkt_count"], row["byte_count"]) for row in built.rows}
    assert (found, built.skipped) == (wanted, 0)


@pytest.mark.parametrize(("gap", "counts"), [(30 * SECOND, [2]), (30 * SECOND + 1, [1])])
def test_a_fragment_waits_30_seconds_for_its_first(lab, gap, counts):
    first, last = map(ethernet, fragments(frames.udp(A, B, bytes(1000)), 800))
    built = lab.build([Frame(START, last), Frame(START + gap, first)], idle_timeout=60)
    assert (column(built.rows, "pkt_count"), built.skipped) == (counts, 2 - sum(counts))
