"""Another tool's flows or alerts as the truth."""

import json
import random

import numpy as np
import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.labels.engine.apply import label_table
from flowlab.labels.engine.check import check_pack
from flowlab.labels.engine.tally import Tally, mask_of
from flowlab.labels.rows.index import NOT_LISTED, Index, IndexedRows, Tuples
from flowlab.report.labels import label_summary
from flowlab.report.render.text import as_text
from flowlab.report.rules import explanation_text
from tests.labels.support import at, capture, chosen, column, nanoseconds, stored, table, written
from tests.meter.support import WEEK

TEN = nanoseconds("2020-01-01T10:00") // 10**9
TUPLE_FIELDS = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto"


def zeek(folder, name, fields, rows):
    lines = [
        "#separator \\x09",
        "#fields\t" + "\t".join(fields.split()),
        *("\t".join(map(str, r)) for r in rows),
    ]
    return written(folder, "\n".join(lines) + "\n", name)


def conn_log(folder, *rows, protocol="tcp"):
    """Each row is its second after ten o'clock, its duration, its source port and its label."""
    cells = [
        (f"{TEN + start:.6f}", "C1", "10.0.0.1", port, "10.0.0.2", 80, protocol, seconds, 1, 1, label)
        for start, seconds, port, label in rows
    ]
    return zeek(folder, "conn.log.labeled", f"{TUPLE_FIELDS} duration orig_pkts resp_pkts label", cells)


def event(time, port, kind="alert", **fields):
    ends = {"src_ip": "10.0.0.2", "src_port": 80, "dest_ip": "10.0.0.1", "dest_port": port, "proto": "TCP"}
    return (
        json.dumps({"timestamp": f"2020-01-01T{time}.000001+0100", "event_type": kind, **ends, **fields})
        + "\n"
    )


def alert(time, port, signature, severity=2, **fields):
    return event(
        time, port, alert={"signature": signature, "category": "Misc", "severity": severity}, **fields
    )


def test_flows_match_where_their_times_overlap(tmp_path):
    pack = chosen(
        conn_log(tmp_path, (0, 300, 40000, "C&C"), (600, 1, 40000, "Benign"), (0, 9, 1, "Background"))
    )
    backwards = {"src_ip": "10.0.0.2", "dst_ip": "10.0.0.1", "src_port": 80, "dst_port": 40000}
    flows = [*at("09:59", duration=61.0), *at("10:02"), *at("10:04", **backwards), *at("10:05:00.9", "10:10")]
    assert column("label", pack, *flows) == ["C&C"] * 4 + ["BENIGN"]
    unmentioned = [*at("09:59", "10:05:02"), {"src_port": 1}, {"src_port": 2}, {"protocol": 17}]
    assert label_table(table(*unmentioned), pack).tally.unknown == 5


def test_where_rows_disagree_an_attack_wins_and_the_flow_is_counted(tmp_path):
    rows = [
        (0, 5, 1, "Benign"),
        (4, 2, 1, "Scan"),
        (5, 2, 1, "DoS"),
        (0, 5, 2, "Normal"),
        (1, 5, 2, "Benign"),
    ]
    rows += [(0, 1, 3, "Benign"), (1.5, 1, 3, "Scan")]  # near, but apart
    pack = chosen(conn_log(tmp_path, *rows))
    flows = [{"src_port": 1, "duration": 9.0}, {"src_port": 2, "duration": 9.0}, {"src_port": 3}]
    labelled, tally = label_table(table(*flows), pack)
    assert (labelled["label"].to_pylist(), tally.contested) == (["Scan", "BENIGN", "BENIGN"], 1)
    (problem,) = check_pack(pack)
    assert "row 3 and 1 more" in problem.message


def test_the_search_agrees_with_a_scan_however_the_rows_overlap():
    rng = np.random.default_rng(0)

    def draw(count):
        hosts, ports = np.zeros((count, 2), np.uint64), rng.integers(0, 3, count)
        starts = rng.integers(0, 300, count)
        ends = starts + rng.choice([0, 2, 20, 200], count, p=[0.5, 0.3, 0.19, 0.01])
        return Tuples.of(hosts, hosts + np.uint64(1), ports, ports, np.full(count, 6)), starts, ends

    rows = IndexedRows(*draw(700), rng.integers(0, 3, 700).astype(np.int16), np.array([1, 0, 0]))
    tuples, firsts, lasts = draw(500)
    hits = Index(rows, forward_only=False).search(tuples.backwards(), firsts, lasts)
    for flow in range(500):
        holds = (rows.tuples.src_port == tuples.src_port[flow]) & (rows.starts <= lasts[flow])
        best = sorted(
            np.flatnonzero(holds & (rows.ends >= firsts[flow])), key=lambda r: rows.ranks[rows.kinds[r]]
        )
        rivals = [row for row in best if rows.kinds[row] != rows.kinds[best[0]]]
        assert (hits.row[flow], hits.rival[flow]) == ([*best, NOT_LISTED][0], [*rivals, NOT_LISTED][0])


