"""Each published format, with its quirks, on synthetic rows."""

import csv
import json
import math

import pandas as pd
import pytest

import flowlab
from flowlab import FlowlabError, ReadOptions
from flowlab.tables.formats import FORMATS
from flowlab.tables.names import tidy
from flowlab.tables.roles import OUR_NAMES
from tests.support import REAL_DATA, needs_real_data
from tests.tables import headers
from tests.tables.headers import csv_text
from tests.tables.support import open_source

SECOND = 10**9


@pytest.fixture
def opened(tmp_path):
    def write_and_open(text, name="flows.csv", columns=None, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_source(tmp_path / name, ReadOptions(**options), columns)

    return write_and_open


def values(source, name):
    return source.table[name].to_pylist()


def utc(*times):
    return [pd.Timestamp(time, tz="UTC") for time in times]


def original(time="6/7/2017 9:15", label="BENIGN", **cells):
    return {"Source IP": "10.0.0.1", "Destination IP": "10.0.0.2", "Timestamp": time, "Label": label} | cells


def test_declarations_use_our_names_and_the_published_ones():
    by_meter = {
        "corrected CICFlowMeter": headers.IMPROVED,
        "CICFlowMeter 4": headers.CICFLOWMETER_4,
        "CICFlowMeter of CIC-IDS2017": headers.CICIDS2017,
        "CICFlowMeter of CSE-CIC-IDS2018": "Flow ID,Src IP,Src Port,Dst IP," + headers.CICIDS2018,
        "LycoSTand": headers.LYCOS,
        "UNSW-NB15 training and testing sets": headers.UNSW_SETS,
        "UNSW-NB15 raw files": headers.UNSW_RAW,
    }
    for each in FORMATS:
        assert set(each.columns) <= OUR_NAMES
        if header := by_meter.pop(each.meter, None):
            theirs = {name.partition(":")[0] for name in each.columns.values()}
            assert theirs <= set(map(tidy, header.split(","))), each.meter
    assert not by_meter


def test_cicids2017_clock_is_local_day_first_and_lacks_pm(opened):
    times = ["6/7/2017 9:15", "6/7/2017 12:59", "6/7/2017 1:00", "7/7/2017 5:02"]
    source = opened(csv_text(headers.CICIDS2017, *map(original, times)))
    assert values(source, "start_time") == utc(
        "2017-07-06 12:15", "2017-07-06 15:59", "2017-07-06 16:00", "2017-07-07 20:02"
    )
    assert source.time_resolution_ns == 60 * SECOND


def test_monday_keeps_its_seconds_beside_the_other_days(tmp_path):
    (tmp_path / "a.csv").write_text(csv_text(headers.CICIDS2017, original("03/07/2017 08:55:58")))
    (tmp_path / "b.csv").write_text(csv_text(headers.CICIDS2017, original("4/7/2017 8:54")))
    source = open_source(tmp_path)
    assert values(source, "start_time") == utc("2017-07-03 11:55:58", "2017-07-04 11:54")
    assert source.resolutions == [SECOND, 60 * SECOND]


@pytest.mark.parametrize(
    "time",
    ["6/7/2017 1:15:00 AM", "2017-07-06 01:15:00", "06.07.2017 01:15", "6/7/17 1:15", "6/7/17 1:15 AM"],
)
def test_cicids2017_clock_survives_a_spreadsheet(opened, time):
    assert values(opened(csv_text(headers.CICIDS2017, original(time))), "start_time") == utc(
        "2017-07-06 16:15"
    )


def test_another_capture_with_the_2017_header_gets_no_assumed_clock(opened):
    text = csv_text(headers.CICIDS2017, original("25/10/2019 3:15"))
    with pytest.raises(FlowlabError, match=r"morning or afternoon.*--clock"):
        opened(text, timezone="UTC")
    with pytest.raises(FlowlabError, match="--timezone"):
        opened(text, clock="24h")
    assert values(opened(text, timezone="UTC", clock="daytime"), "start_time") == utc("2019-10-25 15:15")


@pytest.mark.parametrize("dash", [b"\x96", b"\xef\xbf\xbd", "\u2013".encode(), "\xef\xbf\xbd".encode(), b"-"])
def test_web_attack_dash(opened, dash):
    text = csv_text(headers.CICIDS2017, original(label="Web Attack ? XSS")).encode().replace(b"?", dash)
    assert values(opened(text), "label") == ["Web Attack - XSS"]


@pytest.mark.parametrize("columns", [None, ["label"], ["src_ip", "start_time"]])
def test_empty_rows_and_repeated_headers_are_counted(opened, columns):
    text = csv_text(headers.CICIDS2017, original())
    source = opened(text + ("," * 84 + "\n") * 3 + text, columns=columns)
    assert source.skipped_rows == {"blank": 3, "repeated header": 1}
    assert source.row_numbers.tolist() == [2, 7]
    assert len(source.table) == 2


def test_cicids2017_numbers_are_kept_as_published(opened):
    cells = {"Flow Bytes/s": "NaN", "Flow Packets/s": "Infinity", "Flow IAT Min": -12, "Flow Duration": -1}
    source = opened(
        csv_text(headers.CICIDS2017, original(**cells, **{"Total Length of Bwd Packets": "1.64E+07"}))
    )
    [row] = source.table.to_pylist()
    assert math.isnan(row["bytes_per_s"])
    assert (row["pkts_per_s"], row["flow_iat_min"], row["bwd_byte_count"]) == (math.inf, -12e-6, 16_400_000)
    assert row["end_time"] == row["start_time"]
    assert len(source.feature_names) == 79  # 85, less the repeated column, four identifiers and the label


def test_a_column_with_our_name_and_another_meaning_does_not_take_it(opened):
    names = opened(csv_text(headers.CICIDS2017, original())).column_names
    assert {"cic_syn_flag_count", "cic_active_mean", "cic_flow_id"} <= set(names)
    assert not {"syn_flag_count", "active_mean", "flow_id", "fwd_rst_flag_count"} & set(names)


def test_added_words_are_no_model_input(opened):
    source = opened(csv_text(headers.CICIDS2017 + ",Attack Type", original(**{"Attack Type": "DoS"})))
    assert values(source, "attack_type") == ["DoS"]
    assert "attack_type" not in source.feature_names


def test_machine_learning_csv_has_no_addresses(opened):
    names = headers.CICIDS2017.split(",")
    names[61] += ".1"
    source = opened(csv_text(",".join([names[4], *names[7:]]), {"Destination Port": 80, "Label": "DDoS"}))
    assert (values(source, "dst_port"), values(source, "label")) == ([80], ["DDoS"])
    assert not {"src_ip", "start_time", "protocol"} & set(source.column_names)
    assert len(source.feature_names) == 77


def test_improved_splits_off_attempted_and_hides_it_from_models(opened):
    row = {"Timestamp": "2017-07-06 17:28:33.132998", "Fwd Header Length": -20600, "Bwd RST Flags": 2}
    source = opened(
        csv_text(headers.IMPROVED, row | {"Label": "Botnet - Attempted"}, row | {"Label": "Botnet"})
    )
    assert (values(source, "label"), values(source, "attempted")) == (["Botnet"] * 2, [True, False])
    assert values(source, "start_time") == utc("2017-07-06 17:28:33.132998") * 2
    assert values(source, "bwd_rst_flag_count") == [2, 2]
    assert "fwd_header_bytes" not in source.column_names
    assert not {"id", "attempted_category", "cic_flow_id", "label"} & set(source.feature_names)


def test_a_duration_at_a_rule_s_edge_is_exact(opened):
    microseconds = [199_799, 199_800, 199_984, *range(1, 120_000_000, 99_991)]
    rows = [{"Timestamp": "2017-07-06 17:00:00.000001", "Flow Duration": each} for each in microseconds]
    source = opened(csv_text(headers.IMPROVED, *rows))
    assert values(source, "duration") == [float(f"{each}e-6") for each in microseconds]
    start, end = (source.table[name].cast("int64").to_numpy() for name in ("start_time", "end_time"))
    assert (end - start).tolist() == [each * 1000 for each in microseconds]


def test_a_known_zone_is_not_overridden(opened):
    text = csv_text(headers.IMPROVED, {"Timestamp": "2017-07-06 05:28:33.1"})
    source = opened(text, timezone="Asia/Tokyo", clock="daytime")
    assert values(source, "start_time") == utc("2017-07-06 05:28:33.1")


def test_cicids2018_files_with_and_without_addresses(tmp_path):
    rows = [
        {"Timestamp": time} for time in ("01/03/2018 09:56:59", "01/03/2018 02:00:01", "10/01/1970 03:04:26")
    ]
    (tmp_path / "a.csv").write_text(csv_text(headers.CICIDS2018, *rows))
    with_addresses = "Flow ID,Src IP,Src Port,Dst IP," + headers.CICIDS2018
    (tmp_path / "b.csv").write_text(
        csv_text(with_addresses, {"Src IP": "10.0.0.1", "Timestamp": "20/02/2018 08:34:07"})
    )
    source = open_source(tmp_path)
    assert values(source, "start_time") == utc(
        "2018-03-01 13:56:59", "2018-03-01 18:00:01", "1970-01-10 19:04:26", "2018-02-20 12:34:07"
    )
    assert values(source, "src_ip") == [None, None, None, "10.0.0.1"]
    assert len(source.feature_names) == 78  # src_port is not in every file


def test_cicflowmeter_4_needs_only_a_zone(opened):
    times = ["06/07/2022 12:00:01 AM", "06/07/2022 12:00:01 PM", "06/07/2022 01:00:01 PM"]
    text = csv_text(
        headers.CICFLOWMETER_4, *({"Timestamp": time, "Label": "NeedManualLabel"} for time in times)
    )
    with pytest.raises(FlowlabError, match=r"flows.csv, row 2: .*no time zone.*--timezone"):
        opened(text)
    source = opened(text, timezone="Europe/Paris")
    assert values(source, "start_time") == utc(
        "2022-07-05 22:00:01", "2022-07-06 10:00:01", "2022-07-06 11:00:01"
    )
    assert values(source, "label") == [None] * 3


def test_lycos(opened):
    row = {
        "timestamp": 1499170620000001,
        "ip_prot": 6,
        "flag_SYN": 2,
        "flow_duration": 1500,
        "label": "NeedLabel",
    }
    [flow] = opened(csv_text(headers.LYCOS, row)).table.to_pylist()
    assert [flow["start_time"], flow["end_time"]] == utc(
        "2017-07-04 12:17:00.000001", "2017-07-04 12:17:00.001501"
    )
    assert (flow["protocol"], flow["syn_flag_count"], flow["label"]) == (6, 2, None)


def test_unsw_sets(opened):
    row = {"proto": "unas", "service": "-", "state": "INT", "attack_cat": "Worms", "label": 1}
    source = opened(b"\xef\xbb\xbf" + csv_text(headers.UNSW_SETS, row).replace("\n", "\r\n").encode())
    [flow] = source.table.to_pylist()
    assert (flow["proto"], flow["service"], flow["label"], flow["is_attack"]) == ("unas", "-", "Worms", True)
    assert len(source.feature_names) == 42
    assert values(opened(csv_text(headers.UNSW_SETS, row | {"attack_cat": ""})), "label") == [None]


def test_unsw_raw_files_have_no_header(opened):
    row = {"srcip": "10.0.0.1", "dstip": "10.0.0.2", "Stime": 1421927414, "Ltime": 1421927415, "state": "CON"}
    rows = [
        row | {"sport": "0x000b", "dsport": "-", "proto": "icmp", "attack_cat": " Fuzzers ", "Label": 1},
        row | {"sport": 1390, "dsport": 53, "proto": "arp", "attack_cat": "", "ct_ftp_cmd": " "},
    ]
    source = opened(b"\xef\xbb\xbf" + csv_text(headers.UNSW_RAW, *rows).partition("\n")[2].encode())
    assert values(source, "src_ip") == ["10.0.0.1"] * 2
    assert (values(source, "src_port"), values(source, "dst_port")) == ([11, 1390], [None, 53])
    assert (values(source, "protocol"), values(source, "label")) == ([1, None], ["Fuzzers", "Normal"])
    assert values(source, "end_time") == utc("2015-01-22 11:50:15") * 2
    assert (source.row_numbers.tolist(), source.time_resolution_ns) == ([1, 2], SECOND)


def test_ctu13(opened):
    row = {
        "StartTime": "2011/08/10 09:46:53.058760",
        "Proto": "tcp",
        "Dir": "   ->",
        "Label": "flow=Background",
    }
    [flow] = opened(csv_text(headers.CTU13, row), "a.binetflow", timezone="+02:00").table.to_pylist()
    assert [flow["start_time"]] == utc("2011-08-10 07:46:53.058760")
    assert (flow["protocol"], flow["dir"], flow["label"]) == (6, "->", "Background")


ZEEK_FIELDS = [
    "ts",
    "uid",
    "id.orig_h",
    "id.orig_p",
    "id.resp_h",
    "id.resp_p",
    "proto",
    "duration",
    "orig_pkts",
]
ZEEK_ROWS = [
    [1525879831.015811, "C1", "10.0.0.1", 51524, "10.0.0.2", 23, "tcp", 2.999051, 3],
    [1525879832.0, "C2", "fe80::1", 5353, "ff02::fb", 5353, "udp", "-", 1],
]


def zeek_log(extra_fields="", extras=("", "")):
    head = [
        "#separator \\x09",
        "#set_separator\t,",
        "#path\tconn",
        "#fields\t" + "\t".join(ZEEK_FIELDS) + extra_fields,
    ]
    rows = ["\t".join(map(str, row)) + extra for row, extra in zip(ZEEK_ROWS, extras, strict=True)]
    return "\n".join([*head, "#types\ttime", *rows, "#close\t2018-05-09-15-30-31\n"])


def test_zeek_as_text_and_as_json(opened):
    records = [
        {name: cell for name, cell in zip(ZEEK_FIELDS, row, strict=True) if cell != "-"} for row in ZEEK_ROWS
    ]
    source = opened(zeek_log(), "conn.log")
    assert source.table == opened("\n".join(map(json.dumps, records)), "conn.log").table
    assert values(source, "end_time") == utc("2018-05-09 15:30:34.014862", "2018-05-09 15:30:32")
    assert (values(source, "protocol"), source.skipped_rows) == ([6, 17], {})


@pytest.mark.parametrize(("gap", "detail"), [("   ", "detailed-label"), ("\t", "det_label")])
def test_iot23(opened, gap, detail):
    extras = [f"\t(empty){gap}Malicious{gap}C&C", f"\t-{gap}benign{gap}-"]
    source = opened(zeek_log(f"\ttunnel_parents{gap}label{gap}{detail}", extras), "conn.log.labeled")
    assert values(source, "label") == ["Malicious", "benign"]
    assert values(source, tidy(detail))[0] == "C&C"
    assert tidy(detail) not in source.feature_names


def test_nfstream(opened):
    header = (
        "id,src_ip,src_mac,src_port,dst_ip,dst_port,protocol,bidirectional_first_seen_ms,bidirectional_last_seen_ms,"
        "bidirectional_duration_ms,bidirectional_packets,src2dst_packets,src2dst_bytes"
    )
    source = opened(
        f"{header}\n0,10.0.0.1,0:1:2:3:4:5,1,10.0.0.2,2,6,1499348407419,1499348412425,5006,9,4,700\n"
    )
    [flow] = source.table.to_pylist()
    assert (flow["duration"], flow["fwd_pkt_count"], source.time_resolution_ns) == (5.006, 4, 10**6)
    assert flow["src_mac"] == "0:1:2:3:4:5"
    assert "fwd_byte_count" not in flow  # its bytes include headers
    assert not {"id", "src_mac"} & set(source.feature_names)


def test_netflow_v3(opened):
    header = "FLOW_START_MILLISECONDS,IPV4_SRC_ADDR,PROTOCOL,L7_PROTO,IN_PKTS,OUT_PKTS,Label,Attack"
    [flow] = opened(f"{header}\n1424242193040,10.0.0.1,17,5.0,2,3,1,Exploits\n").table.to_pylist()
    assert (flow["pkt_count"], flow["label"], flow["is_attack"]) == (5, "Exploits", True)


@needs_real_data
def test_every_published_improved_row_equals_a_plain_reading():
    folder = REAL_DATA / "cicids2017" / "improved"
    rows = [
        row for path in sorted(folder.glob("*.csv")) for row in csv.DictReader(path.read_text().splitlines())
    ]
    frame = flowlab.read(folder, to="pandas")
    assert frame["label"].tolist() == [row["Label"] for row in rows]
    assert frame["start_time"].tolist() == utc(*(row["Timestamp"] for row in rows))
    assert frame["duration"].tolist() == [float(row["Flow Duration"] + "e-6") for row in rows]
    assert frame["bwd_byte_count"].tolist() == [int(row["Total Length of Bwd Packet"]) for row in rows]


@needs_real_data
def test_published_original_and_unsw_files():
    friday = open_source(REAL_DATA / "cicids2017" / "original" / "trafficlabelling-friday.csv")
    assert (len(friday.table), friday.time_resolution_ns) == (9999, 60 * SECOND)
    assert values(friday, "start_time")[:1] == utc("2017-07-07 11:59")
    unsw = flowlab.read(REAL_DATA / "unsw-nb15", to="pandas")
    assert (len(unsw), (unsw["label"] == "Normal").sum(), unsw["is_attack"].sum()) == (82_332, 37_000, 45_332)


@needs_real_data
def test_columns_under_our_names_equal_what_we_measure(tmp_path):
    capture = REAL_DATA / "cicids2017" / "sql-injection.pcap"
    flowlab.build([capture], out=tmp_path / "built", features=("cic",))
    ours = flowlab.read(tmp_path / "built", to="pandas").set_index("src_port").sort_index()
    published = flowlab.read(
        REAL_DATA / "cicids2017" / "improved" / "web-attack-sql-injection.csv", to="pandas"
    )
    theirs = published.set_index("src_port").loc[ours.index]
    shared = [name for name in theirs if name in OUR_NAMES]
    assert len(shared) > 55
    pd.testing.assert_frame_equal(theirs[shared], ours[shared], rtol=1e-9, atol=0)
