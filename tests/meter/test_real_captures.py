"""Third parties' captures, against tshark, the published rows and the plain reference."""

import base64
import csv
import hashlib
import json
import struct
from collections import Counter, defaultdict
from datetime import datetime
from ipaddress import ip_address

import pytest

from tests.meter.support import assert_agree, column, flows_of
from tests.reference import flows as reference
from tests.reference import packets
from tests.support import REAL_DATA, needs_real_data

pytestmark = needs_real_data

FOLDER, CIC = REAL_DATA / "captures", REAL_DATA / "cicids2017"
ANSWERED = sorted(path.with_suffix("").with_suffix("") for path in FOLDER.glob("*.expected.json"))
BEYOND_THE_REFERENCE = (
    *("link-80211", "link-nflog", "link-ppi", "link-ppp", "link-radiotap"),
    "pcapng-mixed-link-types-comments",  # most of its times lie beyond the year 2262
)
DECODABLE = [path for path in ANSWERED if not path.name.startswith(BEYOND_THE_REFERENCE)]


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def by_five_tuple(rows):
    totals = defaultdict(Counter)
    for row in rows:
        if row["protocol"] not in (6, 17):
            continue
        client, server = ((ip_address(row[f"{end}_ip"]), row[f"{end}_port"]) for end in ("src", "dst"))
        total = totals[row["protocol"], min(client, server), max(client, server)]
        for side, way in zip(("fwd", "bwd"), ("ab", "ba") if client <= server else ("ba", "ab"), strict=True):
            total[f"packets_{way}"] += row[f"{side}_pkt_count"]
            total[f"payload_{way}"] += row[f"{side}_byte_count"]
        total.update({flag: row[f"{flag}_flag_count"] for flag in ("syn", "fin", "rst")})
    return {key: dict(total) for key, total in totals.items()}


def five_tuple(conversation):
    ends = ((ip_address(conversation.pop(end)), conversation.pop(f"{end}_port")) for end in "ab")
    return conversation.pop("protocol"), *ends


def test_all_86_answers_are_found():
    assert len(ANSWERED) == 86


@each(ANSWERED)
def test_flows_sum_to_tsharks_conversations(lab, path):
    answer = json.loads(path.with_name(f"{path.name}.expected.json").read_bytes())
    built = lab.build_files([path], keep_duplicates=True)
    assert by_five_tuple(built.rows) == {five_tuple(each): each for each in answer["conversations"]}
    counted = built.manifest["packets"]
    assert counted["read"] == answer["frames"]
    assert answer["ip_packets"] - answer["fragments"] <= counted["in_flows"] <= answer["ip_packets"]
    if counted["in_flows"] == answer["frames"] > 0 and not built.notes.get("no_time"):
        assert min(column(built.rows, "start_time")) == answer["first_ts_ns"]
        assert max(column(built.rows, "end_time")) == answer["last_ts_ns"]


@each([*DECODABLE, CIC / "sql-injection.pcap", CIC / "friday-opening-retimed.pcap"])
def test_the_reference_agrees(lab, path):
    built = lab.build_files([path], tunnels=False)
    assert_agree(built.rows, reference.rows(path))
    assert built.manifest["notes"]["duplicates"] == reference.count_duplicates(path)


def test_a_published_capture_with_every_packet_twice(lab):
    built = lab.build_files([REAL_DATA / "other" / "cic-ddos2019-web-retimed.pcap"])
    assert built.manifest["packets"] == {"read": 3104, "in_flows": 1552, "skipped": {"duplicate": 1552}}


def test_zeeks_capture_of_one_connection_in_three_vlans():
    assert column(flows_of([FOLDER / "vlan-same-tuple-different-tags.pcap"]), "pkt_count") == [14, 14, 14]


def community_id(row):
    ends = [(ip_address(row[f"{end}_ip"]).packed, row[f"{end}_port"]) for end in ("src", "dst")]
    protocol, pairs = row["protocol"], packets.COUNTER_TYPES.get(row["protocol"])
    (a, a_port), (b, b_port) = ends if pairs and row["src_port"] not in pairs else sorted(ends)
    ports = struct.pack(">HH", a_port, b_port) if protocol in (1, 6, 17, 58, 132) else b""
    digest = hashlib.sha1(b"\0\0" + a + b + bytes([protocol, 0]) + ports).digest()
    return f"1:{base64.b64encode(digest).decode()}"


def test_ports_follow_the_community_id_convention():
    published = json.loads((FOLDER / "community-ids.json").read_bytes())
    assert {name: sorted({*map(community_id, flows_of([FOLDER / name]))}) for name in published} == {
        name: sorted(ids) for name, ids in published.items()
    }


def published_columns():
    """Our name: (the published column, what to multiply it by)."""
    same = {
        "fwd_pkt_count": "Total Fwd Packet",
        "bwd_pkt_count": "Total Bwd packets",
        "bytes_per_s": "Flow Bytes/s",
        "pkts_per_s": "Flow Packets/s",
        "dst_port": "Dst Port",
        "protocol": "Protocol",
        "cwe_flag_count": "CWR Flag Count",
        "bwd_urg_flag_count": "Bwd URG Flags",
    }
    flags = ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "ECE")
    same |= {f"{flag}_flag_count": f"{flag} Flag Count" for flag in flags}
    times = {"duration": "Flow Duration"}
    statistics = ("Mean", "Std", "Min", "Max")
    for side in ("Fwd", "Bwd"):
        same[f"{side}_byte_count"] = f"Total Length of {side} Packet"
        same[f"{side}_header_bytes"] = f"{side} Header Length"
        same[f"{side}_pkts_per_s"] = f"{side} Packets/s"
        same |= {f"{side}_pkt_len_{name}": f"{side} Packet Length {name}" for name in statistics}
    for stem in ("Flow IAT", "Fwd IAT", "Bwd IAT", "Idle"):
        times |= {f"{stem.replace(' ', '_')}_{name}": f"{stem} {name}" for name in statistics}
    groups = ((same, 1), (times, 1e-6))
    return {ours.lower(): (theirs, factor) for group, factor in groups for ours, theirs in group.items()}


def test_the_nine_sql_injection_flows_equal_their_published_rows(lab):
    with (CIC / "improved" / "web-attack-sql-injection.csv").open(newline="") as file:
        published = {int(row["Src Port"]): row for row in csv.DictReader(file)}
    rows = lab.build_files([CIC / "sql-injection.pcap"], rules="cicids2017").rows
    assert len(rows) == 9
    for row in rows:
        theirs = published[row["src_port"]]
        wanted = {ours: float(theirs[name]) * factor for ours, (name, factor) in published_columns().items()}
        start = round(datetime.fromisoformat(theirs["Timestamp"] + "Z").timestamp() * 1e6) * 1000
        wanted |= {"src_ip": theirs["Src IP"], "dst_ip": theirs["Dst IP"], "start_time": start}
        wanted |= {"flow_id": row["flow_id"], "label": "Web Attack - SQL Injection", "attempted": False}
        assert_agree([row], [wanted])
