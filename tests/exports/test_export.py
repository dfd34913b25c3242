import csv
import random
import re
from ipaddress import ip_address

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from yacryptopan import CryptoPAn

import flowlab
from fixtures import frames
from fixtures.files import SECOND, Frame
from fixtures.frames import ACK, SYN, Endpoint
from flowlab import FlowlabError
from flowlab.exports.anonymity import Anonymizer
from flowlab.labels.language.load import shipped_packs
from flowlab.sources.flow_source import open_flows
from flowlab.truth.packs import load_pack
from tests.exports.support import client_hello, dns_question, exchange
from tests.meter.support import WEEK
from tests.meter.traffic import A6, B6, START, A, B, wrapped
from tests.support import REAL_DATA, call_flowlab, needs_real_data

# The key and two addresses of the sample that comes with the authors' implementation of Crypto-PAn.
KEY = bytes.fromhex("1522178d33a4cf80130a5b1649907d10d8988f837979652762574c2d2a842202")
PSEUDONYMS = {"128.11.68.132": "135.242.180.132", "129.118.74.4": "134.136.186.123"}


def exported(dataset, folder, **options):
    flowlab.export(dataset, out=folder / "out.csv", force=True, **options)
    return pd.read_csv(folder / "out.csv")


def agree(ours, theirs):
    if not pd.api.types.is_numeric_dtype(theirs):
        return list(ours) == list(theirs)
    return list(ours) == pytest.approx(list(theirs), rel=1e-9)


def built(lab, packets, pack=None, **options):
    rules = pack and lab.save(f"covers: always\nrules:\n- {pack}\n".encode(), "pack.yaml")
    flowlab.build(lab.save(packets, "secret-host.pcap"), out=lab.folder / "dataset", rules=rules, **options)
    return lab.folder / "dataset"


def test_csv_reads_back_as_the_dataset(week, tmp_path):
    assert flowlab.export(week, out=tmp_path / "out.csv") == {
        "flows": len(flowlab.read(week)),
        "withheld": [],
    }
    stored, again = open_flows(week), open_flows(tmp_path / "out.csv")
    ours, theirs = stored.table(), again.table()
    for name in stored.column_names:
        if not name.startswith(("pkt_lens", "pkt_directions", "pkt_gaps")):
            assert theirs[name].to_pylist() == ours[name].to_pylist(), name
    assert again.feature_names == stored.feature_names


@pytest.mark.parametrize(("layout", "width"), [("cicflowmeter", 94), ("cicflowmeter-2022", 91)])
def test_cicflowmeter_reads_back_with_the_same_labels_and_meanings(week, tmp_path, layout, width):
    assert len(exported(week, tmp_path, format=layout).columns) == width
    again, ours = open_flows(tmp_path / "out.csv"), pq.read_table(week / "flows").to_pandas()
    assert again.meter == "corrected CICFlowMeter"
    keep = ours["protocol"].isin([6, 17]) & (ours["duration"] > 0)
    keep &= (ours["first_pkt_direction"] == 0) & (ours["first_pkt_rst"] == 0)  # where it has no quirk
    shared = [name for name in again.column_names if name in ours and name != "flow_id"]
    assert {"label", "attempted", "start_time", "idle_max", "bwd_rst_flag_count"} < set(shared)
    assert ours["attempted"][keep].any()
    pd.testing.assert_frame_equal(
        again.table().to_pandas()[shared][keep], ours[shared][keep], check_dtype=False, rtol=1e-9
    )


@needs_real_data
@pytest.mark.parametrize(
    ("layout", "differing"),
    [
        ("cicflowmeter-2022", {"id"}),
        (
            "cicflowmeter",
            {
                "Bwd Init Win Bytes",
                *(f"Subflow {side} {what}" for side in ("Fwd", "Bwd") for what in ("Packets", "Bytes")),
            },
        ),
    ],
)
def test_the_nine_published_rows(tmp_path, layout, differing):
    capture = REAL_DATA / "cicids2017" / "sql-injection.pcap"
    call_flowlab("export", capture, "--as", layout, "--out", tmp_path / "ours.csv")
    ours = pd.read_csv(tmp_path / "ours.csv").set_index("Flow ID")
    published = pd.read_csv(REAL_DATA / "cicids2017" / "improved" / "web-attack-sql-injection.csv").set_index(
        "Flow ID"
    )
    published = published.loc[ours.index]
    shared = [name for name in published if name in ours]
    assert len(ours) == len(published) == 9
    assert {name for name in shared if not agree(ours[name], published[name])} == differing
    if layout.endswith("2022"):
        assert list(ours) == list(published)
    else:
        assert set(published) - set(shared) == {"id", "Total TCP Flow Time", "Attempted Category"}


