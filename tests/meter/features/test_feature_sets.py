import base64
import hashlib
import json
import statistics
from ipaddress import ip_address
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import flowlab
from fixtures import frames
from fixtures.files import SECOND, Frame
from fixtures.frames import ACK, PSH, RST, SYN, URG
from flowlab.sources.flow_source import open_flows
from tests.exports.support import CAPTURES
from tests.meter.support import WEEK, column, flows_of
from tests.meter.traffic import START, A, B, busy, wrapped
from tests.support import call_flowlab, needs_real_data

ALL = "cic,sequence:4,community-id,app"
EXTRAS = [feature for features in flowlab.FEATURE_SETS.values() for feature in features]


def test_the_catalogue_describes_the_columns_and_the_model_inputs(lab):
    flowlab.build(lab.save(busy(0, 50)), out=(week := lab.folder / "all"), features=flowlab.FEATURE_SETS)
    table = pq.read_table(week / "flows")
    stored = [
        (field.name, str(field.type).replace("element: ", "").replace(" not null", ""))
        for field in table.schema
    ]
    assert stored[9 + 71 : -5] == [(feature.name, feature.type) for feature in EXTRAS]
    inputs = tuple(feature.name for feature in (*flowlab.FEATURES, *EXTRAS) if feature.is_model_input)
    assert open_flows(week).feature_names == inputs
    assert not {"dns_query", "tls_server_name", "http_host", "community_id", "pkt_lens"} & set(inputs)


def test_flows_gives_the_rows_that_build_writes(week):
    streamed = pa.Table.from_batches(flowlab.flows(WEEK, rules="cicids2017", features=ALL))
    assert streamed.equals(pq.read_table(week / "flows"))


def test_sets_change_no_other_column_and_do_not_depend_on_batches(lab, shrink_batches):
    plain, rich = lab.rows(busy(1)), lab.rows(busy(1), features=f"{ALL},ip,zeek,netflow")
    assert [{name: row[name] for name in plain[0]} | {"capture": ""} for row in rich] == [
        row | {"capture": ""} for row in plain
    ]
    shrink_batches()
    assert flows_of(lab.folder / "capture1.pcap", features=f"{ALL},ip,zeek,netflow") == rich


@pytest.mark.parametrize(
    ("asked", "recorded"),
    [
        ("app, CIC,,cic", ["cic", "app"]),
        (["Community_ID", "sequence"], ["sequence:20", "community-id"]),
        ("sequence=007", ["sequence:7"]),
        ("", []),
    ],
)
def test_spellings_of_one_choice_are_recorded_alike(lab, asked, recorded):
    assert lab.build([], features=asked).manifest["settings"]["features"] == recorded


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("comunity-id", "Did you mean 'community-id'"),
        ("sequence:0", "give 1 to 10000"),
        ("sequence:ten", "give 1 to 10000"),
        ("sequence:3,sequence:4", "Keep one"),
        ("cic:3", "no set 'cic:3'"),
        ([len], "neither a set's name nor a function"),
    ],
)
def test_a_bad_choice_is_explained(lab, asked, message):
    with pytest.raises(flowlab.FlowlabError, match=message):
        lab.rows(busy(1, 5), features=asked)


def test_a_pack_brings_in_the_set_that_it_needs(lab):
    pack = lab.save(
        b"covers: always\nrules:\n- {id: reset, label: Reset, where: bwd_rst_flag_count > 0}\n", "pack.yaml"
    )
    capture = lab.save(
        wrapped([Frame(START, frames.tcp(A, B, SYN)), Frame(START + 1, frames.tcp(B, A, RST))])
    )
    done = call_flowlab(
        "build", capture, "--rules", pack, "--features", "sequence:2", "--out", lab.folder / "out"
    )
    manifest = json.loads((lab.folder / "out" / "manifest.json").read_bytes())
    assert (done.returncode, manifest["labels"]) == (0, {"Reset": 1})
    assert manifest["settings"]["features"] == ["cic", "sequence:2"]


