"""How alerts become incidents."""

import pyarrow as pa

from flowlab.live import incidents as module
from flowlab.live.incidents import CLOSES_AFTER, UPDATES_EVERY, Incidents


def alerts(*rows, first_id=0):
    """Each row is a family, an attacker, a victim, a time and perhaps evidence."""
    full = (
        (first_id + n, family, None, (evidence or [None])[0], a, b, time, time)
        for n, (family, a, b, time, *evidence) in enumerate(rows)
    )
    return pa.table({str(place): column for place, column in enumerate(zip(*full, strict=True))})


def states(events):
    return [(each["incident"]["state"], each["incident"]["alerts"]) for each in events]


def test_a_spoofed_flood_and_a_scan_are_one_incident_each():
    flood = [("DoS", f"source{n}", "server", n) for n in range(500)]
    scan = [("Scan", "source0", f"host{n}", n) for n in range(500)]
    incidents = Incidents(shown=3)
    ids, is_shown = incidents.group(alerts(*flood, *scan))
    assert (ids.tolist(), is_shown.nonzero()[0].tolist()) == (
        [0] * 500 + [500] * 500,
        [0, 1, 2, 500, 501, 502],
    )
    first, second = (each["incident"] for each in incidents.openings(0))
    assert (first["more_attackers"], first["victims"], first["alerts_not_shown"]) == (True, ["server"], 497)
    assert (second["attackers"], second["more_victims"]) == (["source0"], True)


def test_the_errors_that_answer_a_scan_are_part_of_it_and_a_flood_of_errors_is_not():
    errors = "20 hosts sent ICMP errors or failed flows to one host in 60 s"
    rows = [
        ("Scan", "a", "b", 0, "16 hosts"),
        ("UNKNOWN", "c", "a", 1, errors),
        ("UNKNOWN", "d", "e", 2, errors),
    ]
    incidents = Incidents(0)
    assert incidents.group(alerts(*rows)).incident_ids.tolist() == [0, 0, 2]
    found = [(each.attackers, each.victims, each.evidence) for each in incidents.open]
    assert found == [(["a"], ["b", "c"], "16 hosts"), (["d"], ["e"], errors)]


def test_unrelated_hosts_and_later_attacks_are_other_incidents():
    rows = [
        ("DoS", "a", "b", 0),
        ("DoS", "c", "d", 0),
        ("DoS", "a", "b", CLOSES_AFTER),
        ("DoS", "c", "d", CLOSES_AFTER + 1),
    ]
    assert Incidents(0).group(alerts(*rows)).incident_ids.tolist() == [0, 1, 0, 3]


def test_an_incident_opens_is_updated_when_it_has_grown_and_closes():
    incidents = Incidents(0)
    incidents.group(alerts(("DoS", "a", "b", 0)))
    assert states(incidents.openings(0)) == [("open", 1)]
    assert states(incidents.changes(UPDATES_EVERY, 0)) == []
    incidents.group(alerts(("DoS", "a", "b", 5), first_id=1))
    assert states([*incidents.openings(5), *incidents.changes(5, 0)]) == []
    assert states(incidents.changes(UPDATES_EVERY, 0)) == [("update", 2)]
    assert states(incidents.changes(9 * CLOSES_AFTER, 0)) == []  # a replay has run ahead of its flows
    assert states(incidents.changes(9 * CLOSES_AFTER, CLOSES_AFTER + 6)) == [("close", 2)]
    assert incidents.open == []


def test_hosts_beyond_the_limit_share_an_incident_that_says_so(monkeypatch):
    monkeypatch.setattr(module, "MOST_OPEN", 2)
    incidents = Incidents(0)
    ids, _ = incidents.group(alerts(*[("DoS", f"a{n}", f"b{n}", 0) for n in range(5)]))
    assert ids.tolist() == [0, 1, 2, 2, 2]
    assert [each["incident"]["mixed"] for each in incidents.openings(0)] == [False, False, True]


def test_one_attack_is_one_incident_although_its_first_alerts_are_unnamed_or_misnamed():
    families = ["UNKNOWN", "PortScan", "UNKNOWN"]
    rows = [(family, f"source{n}", "server", n) for n, family in enumerate(families)]
    rows += [("DDoS", "source3", "server", 3, "20 hosts"), ("DoS", "source4", "server", 4)]
    incidents = Incidents(0)
    assert incidents.group(alerts(*rows, ("Bot", "source5", "server", 5))).incident_ids.tolist() == [
        0
    ] * 5 + [5]
    first = next(incidents.openings(5))["incident"]
    assert (first["family"], first["evidence"]) == ("DDoS", "20 hosts")