def test_cicflowmeters_own_definitions(lab):
    talk = [
        Frame(
            START + seconds * SECOND,
            frames.tcp(A, B, ACK if seconds else SYN, bytes(10), seconds, seq=seconds),
        )
        for seconds in (0, 2, 4, 50, 51, 100)
    ]
    ping = Frame(START + 200 * SECOND, frames.icmp(A.ip, B.ip, (8, 0), b"abc"))
    dataset = built(
        lab,
        wrapped([*talk, ping]),
        "{id: idle, label: Probe, attempted: harmless, protocol: icmp}",
        features="cic",
    )
    today = exported(dataset, lab.folder, format="cicflowmeter").sort_values("Timestamp").to_dict("list")
    assert today["Total Connection Flow Time"] == [4e6, 51e6, 100e6, 0]
    assert today["Subflow Fwd Bytes"] == [15, 0, 0, 0]
    assert today["Flow Packets/s"] == [0.75, 2, -1, -1]
    assert today["Flow ID"][3] == "10.0.0.9-10.0.0.2-0-0-1"
    assert (today["ICMP Type"], today["Total Length of Fwd Packet"]) == ([-1, -1, -1, 8], [30, 20, 10, 0])
    assert today["Label"] == ["BENIGN"] * 3 + ["Probe - Attempted"]
    then = exported(dataset, lab.folder, format="cicflowmeter-2022").sort_values("Timestamp").to_dict("list")
    assert then["Total TCP Flow Time"] == [4e6, 51e6, 100e6, 0]
    assert (then["Fwd Act Data Pkts"], then["Attempted Category"]) == ([2, 1, 0, 0], [-1, -1, -1, 3])


@pytest.mark.parametrize("layout", ["csv", "cicflowmeter", "cicflowmeter-2022"])
def test_an_empty_dataset_gives_a_header(lab, layout):
    table = exported(built(lab, [], features="cic"), lab.folder, format=layout, anonymize=KEY)
    assert (len(table), len(table.columns) > 90) == (0, True)


def test_refusals_name_the_cure_and_leave_nothing(lab):
    dataset = built(lab, exchange(1, 80, b"x"))
    done = call_flowlab("export", dataset, "--as", "cicflowmeter", "--out", lab.folder / "out.csv")
    assert (done.returncode, "--features cic" in done.stderr) == (2, True)
    with pytest.raises(FlowlabError, match="which is read"):
        flowlab.export(dataset, out=dataset / "manifest.json", force=True)
    next((dataset / "flows").iterdir()).write_bytes(b"PAR1")
    with pytest.raises(FlowlabError, match="not the file that the manifest lists"):
        flowlab.export(dataset, out=lab.folder / "out.csv")
    assert not list(lab.folder.glob("*out.csv*"))


def test_a_name_from_a_packet_is_no_formula(lab):
    dataset = built(lab, exchange(1, 53, dns_question(b'=cmd|"x",1'), udp=True), features="app")
    assert list(exported(dataset, lab.folder)["dns_query"]) == ['\'=cmd|"x",1']


@pytest.mark.parametrize("layout", ["csv", "cicflowmeter"])
def test_anonymizing_leaves_no_address_or_name(lab, layout):
    @flowlab.feature
    def talks_to_secret(flow):
        return 1

    first, second = (Endpoint(address, 53) for address in PSEUDONYMS)
    question = dns_question(b"secret", b"example")
    packets = wrapped(
        [Frame(START, frames.udp(first, second, question)), Frame(START + 1, frames.udp(A6, B6))]
    )
    packets += exchange(1, 443, client_hello(b"secret.example"))
    rule = "{id: secret-from-128.11.68.132, label: Probe, src: 128.11.68.132}"
    dataset = built(lab, packets, rule, features=["cic,sequence,community-id,app", talks_to_secret])
    table = exported(dataset, lab.folder, format=layout, anonymize=KEY)
    text = (lab.folder / "out.csv").read_text()
    assert not re.search(r"secret|128\.11|129\.118|2001:db8|10\.7\.0|10\.0\.0|\"1:|entropy|query_len", text)
    sources, targets = (
        list(table[name]) for name in (("src_ip", "dst_ip") if layout == "csv" else ("Src IP", "Dst IP"))
    )
    assert [sources[0], targets[0]] == list(PSEUDONYMS.values())
    distance = [
        (int(ip_address(a)) ^ int(ip_address(b))).bit_length()
        for a, b in [(sources[1], targets[1]), (A6.ip, B6.ip)]
    ]
    assert distance[0] == distance[1]
    assert "Probe" in text


