"""Tables as they are published, resaved or never seen before: synthetic ones, and real rows where at hand."""

import json
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import flowlab
from flowlab import FlowlabError, ReadOptions
from flowlab.sources.flow_source import open_flows
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.flow_table import FlowTable
from flowlab.tables.formats import FORMATS
from flowlab.tables.sheets import read_sheet, sheet_batches
from tests.support import REAL_DATA, needs_real_data
from tests.tables import headers

CASES, OTHER = Path(__file__).with_name("cases"), REAL_DATA / "other"


def read(path, **options):
    source = open_flows(path, ReadOptions(**options), only_copies=True)
    source.plan = FlowTable(
        TableFile(path) if isinstance(path, Path) else MemoryTable(path), ReadOptions(**options)
    ).plan
    return source, source.table()


@pytest.fixture
def typed(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "t.csv").write_text(text)
        return read(tmp_path / "t.csv", **options)

    return write_and_read


def inputs(file):
    return {name for name, role in file.roles.items() if role.kind == "input"}


def first(table, *names):
    return [table[name][0].as_py() for name in names]


def utc(time):
    return pd.Timestamp(time, tz="UTC")


@pytest.mark.parametrize(
    ("name", "meter", "label", "no_inputs", "some_inputs"),
    [
        ("ton-iot.csv", "Zeek of ToN-IoT", "ddos", "start_time is_attack src_port", "proto src_bytes"),
        ("bot-iot.csv", "Argus of Bot-IoT", "DoS", "subcategory end_time pkseqid seq src_ip", "duration"),
        ("resave-attack-number.csv", "CICFlowMeter of CIC-IDS2017", "BENIGN", "attack_number", "dst_port"),
        ("resave-index-reset.csv", "CICFlowMeter of CIC-IDS2017", "BENIGN", "index", "duration"),
        ("resave-attack-type.csv", "CICFlowMeter of CIC-IDS2017", "Normal Traffic", "label", "duration"),
        ("resave-coded-times.csv", "CICFlowMeter of CIC-IDS2017", "XSS", "timestamp source_ip", "protocol"),
        ("resave-alphabetic-codes.csv", "UNSW-NB15 training and testing sets", "0", "is_attack", "sttl"),
        ("cic-fork.csv", "unknown", "1", "timestamp src_ip dst_ip src_port", "dst_port flow_duration"),
        ("ciciot2023.csv", "CICIoT2023", "BenignTraffic", "label", "ciciot_duration protocol_type"),
        ("rustiflow.csv", "RustiFlow", "1", "category subcategory src_ip dst_ip", "fwd_pkt_count"),
        ("cidds.csv", "NetFlow of CIDDS", "victim", "attacktype attackid date_first_seen", "bytes flags"),
        ("ntlflowlyzer.csv", "NTLFlowLyzer", "DDoS_LOIT", "timestamp ntl_flow_id", "handshake_duration"),
    ],
)
def test_meter_label_and_inputs_need_no_option(name, meter, label, no_inputs, some_inputs):
    file, table = read(CASES / name)
    assert (file.format.meter, *first(table, "label")) == (meter, label)
    assert set(no_inputs.split()) <= set(table.column_names) - inputs(file)
    assert set(some_inputs.split()) <= inputs(file)


def test_times_that_need_an_option_say_which():
    file, table = read(CASES / "cic-fork.csv")
    assert "--date-order dmy or mdy, and --timezone" in file.plan.warnings[0]
    file, table = read(CASES / "cic-fork.csv", date_order="dmy", timezone="+02:00")
    assert (file.plan.warnings, *first(table, "start_time")) == ([], utc("2020-09-01 04:12"))


@pytest.mark.parametrize("language", ["es", "zh"])
def test_the_local_word_for_pm(language):
    _, table = read(CASES / f"cicflowmeter-{language}.csv", timezone="UTC")
    assert first(table, "start_time") == [utc("2021-07-24 16:10:48")]


def test_nfdump():
    file, table = read(CASES / "nfdump.csv", timezone="UTC")
    assert table["src_port"].to_pylist() == [40000, 40001, 40002]
    assert first(table, "src_ip", "protocol", "start_time") == ["192.0.2.1", 6, utc("2025-01-14 13:32:01")]
    assert file.skipped_rows == {"summary": 3}
    with pytest.raises(FlowlabError, match="-o csv"):
        read(CASES / "nfdump-text.txt")


