"""Conversations that hold more packets than fit a batch, against the plain reference."""

from random import Random

import pytest

from fixtures import frames
from fixtures.files import SECOND, Frame
from fixtures.frames import ethernet
from tests.meter.support import assert_agree, flows_of
from tests.meter.traffic import MILLISECOND, START, A, B, steady
from tests.reference import flows as reference


def transfers(seed, count=4000):
    """Three long ones among short flows, with a pause now and then, and a little out of order."""
    rng, time, packets = Random(seed), START, steady(200, gap=SECOND, network=7)
    for _ in range(count):
        time += 31 * SECOND if rng.random() < 0.0005 else rng.randint(0, 100) * MILLISECOND
        ends = rng.sample([A._replace(port=rng.choice([1, 1, 1, 2, 3])), B], 2)
        payload = rng.randbytes(rng.choice([0, 1400, rng.randrange(1400)]))
        packets.append(Frame(time, ethernet(frames.udp(*ends, payload))))
    return sorted(packets, key=lambda frame: frame.time + rng.randrange(SECOND))


@pytest.mark.parametrize(("seed", "batch_packets"), [*enumerate([5, 300])])
@pytest.mark.parametrize("active", [7, 120, 0])
def test_their_rows_are_those_of_the_reference(lab, shrink_batches, seed, batch_packets, active):
    path = lab.save(transfers(seed))
    shrink_batches(piece_packets=200, batch_packets=batch_packets)
    assert_agree(flows_of([path], active_timeout=active), reference.rows(path, 30, active))
