"""The stage on synthetic flows of each kind of attack, and on traffic that only looks like one."""

from collections import Counter

import numpy as np
import pytest

from flowlab.context.stage import SIGNS, Stage, evidence
from tests.context.support import ANSWERED, counted, flow, host

ME, YOU = "192.0.2.66", "192.0.2.1"
RESET = {"bwd_pkt_count": 1, "rst_flag_count": 1}
NO_SYN = {"syn_flag_count": 0}
DATAGRAM = {"protocol": 17, "fwd_byte_count": 50, **NO_SYN}
ASKED = DATAGRAM | {"bwd_pkt_count": 1, "bwd_byte_count": 90}
PING = {"protocol": 1, "src_port": 8, **NO_SYN}

ATTACKS = {
    "SYN scan": ("ports", lambda n: flow(ME, YOU, n, n / 50, **RESET)),
    "FIN or ACK scan": ("ports", lambda n: flow(ME, YOU, n, n / 50, **RESET, **NO_SYN)),
    "UDP scan": ("ports", lambda n: flow(ME, YOU, n, n / 50, **DATAGRAM)),
    "flood on random ports": (
        "spray",
        lambda n: flow(ME, YOU, n, n / 999, **DATAGRAM | {"fwd_byte_count": 440}),
    ),
    "sweep": ("sweep", lambda n: flow(ME, host(n), 445, n / 50)),
    "answered pings": ("sweep", lambda n: flow(ME, host(n), 0, n / 50, bwd_pkt_count=1, **PING)),
    "few ports on few hosts": ("block", lambda n: flow(ME, host(n % 13), n % 7, n / 50)),
    "spoofed flood": ("fan-in", lambda n: flow(host(n), YOU, n, n / 999)),
    "answered spoofed flood": ("fan-in", lambda n: flow(host(n), YOU, 80, n / 999, bwd_pkt_count=3)),
    "reflection": ("fan-in", lambda n: flow(YOU, host(n), 80, n / 999, fwd_pkt_count=0, bwd_pkt_count=1)),
    "flood of queries": ("strangers", lambda n: flow(host(n), YOU, 53, n / 999, **ASKED)),
    "a victim's errors": ("backscatter", lambda n: flow(YOU, host(n), 3, n / 999, **PING | {"src_port": 3})),
    "errors from many": ("errors", lambda n: flow(host(n), YOU, 3, n / 999, **PING | {"src_port": 3})),
    "one host's flood": ("hammering", lambda n: flow(ME, YOU, 80, n / 999, **RESET)),
    "huge flows": (
        "torrent",
        lambda n: flow(ME, YOU, 9, 120 * n, 120, fwd_pkt_count=10**6, piece=n, **DATAGRAM),
    ),
    "guessing": ("logins", lambda n: flow(ME, YOU, 22, 5 * n, **ANSWERED)),
    "connection flood": ("web", lambda n: flow(ME, YOU, 443, n / 50, **ANSWERED)),
}
HARMLESS = {
    "a busy server": lambda n: flow(host(n // 5), YOU, 443, n / 99, **ANSWERED if n % 5 else {}),
    "a crawler": lambda n: flow(ME, host(n), 443, n / 99, **ANSWERED if n % 5 else {}),
    "a resolver": lambda n: flow(ME, YOU, 53, n / 10, **ASKED),
    "traceroute": lambda n: flow(ME, YOU, 33434 + n % 90, n / 5, **DATAGRAM),
    "announcements": lambda n: flow(host(n), "239.255.255.250", 1900, n / 99, **DATAGRAM),
    "keep-alives": lambda n: flow(ME, host(n), 443, n / 99, bwd_pkt_count=1, **NO_SYN),
    "times in whole minutes": lambda n: flow(
        ME, YOU, 514, 60 * n, fwd_pkt_count=2000, duration=50.0, **DATAGRAM
    ),
    "video": lambda n: flow(ME, YOU, 5004, 120 * n, 120, fwd_pkt_count=60_000, **DATAGRAM),
}


def names(stage, rows):
    return [SIGNS[code - 1].name if code else None for code in stage.signs(counted(rows))]


def learnt(rows, truth=None):
    return Stage.learnt([(counted(rows), np.array(truth or [0] * len(rows)))])


@pytest.mark.parametrize("attack", ATTACKS)
def test_each_kind_of_attack_shows_its_sign_and_no_other_family(attack):
    name, make = ATTACKS[attack]
    found = Counter(names(Stage(), [make(n) for n in range(6000)]))
    family = {sign.name: sign.family for sign in SIGNS}
    assert found[name] > 5400
    assert {family[each] for each in found if each} == {family[name]}


@pytest.mark.parametrize("traffic", HARMLESS)
def test_lookalikes_stay_quiet(traffic):
    assert set(names(Stage(), [HARMLESS[traffic](n) for n in range(3000)])) == {None}


def test_a_scanners_own_flows_stay_quiet_even_if_they_fail():
    scan = [flow(ME, YOU, port, 1) for port in range(412)]
    own = [flow(ME, YOU, 443, 2, **ANSWERED), flow(ME, host(1), 443, 2), flow(ME, host(2), 53, 2, **DATAGRAM)]
    flows = counted(scan + own)
    assert evidence(flows, Stage().signs(flows)).to_pylist() == ["412 ports tried in 60 s"] * 412 + [None] * 3


def test_benign_traffic_raises_limits_only_for_its_own_hosts_and_services():
    def peer(client, count):
        return [flow(client, host(n), 6346, n / 99, **DATAGRAM) for n in range(count)]

    def polling(port, count):
        return [flow(ME, YOU, port, n / 9, **ANSWERED) for n in range(count)]

    stage = learnt(peer(ME, 100) + polling(502, 30))
    assert set(names(stage, peer(ME, 200) + polling(502, 60))) == {None}
    for rows in (peer(ME, 400), peer(host(999), 20), polling(502, 100), polling(503, 20)):
        assert names(stage, rows)[-1]


def test_a_raised_limit_holds_whatever_the_size_of_the_datagrams():
    small, large = (
        [flow(ME, YOU, port, 1, **DATAGRAM | {"fwd_byte_count": size}) for port in range(20)]
        for size in (50, 900)
    )
    assert set(names(learnt(small), large)) == {None}


def test_a_victims_benign_flows_do_not_raise_its_limit():
    flood = [flow(host(n), YOU, 80, n / 999) for n in range(500)]
    stage = learnt(flood, [1] * 499 + [0])
    assert names(stage, flood)[-1] == "fan-in"
    signs = stage.signs(counted(flood))[[0, -1, -1]]
    assert stage.overrules(signs, np.array([2, 1, 2])).tolist() == [False, False, True]
    assert names(learnt(flood, [1, 0] * 250), flood)[-1] is None  # so many are no accident