@pytest.mark.parametrize("shift", [0, 28_800, -7.25])
def test_the_clocks_offset_is_measured(tmp_path, shift):
    rng = random.Random(0)
    flows = [{"src_port": port, "start_time": (TEN + 10 * port) * 10**9} for port in range(1, 21)]
    rows = [(10 * port + shift + rng.uniform(-0.01, 0.01), 0, port, "Scan") for port in range(1, 21)]
    rows += [(rng.uniform(-9e4, 9e4), 1, port, "Benign") for port in range(1, 21)]  # the ports' other uses
    pack = chosen(conn_log(tmp_path, *rows), *flows, clock_offset="auto")
    assert pack.clock_offset == pytest.approx(-shift, abs=0.01)
    assert column("label", pack, *flows) == ["Scan"] * 20


@pytest.mark.parametrize(
    "starts",
    [
        {port: [0] for port in range(1, 4)},
        {port: [port * 1000] for port in range(1, 21)},
        {port: [0, 3600] for port in range(1, 21)},
    ],
    ids=["few connections", "no agreement", "two shifts"],
)
def test_thin_evidence_of_an_offset_is_refused(tmp_path, starts):
    rules = conn_log(tmp_path, *((start, 1, port, "Scan") for port in starts for start in starts[port]))
    with pytest.raises(FlowlabError, match="cannot be measured"):
        chosen(rules, *({"src_port": port} for port in range(1, 21)), clock_offset="auto")


def test_a_list_without_ends_leaves_the_rest_unlabelled(tmp_path):
    text = f"ts,src_ip,src_port,dst_ip,dst_port,proto,type\n{TEN + 5},10.0.0.1,40000,10.0.0.2,80,tcp,xss\n"
    pack = chosen(written(tmp_path, text, "GroundTruth_Network_1.csv"))
    assert column("label", pack, {"duration": 9.0}, {}) == ["xss", None]


def test_suricatas_alerts_last_as_long_as_its_flows(tmp_path):
    span = {"start": "2020-01-01T11:00:00.000000+0100", "end": "2020-01-01T11:09:00.000000+0100"}
    events = [
        event("11:00:00", 3, "dns"),
        alert("11:00:00", None, "SURICATA FRAG"),
        alert("11:00:00", 3, "SURICATA odd", proto="Odd"),
        alert("11:03:00", 1, "ET INFO", 3, flow_id=2**50 + 1, flow={"start": span["start"]}),
        alert("11:00:00", 2, "ET INFO", 3),
        alert("11:00:00", 2, "ET EXPLOIT", 1),
        event("11:20:00", 1, "flow", flow_id=2**50 + 1, flow=span | {"alerted": True}),
    ]
    pack = chosen(written(tmp_path, "".join(events), "eve.json"))
    flows = [*at("10:00", "10:08", "10:10", src_port=1), {"src_port": 2}, {"src_port": 3}]
    assert column("label", pack, *flows) == ["ET INFO", "ET INFO", "BENIGN", "ET EXPLOIT", "BENIGN"]
    assert column("label", pack, {"start_time": "2020-03-01"}) == [None]
    assert (pack.opinion, pack.taxonomy.families["ET INFO"]) == ("Suricata", "Misc")


def test_zeeks_notices(tmp_path):
    rows = [
        (TEN + 0.5, "C1", "10.0.0.1", 40000, "10.0.0.2", 80, "tcp", "HTTP::SQL_Injection", "a b", "10.0.0.1"),
        (TEN + 0.5, "-", "-", "-", "-", "-", "-", "Scan::Port_Scan", "a b", "10.0.0.9"),
        (TEN + 0.5, "-", "-", "-", "-", "-", "-", "CaptureLoss::Too_Much_Loss", "a b", "-"),
    ]
    pack = chosen(zeek(tmp_path, "notice.log", f"{TUPLE_FIELDS} note msg src", rows))
    flows = [{}, {"src_ip": "10.0.0.9"}, {"src_port": 1}]
    assert column("label", pack, *flows) == ["HTTP::SQL_Injection", None, "BENIGN"]


def test_a_dataset_keeps_the_rows_and_says_that_they_are_an_opinion(tmp_path):
    source = capture(tmp_path / "a.pcap", {"src_port": 1}, {"src_port": 2})
    rules = written(tmp_path, alert("12:00:00", 1, "ET SCAN").replace("TCP", "UDP"), "eve.json")
    manifest = flowlab.build(source, rules=rules, clock_offset=-3600, out=tmp_path / "out")
    rules.unlink()
    assert "the opinion of Suricata" in as_text(label_summary(manifest))
    flowlab.label(tmp_path / "out", out=tmp_path / "again")
    assert stored(tmp_path / "again") == ["ET SCAN", "BENIGN"]
    text = explanation_text(flowlab.explain(tmp_path / "again", stored(tmp_path / "again", "flow_id")[0]))
    assert "in the opinion of Suricata" in text
    assert "row 1 has this 5-tuple and time" in text
    assert flowlab.audit(tmp_path / "again").outcomes["agree"] == 2
    kept = tmp_path / "again" / "rules" / "eve.json.rows.parquet"
    kept.write_bytes(kept.read_bytes()[:-9])
    with pytest.raises(FlowlabError, match=r"rows\.parquet"):
        flowlab.explain(tmp_path / "again", 0)