def test_cic_and_sequence_of_a_worked_example(lab):
    script = [  # seconds, sender, flags, payload, seq, window
        (0, A, SYN, 0, 1, 100),
        (0.5, B, SYN | ACK, 0, 9, 0),
        (1, A, PSH | ACK | URG, 30, 2, 101),
        (7, A, PSH | ACK | URG, 30, 2, 101),
        (14, B, PSH | ACK, 90, 10, 200),
        (16, B, PSH | ACK, 90, 10, 201),
        (16, B, PSH | ACK, 90, 10, 200),
        (22, B, RST, 0, 100, 7),
    ]
    packets = [
        Frame(
            START + int(time * SECOND),
            frames.tcp(
                src,
                B if src is A else A,
                flags,
                bytes(size),
                number,
                seq=seq,
                win=window,
                opts=b"\1" * 4 * (src is A),
            ),
        )
        for number, (time, src, flags, size, seq, window) in enumerate(script)
    ]
    [row] = lab.rows(wrapped(packets), features="cic,sequence:5")
    sizes = [step[3] for step in script]
    wanted = {
        "fwd_psh_flag_count": 2,
        "fwd_rst_flag_count": 0,
        "fwd_urg_flag_count": 2,
        "fwd_data_pkt_count": 2,
        "bwd_psh_flag_count": 3,
        "bwd_rst_flag_count": 1,
        "bwd_data_pkt_count": 3,
        "fwd_header_min": 24,
        "fwd_iat_total": 7,
        "fwd_retrans_count": 1,
        "fwd_init_win_bytes": 100,
        "bwd_header_min": 20,
        "bwd_iat_total": 21.5,
        "bwd_retrans_count": 1,
        "bwd_init_win_bytes": 200,
        "bwd_last_win_bytes": 7,
        "pkt_len_min": 0,
        "pkt_len_max": 90,
        "first_pkt_len": 0,
        "first_pkt_direction": 0,
        "first_pkt_rst": 0,
        "subflow_count": 5,
        "pkt_len_mean": statistics.mean(sizes),
        "pkt_len_std": statistics.stdev(sizes),
        "burst_mean": 1.5,
        "burst_std": 0.5**0.5,
        "burst_min": 1,
        "burst_max": 2,
        "icmp_type": 0,
        "icmp_code": 0,
    }
    assert {feature.name: row[feature.name] for feature in flowlab.FEATURE_SETS["cic"]} == pytest.approx(
        wanted
    )
    assert (row["pkt_lens"], row["pkt_directions"]) == (sizes[:5], [0, 1, 0, 0, 1])
    assert row["pkt_gaps"] == [0, *(b[0] - a[0] for a, b in pairwise(script[:5]))]


def test_icmp_has_a_type_and_a_code_but_no_window(lab):
    [row] = lab.rows(wrapped([Frame(START, frames.icmp(A.ip, B.ip, (8, 9), b"abc"))]), features="cic")
    assert [row[name] for name in ("icmp_type", "icmp_code", "fwd_init_win_bytes", "first_pkt_len")] == [
        8,
        9,
        0,
        3,
    ]


def test_long_sequences_add_up_to_the_flow(lab):
    for row in lab.rows(busy(2), features="sequence:10000"):
        assert (sum(row["pkt_lens"]), sum(row["pkt_directions"])) == (row["byte_count"], row["bwd_pkt_count"])
        assert sum(row["pkt_gaps"]) == pytest.approx(row["duration"])


def _community_id(row):
    ends = [(ip_address(row[f"{end}_ip"]).packed, row[f"{end}_port"].to_bytes(2)) for end in ("src", "dst")]
    is_one_way = row["protocol"] == 1 and row["src_port"] == 3
    (first, first_port), (second, second_port) = ends if is_one_way else sorted(ends)
    ports = first_port + second_port if row["protocol"] in (1, 6, 17, 58, 132) else b""
    digest = hashlib.sha1(bytes(2) + first + second + bytes([row["protocol"], 0]) + ports).digest()
    return "1:" + base64.b64encode(digest).decode()


def test_community_ids_follow_the_specification(lab):
    high_and_low = Frame(START, frames.udp(frames.Endpoint("fe80::1", 5), frames.Endpoint("2001:db8::1", 9)))
    rows = lab.rows(wrapped([high_and_low]) + busy(3), features="community-id")
    assert len(rows) > 130
    assert column(rows, "community_id") == list(map(_community_id, rows))


@needs_real_data
def test_community_ids_of_the_reference_captures():
    for name, ids in json.loads((CAPTURES / "community-ids.json").read_bytes()).items():
        assert set(column(flows_of(CAPTURES / name, features="community-id"), "community_id")) == set(ids), (
            name
        )
