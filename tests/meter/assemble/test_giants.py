"""Conversations that hold more packets than fit a batch, against the plain reference."""

from random import Random

import numpy as np
import pytest

from fixtures import frames
from fixtures.files import SECOND, Frame
from fixtures.frames import ethernet
from flowlab.meter.assemble.conversations import Conversations
from flowlab.meter.assemble.giants import Giants
from flowlab.meter.decode.records import KEY, PACKET, Packets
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


@pytest.mark.parametrize(("seed", "batch_packets"), [*enumerate([1, 4, 5, 30, 300])])
@pytest.mark.parametrize("active", [7, 120, 0])
def test_their_rows_are_those_of_the_reference(lab, shrink_batches, seed, batch_packets, active):
    path = lab.save(transfers(seed))
    shrink_batches(batch_packets=batch_packets)
    assert_agree(flows_of([path], active_timeout=active), reference.rows(path, 30, active))


def disturbed(seed):
    """With copies, packets that come minutes late, and a clock that goes back."""
    rng, packets = Random(seed), transfers(seed, 1500)
    for _ in range(150):
        place = rng.randrange(len(packets))
        delay = rng.choice([0, 0, 0, 50 * SECOND, 500 * SECOND])
        packets.insert(place, packets[place]._replace(time=packets[place].time - delay))
    return packets + transfers(seed + 1, 500)


@pytest.mark.parametrize(("seed", "batch_packets"), [*enumerate([1, 3, 8, 50])])
@pytest.mark.parametrize("drop_duplicates", [False, True])
def test_being_a_giant_changes_no_row(lab, shrink_batches, seed, batch_packets, drop_duplicates):
    path = lab.save(disturbed(seed))
    settings = {"active_timeout": 20, "drop_duplicates": drop_duplicates, "features": "cic,sequence"}
    shrink_batches(batch_packets=2**16)
    wanted = lab.build_files([path], **settings)
    assert {"late", "duplicates", "clock_restarts"} <= set(wanted.notes)
    shrink_batches(batch_packets=batch_packets)
    assert lab.build_files([path], **settings).rows == wanted.rows


def test_a_very_large_one_asks_for_memory_within_reason():
    count, conversations = 2**21, Conversations()
    conversations.add(Packets(np.zeros(count, KEY), np.zeros(count, PACKET)))
    packets, _ = Giants().hand_over(conversations, 0)
    assert packets.base.nbytes < 10 * packets.nbytes