def test_nfdump_1_7(typed):
    file, table = typed(
        "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n"
        "2024-01-02 03:04:05.678,1.500,17,192.0.2.1,5,192.0.2.2,53,2,100,1\n",
        timezone="UTC",
    )
    assert file.format.meter == "nfdump"
    assert first(table, "end_time", "pkt_count", "protocol") == [utc("2024-01-02 03:04:07.178"), 2, 17]


def test_zeek_in_1970():
    _, table = read(CASES / "zeek-1970-conn.log")
    assert table["start_time"].to_pylist() == [utc(f"1970-01-01 00:00:{each}.5") for each in (11, 12, 13)]


@pytest.mark.parametrize(
    ("name", "column", "written", "value"),
    [
        ("cidds.csv", "Bytes", "1.2 M", 1_200_000),
        ("cidds.csv", "attackID", "---", None),
        ("ntlflowlyzer.csv", "handshake_duration", "not a complete handshake", None),
    ],
)
def test_words_in_columns_of_numbers(name, column, written, value):
    rows = pd.read_csv(CASES / name, dtype=str)[column].str.strip() == written
    found = read(CASES / name)[1][column.lower()]
    assert set(found.filter(rows.to_numpy()).to_pylist()) == {value}
    assert not pa.types.is_string(found.type)


def test_either_of_two_labels():
    file, table = read(CASES / "darknet2020.csv", timezone="UTC")
    assert (first(table, "label"), file.roles["label_1"].kind) == (["VPN"], "label")
    assert '--column "label=Label" or --column "label=Label.1"' in file.plan.ambiguities[0]
    file, table = read(CASES / "darknet2020.csv", timezone="UTC", columns={"label": "Label.1"})
    assert (first(table, "label"), file.roles["cic_label"].kind) == (["P2P"], "label")
    assert not file.plan.ambiguities


@pytest.mark.parametrize("second", ["Label", "Label.1"])
def test_a_repeated_label_must_agree_in_every_row(typed, second):
    text = f"n,Label,{second}\n" + "1,BENIGN,BENIGN\n" * 300 + "2,,\n"
    file, _ = typed(text)
    assert (file.plan.ambiguities, file.plan.warnings, inputs(file)) == ([], [], {"n"})
    text += "3,,DoS\n"
    with pytest.raises(FlowlabError, match=r'row 303: .*--column "label=Label.1"'):
        typed(text)
    assert typed(text, columns={"label": "Label"})[1]["label"][-1].as_py() is None
    assert typed(text, columns={"label": "Label.1"})[1]["label"][-1].as_py() == "DoS"


def test_a_finer_label_falls_back_on_the_coarser():
    _, table = read(CASES / "cidds.csv", columns={"label": "attackType"})
    written = pd.read_csv(CASES / "cidds.csv")
    expected = written["attackType"].where(written["attackType"] != "---", written["class"])
    assert table["label"].to_pylist() == expected.tolist()


@pytest.mark.parametrize(
    "header",
    [
        "Source IP,Source Port,Destination IP,Destination Port,Proto,Timestamp,Attack Type",
        "sIP,sPort,dIP,dPort,protocol,sTime,class",
        "client_addr,client_port,server_addr,server_port,ip_proto,first_seen,Verdict",
        "ip.src,srcport,ip.dst,dstport,l4_proto,flow_start_ms,type",
    ],
)
def test_usual_names_in_an_unknown_table(typed, header):
    file, table = typed(f"{header},size\n192.0.2.1,1234,::1,80,tcp,1499188205250,Normal,3\n")
    names = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol", "start_time", "label")
    assert first(table, *names) == ["192.0.2.1", 1234, "::1", 80, 6, utc("2017-07-04 17:10:05.25"), "Normal"]
    assert (file.format.meter, file.plan.warnings) == ("unknown", [])


def test_a_usual_name_needs_fitting_values(typed):
    file, _ = typed("source,time,sport,predicted\nsensor-1,0.25,tennis,BENIGN\n")
    assert file.column_names == ("source", "time", "sport", "predicted")


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("a,b,n\n192.0.2.1,192.0.2.2,1\n", '--column "src_ip=a" --column "dst_ip=b"'),
        ("first,second,n\nNormal,benign,1\n", '--column "label=first" or --column "label=second"'),
    ],
)
def test_real_ambiguity_stops_a_result_and_names_the_option(typed, tmp_path, caplog, text, option):
    file, _ = typed(text)
    assert inputs(file) == {"n"}
    path = tmp_path / "t.csv"
    for command in (
        partial(flowlab.diff, path),
        flowlab.audit,
        partial(flowlab.train, out=tmp_path / "model"),
    ):
        with pytest.raises(FlowlabError, match=option):
            command(path)
    assert flowlab.read(path)["n"].to_pylist() == [1]
    assert option in caplog.text


