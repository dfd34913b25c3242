"""Real samples get their published labels."""

import csv
import json
import re
from collections import Counter

import dpkt
import pytest

import flowlab
from flowlab.labels.engine.apply import label_table
from flowlab.truth.packs import load_pack
from tests.labels.support import chosen, stored, written
from tests.support import REAL_DATA, needs_real_data

pytestmark = needs_real_data
OTHER = REAL_DATA / "other"


def labels(source, rules):
    return label_table(flowlab.read(source), chosen(rules)).table["label"].to_pylist()


def test_iot23s_log_gives_each_of_its_flows_the_detailed_label():
    path = OTHER / "iot23-34-1-conn.log.labeled"
    published = [line.split()[-1] for line in path.read_text().splitlines() if line[0] != "#"]
    assert labels(path, path) == ["BENIGN" if label == "-" else label for label in published]


def test_bot_iots_ground_truth():
    path = OTHER / "bot-iot-ground-truth.csv"
    published = [row["category"] for row in csv.DictReader(path.read_text().splitlines(), delimiter=";")]
    assert labels(path, path) == [label.replace("Normal", "BENIGN") for label in published]


def test_unsw_nb15s_raw_rows_as_the_truth():
    path = OTHER / "unsw-nb15-raw.csv"
    published = [row[-2].strip() or "BENIGN" for row in csv.reader(path.read_text().splitlines())]
    assert labels(path, path) == published


def test_suricatas_own_flows_are_attacks_where_it_says_that_they_alerted():
    path = OTHER / "suricata-eve.json"
    events = [json.loads(line) for line in path.read_text().splitlines()]
    alerted = {each["flow_id"] for each in events if each["event_type"] == "alert"}
    expected = [each["flow_id"] in alerted for each in events if each["event_type"] == "flow"]
    assert [label != "BENIGN" for label in labels(path, path)] == expected
    assert any(expected)


def test_the_improved_rows_label_the_packets_behind_them(tmp_path):
    source = REAL_DATA / "cicids2017" / "sql-injection.pcap"
    rules = source.parent / "improved" / "web-attack-sql-injection.csv"
    manifest = flowlab.build(source, rules=rules, clock_offset="auto", out=tmp_path / "out")
    assert (manifest["labels"], manifest["rules"]["clock_offset"]) == ({"Web Attack - SQL Injection": 9}, 0)


def test_the_modbus_samples_packet_labels(tmp_path):
    rules, attacks = OTHER / "modbus-packet-labels.csv", {}
    with (OTHER / "modbus.pcap").open("rb") as file:
        for line, (_, frame) in zip(rules.read_text().split(), dpkt.pcap.Reader(file), strict=True):
            if hasattr(segment := getattr(dpkt.ethernet.Ethernet(frame).data, "data", None), "sport"):
                ports = frozenset({segment.sport, segment.dport})
                attacks[ports] = attacks.get(ports, False) or line.endswith("1")
    flowlab.build(OTHER / "modbus.pcap", rules=rules, out=tmp_path / "out")
    rows = stored(tmp_path / "out", "src_port", "dst_port", "is_attack")
    assert {frozenset(ports): is_attack for *ports, is_attack in rows} == attacks
    assert set(attacks.values()) == {True, False}


@pytest.fixture(scope="module")
def ddos():
    return flowlab.read(OTHER / "cic-ddos2019")


def test_the_published_pack_repeats_every_published_label(ddos):
    assert len(ddos) == 3045
    assert (
        label_table(ddos, load_pack("cicddos2019-published")).table["label"].to_pylist()
        == ddos["label"].to_pylist()
    )


def why_corrected(row):
    """The class that a row should have, and the reason, from its own columns."""
    published, protocol, longest = row["label"], row["protocol"], row["fwd_pkt_len_max"]
    if published == "BENIGN":
        return "BENIGN", "as published"
    if protocol == 0:
        return None, "the meter lost the protocol"
    if published == "DrDoS_NTP":
        return None, "77 minutes before the NTP flood, and nearly all web or SSH"
    if published == "DrDoS_DNS":
        return None, "14 minutes before the DNS flood was found, and after the NTP window"
    if published == "TFTP" and protocol == 6 and not row["fwd_byte_count"]:
        return "Syn", "TCP without payload, while the SYN flood still runs"
    if published == "DrDoS_MSSQL" and protocol == 17 and longest > 900:
        return "DrDoS_LDAP", "large datagrams in the last minute of the LDAP window"
    if published == "DrDoS_UDP" and protocol == 17 and 300 < longest < 450:
        return "DrDoS_SSDP", "datagrams of 300 to 450 bytes inside the SSDP window"
    return {"MSSQL": "DrDoS_MSSQL", "Syn": "Syn"}.get(published, "unexplained"), "as published"