def test_a_pack_may_put_its_own_rules_above_another_tools(tmp_path):
    conn_log(tmp_path, (0, 1, 1, "Scan"), (0, 1, 2, "Scan"), protocol="udp")
    text = (
        "covers: always\nrules: [{id: ours, label: Normal, src_port: 2}, {id: zeek, truth: conn.log.labeled}]"
    )
    source = capture(tmp_path / "a.pcap", *({"src_port": port} for port in (1, 2, 3)))
    flowlab.build(source, rules=written(tmp_path, text), out=tmp_path / "out")
    flowlab.label(tmp_path / "out", out=tmp_path / "again")
    assert stored(tmp_path / "again", "label", "rule") == [
        ("Scan", "zeek"),
        ("BENIGN", "ours"),
        ("BENIGN", None),
    ]


def test_a_dataset_is_the_truth_for_flows_that_are_cut_elsewhere(week, tmp_path):
    tuesday, out = WEEK / "Tuesday-WorkingHours.pcap", tmp_path / "out"
    manifest = flowlab.build(
        tuesday, rules=week, out=out, clock_offset="auto", idle_timeout=1, active_timeout=2
    )
    truth = [
        row
        for row in stored(week, "capture", "src_port", "dst_port", "label", "family")
        if row[0] == tuesday.name
    ]
    assert set(stored(out, "capture", "src_port", "dst_port", "label", "family")) == set(truth)
    assert manifest["flows"] > len(truth)
    assert (manifest["rules"]["clock_offset"], len(manifest["labels"])) == (0, 3)


def test_verdicts_on_incidents(tmp_path):
    text = (
        "incident_id,verdict,start\n1,confirmed,\n2,False positive,\n3,Port scan,\n4,,later\nnone,benign,\n"
    )
    pack = chosen(written(tmp_path, text, "verdicts.csv"))
    flows = [{"incident_id": number} for number in (1, 2, 3, 4, 5, None)]
    with pytest.raises(FlowlabError, match="no verdict yet"):
        chosen(written(tmp_path, "incident_id,verdict\n1,\n", "blank.csv"))
    assert column("label", pack, *flows) == ["Attack", "BENIGN", "Port scan", None, None, "BENIGN"]
    scans = table(*(flow | {"label": "Port scan"} for flow in flows))
    found = flowlab.audit(scans, rules=tmp_path / "verdicts.csv")
    assert {name: flows for name, flows in found.outcomes.items() if flows} == {
        "agree": 2,
        "disagree": 2,
        "unchecked": 2,
    }
    assert check_pack(pack) == []


def test_the_rows_that_meet_no_flow_are_those_that_a_scan_finds(tmp_path):
    rng = random.Random(1)
    rows = [
        (rng.randrange(900), rng.choice([0, 3]), rng.randrange(1, 5), rng.choice("AB")) for _ in range(200)
    ]
    flows = [(rng.randrange(900), rng.choice([0, 40]), rng.randrange(1, 6)) for _ in range(60)]
    pack = chosen(conn_log(tmp_path, *rows))
    batches = (
        table(*({"start_time": (TEN + at) * 10**9, "duration": float(s), "src_port": p} for at, s, p in some))
        for some in (flows[:25], flows[25:])
    )
    tally = Tally.total(label_table(batch, pack).tally for batch in batches)
    expected = [
        any(
            port == own and at - 1 <= start + length and start <= at + seconds + 1
            for at, seconds, port in flows
        )
        for start, length, own, _ in rows
    ]
    assert mask_of(tally.met_rows, len(rows)).tolist() == expected
    assert 20 < sum(expected) < 180


def test_an_alert_labels_its_connection_in_its_own_vlan(tmp_path):
    events = alert("11:00:00", 40000, "A", vlan=[42]) + alert("11:00:00", 40000, "B", vlan=[10, 20])
    pack = chosen(written(tmp_path, events, "eve.json"))
    flows = [
        {"outer_vlan": outer, "inner_vlan": inner} for outer, inner in [(42, 0), (10, 20), (10, 0), (0, 0)]
    ]
    assert column("label", pack, *flows) == ["A", "B", "BENIGN", "BENIGN"]
    assert column("label", pack, {}) == ["A"]


def test_flows_that_ran_during_an_alert_on_a_tunnel_are_not_called_benign(tmp_path):
    events = "".join(alert(f"11:{minute:02}:00", 2152, "GTP", proto="UDP") for minute in range(60))
    pack = chosen(written(tmp_path, events, "eve.json"))
    starts = [nanoseconds(f"2020-01-01T{time}") for time in ("09:50", "10:07", "10:59", "11:10")]
    flows = table(*({"start_time": start} for start in starts))
    flows = flows.append_column("end_time", flows["start_time"])
    assert label_table(flows, pack).table["label"].to_pylist() == ["BENIGN", None, None, "BENIGN"]