def test_a_diff_takes_no_flow_for_an_instant_whose_duration_lacks_a_unit(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("saddr,sport,daddr,dport,proto,ts,dur\n::1,1,::2,2,6,1499188205,1500\n")
    with pytest.raises(FlowlabError, match='--column "duration=dur:s"'):
        flowlab.diff(path, path)
    assert flowlab.diff(path, path, options=ReadOptions({"duration": "dur:ms"})).unchanged.old == 1


@pytest.mark.parametrize("title", ["Timestamp", "Start"])
@pytest.mark.parametrize(("cell", "cause"), [("42920.5", "count of days"), ("28:33.1", "lost digits")])
def test_times_that_a_spreadsheet_changed_are_named_and_no_input(typed, tmp_path, title, cell, cause):
    file, _ = typed(f"saddr,sport,daddr,dport,proto,{title},n\n::1,1,::2,2,6,{cell},1\n")
    assert cause in file.plan.warnings[0]
    assert file.roles[title.lower()].kind == "time"
    with pytest.raises(FlowlabError, match=cause):
        flowlab.diff(tmp_path / "t.csv", tmp_path / "t.csv")


@pytest.mark.parametrize("title", ["duration", "Flow Duration", "duration_ms"])
def test_durations_may_have_their_units_in_the_cells(typed, title):
    text = f"{title};n\n1500 ms;1\n0,25s;2\n199800 \u00b5s;3\n-;4\n0;5\n"
    assert typed(text)[1]["duration"].to_pylist() == [1.5, 0.25, 0.1998, None, 0]
    assert typed(f"{text}12;6\n")[1]["duration"][-1].as_py() is None


def test_a_diff_takes_no_flow_for_an_instant_whose_duration_is_words(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("saddr,sport,daddr,dport,proto,ts,dur\n::1,1,::2,2,6,1499188205,2 min\n")
    with pytest.raises(FlowlabError, match="'2 min' in 'dur' is no duration"):
        flowlab.diff(path, path)


def test_protocols_beyond_ip_stay_words(typed):
    _, table = typed("protocol,n\nTCP,1\nDNS,2\nTLSv1.2,3\n")
    assert table.select(["protocol", "table_protocol"]).to_pydict() == {
        "protocol": [6, None, None],
        "table_protocol": ["TCP", "DNS", "TLSv1.2"],
    }


def test_a_renamed_column_can_be_kept_as_written(typed):
    _, table = typed("dport,dur_ms\n80,1500\n", keep=("dport", "dur_ms"))
    assert table.to_pylist() == [{"dst_port": 80, "dport": 80, "duration": 1.5, "dur_ms": 1500}]


def test_a_kept_column_has_the_unit_and_type_that_it_was_written_in(typed):
    text = "Flow IAT Mean,Init_Win_bytes_forward,Init_Win_bytes_backward\n2000,1,1\n"
    assert first(typed(text)[1], "flow_iat_mean") == [0.002]
    assert first(typed(text, keep=("flow_iat_mean",))[1], "flow_iat_mean") == [2000]
    text = "dst_host_srv_count,srv_serror_rate,service\n1,1,7\n"
    assert first(typed(text, keep=("service",))[1], "service") == [7]


def test_icmp_type_and_code_are_a_whole_port(typed):
    rows = "ICMP ,0,  3.3\nICMP ,0, 3.10\nICMP6,0,134.0\nTCP  ,5, 80.0\nICMP ,0,2048\n"
    _, table = typed(
        "Src IP Addr,Proto,Src Pt,Dst Pt\n" + "".join(f"a,{row}" for row in rows.splitlines(True))
    )
    assert table["dst_port"].equals(pa.chunked_array([[771, 778, 34304, 80, 2048]]))


def test_a_label_added_to_a_zeek_log_and_not_to_its_types(typed):
    log = "#fields\tid.orig_h\tid.resp_h\tlabel\n#types\taddr\taddr\n::1\t::2\tScan\n#close\t2020\n"
    file, table = typed(log * 2)
    assert table["label"].to_pylist() == ["Scan"] * 2
    assert next(file.batches()).rows.tolist() == [3, 7]


def test_iot23_saved_as_csv_with_its_last_columns_joined(typed):
    text = "id.orig_h,id.resp_h,tunnel_parents   label   detailed-label\n::1,::2,-   Malicious   C&C\n"
    assert first(typed(text)[1], "label", "detailed_label") == ["Malicious", "C&C"]


def test_the_numbers_that_pandas_gives_nameless_columns_are_no_flow(typed):
    row = ",".join(["0", "tcp", "http", "SF", *"0" * 37, "normal", "21"])
    assert typed(",".join(map(str, range(43))) + f"\n{row}\n")[1]["label"].to_pylist() == ["normal"]


def test_a_copy_that_was_scaled_and_one_hot_coded(typed):
    header = "Unnamed: 0.1,Total Fwd Packets,Total Backward Packets,Protocol,flag_SF"
    file, _ = typed(f"{header}\n0,0.5,0.1,1.0,True\n1,0.2,0.3,0.35,False\n")
    assert inputs(file) == {"fwd_pkt_count", "bwd_pkt_count", "cic_protocol", "flag_sf"}


def test_columns_divided_by_spaces_are_not_taken_for_one(typed):
    with pytest.raises(FlowlabError, match="spaces between its columns"):
        typed("srcaddr dstaddr srcport dstport protocol\n10.0.0.1 10.0.0.2 5 80 6\n")


@pytest.mark.parametrize("per_second", [1, 10**6])
def test_the_data_show_the_unit(typed, per_second):
    rows = "".join(f"{n * per_second / 4},1,{8 * 4 / n},1,1,5,3,9\n" for n in range(1, 6))
    python = "flow_duration,flow_byts_s,flow_pkts_s,fwd_pkts_s,bwd_pkts_s,tot_fwd_pkts,tot_bwd_pkts,x\n"
    java = "Flow Duration,a,Flow Pkts/s,b,c,Tot Fwd Pkts,Tot Bwd Pkts,x\n"
    for header, meter in {python: "Python cicflowmeter", java: "CICFlowMeter of CSE-CIC-IDS2018"}.items():
        file, table = typed(header + rows)
        assert (file.format.meter, table["duration"].to_pylist()) == (meter, [0.25, 0.5, 0.75, 1, 1.25])


@pytest.mark.parametrize("format", [each for each in FORMATS if each.header], ids=lambda each: each.meter)
def test_a_file_without_a_header_is_known_by_its_width_and_its_words(typed, format):
    names = format.header.split()
    protocol = format.columns["protocol"].partition("|")[0]
    file, _ = typed(",".join("tcp" if name == protocol else "1" for name in names) + "\n")
    assert file.format.meter == format.meter
    with pytest.raises(FlowlabError, match="has no header"):
        typed(",".join("1" * len(names)) + "\n")


@pytest.mark.parametrize(
    "header", ["IMPROVED", "CICFLOWMETER_4", "CICIDS2017", "CICIDS2018", "LYCOS", "UNSW_SETS", "CTU13"]
)
def test_a_copy_under_our_names_is_still_its_meters(typed, header):
    header = getattr(headers, header)
    times = {"Timestamp": "2017-07-06 15:00:00Z", "timestamp": 1499188205250000, "StartTime": 1499188205}
    cells = {name: times.get(name, 7) for name in map(str.strip, header.split(","))}
    cells |= {name: 1 for name in cells if name == "label"}
    file, table = typed(headers.csv_text(header, cells, cells))
    frame = table.to_pandas().iloc[1:]
    for again, copy in (typed(frame.to_csv()), read(pa.Table.from_pandas(frame))):
        assert (again.format.meter, again.feature_names) == (file.format.meter, file.feature_names)
        numbers = [name for name in file.feature_names if not pa.types.is_string(table[name].type)]
        assert copy.select(numbers).to_pylist() == table.select(numbers).to_pylist()[1:]


EVENTS = [
    {"event_type": "stats", "stats": {"uptime": 1}},
    {"event_type": "alert", "src_ip": "192.0.2.9", "alert": {"signature": "a/b 'c'"}, "flow": {"start": 1}},
    {
        "timestamp": "2021-06-06T15:00:00.000000+0200",
        "event_type": "flow",
        "src_ip": "192.0.2.1",
        "dest_ip": "192.0.2.2",
        "proto": "IPv6-ICMP",
        "flow": {
            "pkts_toserver": 2,
            "pkts_toclient": 1,
            "start": "2021-06-06T16:00:00.250000+0200",
            "end": "2021-06-06T16:00:01.750000+0200",
        },
    },
]


def test_eve_as_flows_and_as_a_sheet(typed, tmp_path):
    file, table = typed("\n\n".join(map(json.dumps, EVENTS)))
    found = first(table, "start_time", "duration", "pkt_count", "protocol")
    assert found == [utc("2021-06-06 14:00:00.25"), 1.5, 3, 58]
    [batch] = file.batches(["src_ip"])
    assert (batch.rows.tolist(), file.skipped_rows) == ([5], {"blank": 2, "other event": 2})
    assert read_sheet(tmp_path / "t.csv").columns["alert_signature"].to_pylist() == ["", "a/b 'c'", ""]
    assert list(next(sheet_batches(tmp_path / "t.csv", ["src_ip", "absent"])).columns) == ["src_ip"]
    with pytest.raises(FlowlabError, match="row 3: it is not one whole JSON record"):
        typed("\n".join(map(json.dumps, EVENTS))[:-9])


def test_the_records_of_watch_are_our_flows(typed):
    row = {"flow_id": 2**60 + 1, "connection_id": 1, "piece": 0, "duration": 1 / 3, "pkt_count": 3}
    timeouts = {"start_time": "2021-06-06T14:00:00.123456789Z", "idle_timeout": 30.0, "active_timeout": 0}
    file, table = typed("\n".join(map(json.dumps, [*EVENTS[:2], EVENTS[2] | {"flowlab": row | timeouts}])))
    assert (file.format.meter, file.format.timeouts) == ("flowlab", (30, None))
    assert first(table, *row, "start_time") == [*row.values(), utc("2021-06-06 14:00:00.123456789")]
    assert file.feature_names == ("duration", "pkt_count")


@needs_real_data
def test_real_python_cicflowmeter():
    file, table = read(OTHER / "python-cicflowmeter.csv", timezone="UTC")
    written = pd.read_csv(OTHER / "python-cicflowmeter.csv", dtype=str)
    assert (file.format.meter, "fwd_byte_count" in file.column_names) == ("Python cicflowmeter", False)
    assert table["duration"].to_pylist() == list(map(float, written["flow_duration"]))


@needs_real_data
def test_real_cic_ddos2019_either_side_of_the_change_of_clocks():
    file, december = read(OTHER / "cic-ddos2019" / "DrDoS_NTP.csv")
    assert first(december, "start_time") == [utc("2018-12-01 13:17:11.183810")]
    assert december["simillarhttp"].type == pa.string()
    assert {file.roles[name].kind for name in ("simillarhttp", "inbound")} == {"added"}
    _, november = read(OTHER / "cic-ddos2019" / "UDP.csv")
    assert first(november, "start_time") == [utc("2018-11-03 13:42:57.176671")]


@needs_real_data
def test_real_iot23_by_its_detailed_label():
    file, table = read(OTHER / "iot23-34-1-conn.log.labeled", columns={"label": "detailed-label"})
    counts = {"DDoS": 14_394, "C&C": 6_706, "Benign": 1_923, "PartOfAHorizontalPortScan": 122}
    assert table["label"].to_pandas().value_counts().to_dict() == counts
    assert (file.roles["zeek_label"].kind, file.roles["proto"].kind) == ("label", "input")


@needs_real_data
def test_real_nsl_kdd_suricata_and_bot_iot():
    file, table = read(OTHER / "nsl-kdd-test.txt")
    assert (len(table), len(inputs(file)), file.roles["difficulty"].kind) == (2000, 41, "added")
    records = map(json.loads, (OTHER / "suricata-eve.json").read_text().splitlines())
    starts = [pd.Timestamp(each["flow"]["start"]) for each in records if each["event_type"] == "flow"]
    assert read(OTHER / "suricata-eve.json")[1]["start_time"].to_pylist() == starts
    _, table = read(OTHER / "bot-iot-ground-truth.csv")
    assert table["label"].to_pandas().value_counts().to_dict() == {"Theft": 118, "Normal": 24}


@needs_real_data
def test_real_zeek_and_nfstream_agree_on_icmpv6():
    def senders(name):
        frame = read(OTHER / name)[1].to_pandas()
        return set(frame[frame.protocol == 58].src_ip)

    assert senders("zeek-conn.log") == senders("nfstream-same-capture.csv") != set()
    fingerprints = read(OTHER / "nfstream-dhcp.csv")[1]["client_fingerprint"].to_pylist()
    assert any(each.startswith("1,28,2,3") for each in filter(None, fingerprints))


@needs_real_data
def test_real_argus_and_unsw_raw_rows():
    _, argus = read(OTHER / "argus.binetflow", timezone="UTC")
    assert first(argus, "start_time", "dst_port", "pkt_count") == [utc("2019-04-04 16:23:00.32501"), 53, 2]
    file, unsw = read(OTHER / "unsw-nb15-raw.csv")
    assert (file.format.meter, len(unsw)) == ("UNSW-NB15 raw files", 300)
    assert first(unsw, "src_ip", "start_time", "label") == [
        "59.166.0.0",
        utc("2015-01-22 11:50:14"),
        "Normal",
    ]
