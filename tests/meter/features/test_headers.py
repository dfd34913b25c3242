"""The sets `ip`, `netflow` and `vlan`, and the NetFlow layouts."""

import csv

import pyarrow.parquet as pq
import pytest

import flowlab
from fixtures import frames
from fixtures.files import Frame
from fixtures.frames import ACK, SYN
from flowlab.learn.models.folder import load_model
from flowlab.sources.flow_source import open_flows
from tests.meter.features import plain_bytes, plain_headers
from tests.meter.support import WEEK, column, rows_in
from tests.meter.test_real_captures import DECODABLE, each
from tests.meter.traffic import START, A, B, busy, in_turn, one_hop_on, tagged, with_copies
from tests.support import needs_real_data

# That of the University of Queensland's files.
TITLES = """
FLOW_START_MILLISECONDS FLOW_END_MILLISECONDS IPV4_SRC_ADDR L4_SRC_PORT IPV4_DST_ADDR L4_DST_PORT PROTOCOL
L7_PROTO IN_BYTES IN_PKTS OUT_BYTES OUT_PKTS TCP_FLAGS CLIENT_TCP_FLAGS SERVER_TCP_FLAGS
FLOW_DURATION_MILLISECONDS DURATION_IN DURATION_OUT MIN_TTL MAX_TTL LONGEST_FLOW_PKT SHORTEST_FLOW_PKT
MIN_IP_PKT_LEN MAX_IP_PKT_LEN SRC_TO_DST_SECOND_BYTES DST_TO_SRC_SECOND_BYTES RETRANSMITTED_IN_BYTES
RETRANSMITTED_IN_PKTS RETRANSMITTED_OUT_BYTES RETRANSMITTED_OUT_PKTS SRC_TO_DST_AVG_THROUGHPUT
DST_TO_SRC_AVG_THROUGHPUT NUM_PKTS_UP_TO_128_BYTES NUM_PKTS_128_TO_256_BYTES NUM_PKTS_256_TO_512_BYTES
NUM_PKTS_512_TO_1024_BYTES NUM_PKTS_1024_TO_1514_BYTES TCP_WIN_MAX_IN TCP_WIN_MAX_OUT ICMP_TYPE ICMP_IPV4_TYPE
DNS_QUERY_ID DNS_QUERY_TYPE DNS_TTL_ANSWER FTP_COMMAND_RET_CODE SRC_TO_DST_IAT_MIN SRC_TO_DST_IAT_MAX
SRC_TO_DST_IAT_AVG SRC_TO_DST_IAT_STDDEV DST_TO_SRC_IAT_MIN DST_TO_SRC_IAT_MAX DST_TO_SRC_IAT_AVG
DST_TO_SRC_IAT_STDDEV Label Attack
"""
HEADER = TITLES.split()


def assert_equals_the_reference(lab, path):
    dataset, table = lab.folder / "dataset", lab.folder / "netflow.parquet"
    flowlab.build(path, out=dataset, features="ip,netflow", rules="none", keep_duplicates=True, tunnels=False)
    flowlab.export(dataset, format="netflow-v3", out=table)
    ours = pq.read_table(dataset / "flows")
    exported = dict(zip(ours["flow_id"].to_pylist(), pq.read_table(table).to_pylist(), strict=True))
    rows = rows_in(ours)
    for row, packets in zip(rows, plain_bytes.packets_of(path, rows), strict=True):
        seen = [plain_headers.with_headers(*pair) for pair in packets]
        wanted = plain_headers.ip_set(seen, (row["src_ip"], row["src_port"]))
        assert {name: row[name] for name in wanted} == wanted
        assert exported[row["flow_id"]] == plain_headers.netflow(seen) | {"Label": None, "Attack": None}


def test_random_traffic_gives_the_values_of_the_reference(lab, shrink_batches):
    shrink_batches()
    assert_equals_the_reference(lab, lab.save(busy(3)))


@needs_real_data
@each(DECODABLE)
def test_real_captures_give_the_values_of_the_reference(lab, path):
    assert_equals_the_reference(lab, path)


def test_a_dropped_copy_leaves_no_trace(lab):
    talk = in_turn([frames.tcp(A, B, SYN, ip_id=1), frames.tcp(A, B, ACK, b"abc", 2, seq=1)])
    [row] = lab.rows(with_copies(talk, 1000, one_hop_on), features="ip")
    assert (row["fwd_ip_bytes"], row["fwd_ttl_min"], row["fwd_ttl_max"]) == (83, 64, 64)


def test_own_features_read_ttls_and_ip_lengths(lab):
    @flowlab.feature
    def mixed(flow):
        return flow.ip_length.sum() * 1000 + flow.ttl[0]

    rows = lab.rows(busy(2), features=["ip", "netflow", mixed])
    assert column(rows, "mixed") == [
        (row["fwd_ip_bytes"] + row["bwd_ip_bytes"]) * 1000
        + row["bwd_ttl_first" if row["nf_direction"] else "fwd_ttl_first"]
        for row in rows
    ]


def test_vlan_ids_come_from_the_first_two_tags(lab):
    packet = frames.ethernet(frames.udp(A, B, b"x"))
    stacks = [packet, tagged(packet, 5), tagged(tagged(tagged(packet, 1), 7), 4094)]
    rows = lab.rows([Frame(START + n * 10**12, each) for n, each in enumerate(stacks)], features="vlan")
    assert [(row["outer_vlan"], row["inner_vlan"]) for row in rows] == [(0, 0), (5, 0), (4094, 7)]


@pytest.fixture(scope="module")
def tuesday(tmp_path_factory):
    out = tmp_path_factory.mktemp("headers") / "dataset"
    flowlab.build(next(WEEK.glob("Tuesday*")), out=out, rules="cicids2017", features="ip,netflow")
    return out


@pytest.mark.parametrize("version", [2, 3])
def test_a_netflow_export_has_the_published_header_and_is_read_as_netflow(tuesday, tmp_path, version):
    flowlab.export(tuesday, format=f"netflow-v{version}", out=(out := tmp_path / "flows.csv"))
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert list(rows[0]) == (HEADER if version == 3 else HEADER[2:45] + HEADER[-2:])
    assert {(row["Label"], row["Attack"] == "Benign") for row in rows} == {("0", True), ("1", False)}
    source, ours, theirs = open_flows(out), flowlab.read(tuesday), flowlab.read(out)
    assert source.format.meter == "nProbe NetFlow"
    assert "dns_query_type" in source.feature_names
    assert theirs["pkt_count"].to_pylist() == ours["pkt_count"].to_pylist()
    assert theirs["label"].to_pylist() == [
        label.replace("BENIGN", "Benign") for label in ours["label"].to_pylist()
    ]


def test_ttl_is_no_model_input_unless_a_recipe_keeps_it(tuesday, tmp_path):
    def inputs(name, text):
        (recipe := tmp_path / f"{name}.yaml").write_text(text)
        flowlab.train(tuesday, recipe=recipe, models=["lightgbm"], out=tmp_path / name)
        return set(load_model(tmp_path / name).detector.encoder.features)

    assert [name for name in inputs("plain", "seeds: 1\n") if "ttl" in name] == []
    assert [name for name in inputs("kept", "seeds: 1\nkeep: [fwd_ttl_min]\n") if "ttl" in name] == [
        "fwd_ttl_min"
    ]