def test_anonymizing_another_tools_flows_keeps_only_known_columns(lab):
    rows = (
        "flow_id,src_ip,dst_ip,owner,packed,connection_id,end_reason\n"
        "128.11.68.132-80,128.11.68.132,129.118.74.4,secret,2148222084,128.11.68.132-80,reset by secret\n"
        "128.11.68.132-81,128.11.68.132,secret.example,secret,2148222084,,\n"
    )
    flowlab.label(lab.save(rows.encode(), "secret.csv"), rules="none", out=lab.folder / "dataset")
    flowlab.export(lab.folder / "dataset", out=lab.folder / "out.csv", anonymize=KEY)
    rows = csv.DictReader((lab.folder / "out.csv").read_text().splitlines())
    assert {value for row in rows for value in row.values() if value} == {"1", "2", *PSEUDONYMS.values()}


def test_pseudonyms_are_those_of_another_implementation():
    rng, reference = random.Random(0), CryptoPAn(KEY)
    hosts = [ip_address(rng.randbytes(rng.choice([4, 16]))) for _ in range(100)]
    hosts += map(ip_address, ["0.0.0.0", "255.255.255.255", "::", "::1", "fe80::1"])
    expected = [str(ip_address(reference.anonymize(str(host)))) for host in hosts]
    table = pa.table({"src_ip": [*map(str, hosts), "fe80::1%eth0", "::ffff:128.11.68.132", "printer", None]})
    found = Anonymizer(KEY, ()).apply(table)["src_ip"].to_pylist()
    assert found == [*expected, expected[-1], "135.242.180.132", None, None]


@pytest.mark.parametrize("column", ["label", "family"])
@pytest.mark.parametrize(
    "name",
    [
        "run-300-10-7-0-1",
        "010.007.000.001",
        "C2 at 10[.]7[.]0[.]1",
        "From 2001:db8:0:0:0:0:0:9",
        "Sweep of 2001:db8::/32",
        "Spoofing 00:1b:44:11:3a:b7",
        "Beacon to db.corp.example",
        "Scan of PAYROLL_01",
    ],
)
def test_a_class_that_names_a_machine_is_refused(column, name):
    with pytest.raises(FlowlabError, match="would give away"):
        Anonymizer(KEY, ["payroll-01"]).apply(pa.table({column: [name]}))


def test_ordinary_classes_are_not_refused():
    names = [
        "Web attack",
        "CVE-2014-0160",
        "TLS 1.2 downgrade",
        "Scan::Address_Scan",
        "Machine",
        "At 12:30:05",
    ]
    cases = [(names, ["web", "mac"])]
    for pack in map(load_pack, shipped_packs()):
        cases.append(([*pack.taxonomy.families, *pack.taxonomy.families.values()], pack.hosts))
    for names, hosts in cases:
        assert Anonymizer(KEY, hosts).apply(pa.table({"label": names}))["label"].to_pylist() == names


def test_a_label_that_names_one_of_the_packs_hosts_stops_it(lab):
    rule = "{id: all, label: Scan of payroll, dst: payroll}\nhosts: {payroll: 10.0.0.2}"
    with pytest.raises(FlowlabError, match="a host's name, payroll"):
        exported(built(lab, exchange(1, 80, b"x"), rule), lab.folder, anonymize=KEY)
    assert not (lab.folder / "out.csv").exists()


@pytest.mark.parametrize(
    "label", ["Scan from 10.7.0.1", "scan_10_7_0_1", "From 2001:db8::9", "Scan:2001:db8::9"]
)
def test_a_label_that_holds_an_address_stops_it(lab, label):
    dataset = built(lab, exchange(1, 80, b"x"), f"{{id: all, label: '{label}', protocol: tcp}}")
    with pytest.raises(FlowlabError, match="holds an address"):
        exported(dataset, lab.folder, anonymize=KEY)


@pytest.mark.parametrize(
    "saved", [KEY, KEY.hex().encode() + b"\n", b"\xef\xbb\xbf " + KEY.hex().upper().encode() + b"\r\n"]
)
def test_key_files_as_people_save_them(lab, saved):
    dataset = built(lab, wrapped([Frame(START, frames.udp(Endpoint("128.11.68.132"), B))]))
    assert list(exported(dataset, lab.folder, anonymize=lab.save(saved, "key"))["src_ip"]) == [
        "135.242.180.132"
    ]


def test_a_weak_or_typed_key_is_refused_and_not_repeated(week, lab):
    for weak in (b"", b"hunter2\n", KEY.hex()[:-2].encode()):
        with pytest.raises(FlowlabError, match="64 hex digits"):
            exported(week, lab.folder, anonymize=lab.save(weak, "key"))
    with pytest.raises(FlowlabError, match="which is read"):
        flowlab.export(week, out=lab.save(KEY, "key"), anonymize=lab.folder / "key", force=True)
    done = call_flowlab("export", WEEK.parent / "no-dataset", "--out", lab.folder / "x.csv")
    assert (done.returncode, "does not exist" in done.stderr) == (2, True)
    done = call_flowlab("export", week, "--anonymize", KEY.hex(), "--out", lab.folder / "x.csv")
    assert (done.returncode, "key file" in done.stderr, KEY.hex() in done.stderr) == (2, True, False)