def test_each_difference_of_the_corrected_pack_has_its_reason(ddos):
    expected = [why_corrected(row) for row in ddos.to_pylist()]
    assert label_table(ddos, load_pack("cicddos2019")).table["label"].to_pylist() == [
        label for label, _ in expected
    ]
    assert sorted(Counter(reason for _, reason in expected).values()) == [4, 72, 345, 421, 471, 483, 1249]


def test_the_capture_of_webddos_whose_uploader_moved_it_back_five_hours(tmp_path):
    source, shift = OTHER / "cic-ddos2019-web-retimed.pcap", {"clock_offset": -5 * 3600}
    published = flowlab.build(source, rules="cicddos2019-published", out=tmp_path / "published", **shift)
    assert published["labels"] == {"WebDDoS": published["flows"]}
    corrected = flowlab.build(source, out=tmp_path / "corrected", **shift)
    assert (corrected["rules"]["name"], corrected["labels"]) == ("cicddos2019", {})


def test_a_real_argus_file_with_ctu13s_kinds_of_label(tmp_path):
    header, *lines = (OTHER / "argus.binetflow").read_text().splitlines()
    kinds = {"udp": "From-Normal-V42-Grill", "tcp": "From-Botnet-V42-TCP"}
    rows = [f"{line}flow={kinds.get(line.split(',')[2], 'Background')}" for line in lines]
    rules = written(tmp_path, "\n".join([header, *rows]), "capture.binetflow")
    flows = flowlab.read(OTHER / "argus.binetflow", options=flowlab.ReadOptions(timezone="UTC"))
    pack = chosen(rules, timezone="+02:00", clock_offset=7200)
    expected = [{17: "BENIGN", 6: kinds["tcp"]}.get(protocol) for protocol in flows["protocol"].to_pylist()]
    assert label_table(flows, pack).table["label"].to_pylist() == expected


def test_suricatas_own_alerts_in_a_vlan_and_on_a_tunnel(tmp_path):
    captures = OTHER.parent / "captures"
    tagged, tunnel = (
        captures / "vlan-same-tuple-different-tags.pcap",
        captures / "tunnel-gtp-sequence-numbers.pcap",
    )
    flowlab.build(tagged, rules=OTHER / "suricata-vlan-42.json", out=tmp_path / "vlan")
    assert dict(stored(tmp_path / "vlan", "outer_vlan", "is_attack")) == {0: False, 42: True, 10: False}
    assert flowlab.audit(tmp_path / "vlan").outcomes["agree"] == 3
    flowlab.build(tagged, out=tmp_path / "plain")
    with pytest.raises(flowlab.FlowlabError, match=r"3 flows have this alert's .* --features vlan"):
        flowlab.label(tmp_path / "plain", rules=OTHER / "suricata-vlan-42.json", out=tmp_path / "again")
    assert flowlab.build(tunnel, rules=OTHER / "suricata-gtp.json", out=tmp_path / "gtp")["labels"] == {}


def test_a_log_of_westermos_events_gives_its_makers_counts_of_tcp_packets(tmp_path):
    folder = OTHER.parent / "westermo"
    events = re.findall(r"-- (\S+ \S+) -- \S+ \[(\S+)-(?:START|END)\]", (folder / "events.txt").read_text())
    rows = [
        f"198.18.134.99,*,{start},{end},{name}\n"
        for (start, name), (end, _) in zip(events[::2], events[1::2], strict=True)
    ]
    log = written(tmp_path, "Attacker,Victim,Start,End,Attack\n" + "".join(rows), "log.csv")
    flowlab.build(folder / "capture.zip", rules=log, timezone="Europe/Stockholm", out=tmp_path / "out")
    packets = Counter()
    for protocol, label, count in stored(tmp_path / "out", "protocol", "label", "pkt_count"):
        packets[label] += count if protocol == 6 else 0
    assert +packets == pytest.approx({"BAD-PORTSCAN2": 15_342, "BAD-SSH": 6_172, "GOOD-SSH": 226}, rel=0.01)
