"""A few odd cells stop nothing, and the advice of a refusal can be followed."""

import datetime as dt
import re
import shlex
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.tables.sheets import read_sheet
from tests.support import REAL_DATA, call_flowlab, needs_real_data

CASES = Path(__file__).with_name("cases")


def read(source, **options):
    return flowlab.read(source, to="pandas", **options)


def test_a_port_by_name_is_no_value(caplog):
    flows = read(CASES / "port-by-name.csv")
    assert flows.index[flows.src_port.isna()].tolist() == [350]
    assert "row 352: 'fido' in 'Sport' is not a number. It is read as no value." in caplog.text


@pytest.mark.parametrize("cell", ["#REF!", "#NAME?", "#WERT!", "Err:502", "?"])
def test_a_failed_formula_is_no_class(cell, caplog):
    flows = flowlab.read(pd.DataFrame({"rate": 1.5, "label": ["BENIGN", "DoS", cell, "NeedLabel", "DoS"]}))
    assert flows["label"].to_pylist() == ["BENIGN", "DoS", None, None, "DoS"]
    assert f"row 3: {cell!r} in 'label' names no class. It is read as no value." in caplog.text


def test_a_log_with_a_stray_delimiter_is_no_table(tmp_path):
    lines = [f"[{second}] [INFO] step {second}" for second in range(20)]
    lines[3] = lines[4] = "[3] [BAD] hub|centre"
    (tmp_path / "events.txt").write_text("\n".join(lines))
    with pytest.raises(FlowlabError, match="of a kind that flowlab does not read"):
        read(tmp_path / "events.txt")


def test_ethernets_types_are_no_protocols(caplog):
    assert read(CASES / "ethertype-protocol.csv").protocol.isna().all()
    assert "It and 5 more" in caplog.text


@needs_real_data
def test_argus_writes_them_among_real_ones():
    counts = read(REAL_DATA / "other" / "argus-numeric.csv").protocol.value_counts()
    assert (counts[6], counts[17], 2054 in counts) == (171, 33, False)


def test_times_that_lost_digits_are_no_value(caplog):
    flows = read(CASES / "short-times.csv")
    assert (flows.start_time.isna().sum(), flows.end_time.isna().sum()) == (1, 1)
    assert set(flows.start_time.dropna().dt.year) == {2025}
    assert "--column" not in caplog.text


def test_a_time_with_an_exponent_and_all_its_digits():
    assert read(CASES / "scientific-time.csv").start_time[0] == pd.Timestamp("2025-03-10 10:00:00.123456Z")


def test_a_known_meters_renamed_columns_are_found():
    first = read(CASES / "renamed-cic.csv").iloc[0]
    assert (first.start_time, first.duration, first.protocol) == (
        pd.Timestamp("2025-03-10 10:00:00.25Z"),
        0.003,
        6,
    )


def test_odd_cells_of_every_kind_of_column(tmp_path, caplog):
    sound = "2025-03-10T10:00:00Z,1.5,3,true,7,DoS\n"
    odd = "soon,#DIV/0!,3,true,7,DoS\n" * 2 + "2025-03-10T10:00:00Z,1.5,many,maybe,#REF!,DoS\n" * 2
    (tmp_path / "t.csv").write_text(
        "start_time,duration,pkt_count,is_attack,score,label\n" + sound * 40 + odd
    )
    flows = read(tmp_path / "t.csv")
    assert (
        flows[["start_time", "duration", "pkt_count", "is_attack", "score"]].isna().sum().tolist() == [2] * 5
    )
    assert flows.score.sum() == 7 * 42
    assert [each.count("It and 1 more") for each in caplog.messages] == [1] * 5


def test_the_header_of_a_table_in_another_order_is_no_flow_with_odd_cells(tmp_path):
    first, second = "duration,pkt_count,n\n" + "1.5,3,7\n" * 300, "n,duration,pkt_count\n7,1.5,3\n"
    (tmp_path / "t.csv").write_text(first + second)
    with pytest.raises(FlowlabError, match="row 302: it has words in place of most numbers"):
        read(tmp_path / "t.csv")


def test_a_column_that_is_mostly_odd_stops_only_a_job_that_needs_it(tmp_path):
    (tmp_path / "t.csv").write_text("pkt_count,n\n1,1\nfew,2\nmany,3\n")
    assert read(tmp_path / "t.csv", columns=["n"]).n.tolist() == [1, 2, 3]
    with pytest.raises(FlowlabError, match="row 3: 'few' in 'pkt_count' is not a number"):
        read(tmp_path / "t.csv")


TEN = pd.Timestamp("2025-03-10 10:00Z")
CIC = "Timestamp,Total Fwd Packets,Total Backward Packets"


@pytest.mark.parametrize(
    ("text", "column", "value"),
    [
        ("start_time,n\n2025-03-10 10:00,1\n", "start_time", TEN),
        ("seen,ts\n1,2025-03-10 10:00\n", "start_time", TEN),
        ("start_time,n\n10/03/2025 10:00,1\n", "start_time", TEN),
        (f"{CIC}\n13/03/2025 3:00,1,1\n", "start_time", pd.Timestamp("2025-03-13 15:00Z")),
        ("duration;n\n1,234;1\n", "duration", 1234),
        ("a,b\n192.0.2.1,192.0.2.2\n", "dst_ip", "192.0.2.2"),
        ("Label,n,Label\nDoS,1,Hulk\n", "label", "DoS"),
        ("duration,n,duration\n2,1,3\n", "duration", 2),
        ("pkt_count,n\nfew,1\nmany,1\n", "n", 1),
        ("start_time,n\n12.5,1\n", "start_time", pd.Timestamp(12.5, unit="s", tz="UTC")),
        ("duration;n\n" + "0,5;1\n" * 300 + "1.5;1\n", "n", 1),
    ],
)
def test_following_the_advice_gives_the_right_result(tmp_path, text, column, value):
    (tmp_path / "t.csv").write_text(text)
    options = []
    for _ in range(4):
        done = call_flowlab("export", "t.csv", "--out", "t.parquet", "--force", *options, cwd=tmp_path)
        if not (advised := advice_in(done.stderr)):
            break
        options += advised
    assert (done.returncode, bool(options)) == (0, True), done.stderr
    assert pd.read_parquet(tmp_path / "t.parquet")[column][0] == value


def advice_in(message):
    """The first choice of each option, as a user would type it."""
    message = re.sub(r' or --\S+ ("[^"]*"|\w+)', "", message.replace("--timezone, as in", "--timezone"))
    message = re.sub(r"--timezone(?=\.)", "--timezone UTC", message)
    return shlex.split(" ".join(re.findall(r'--[a-z-]+ (?:"[^"]*"|[\w=:]+)', message)))


@pytest.mark.parametrize(
    "text",
    [
        '[\n{\n\t"type" : "FLOW",\n\t"first" : "2025-01-14T13:32:01.000"\n}\n]\n',
        '{\n\t"type" : "FLOW",\n\t"sampled" : 0\n}\n',
        '<?xml version="1.0"?>\n<flows>\n<flow src="a", dst="b"/>\n</flows>\n',
        "Notes on the capture that we made\nIt ran for an hour\n",
        '// flows\n{"duration": 1, "n": 2}\n{"duration": 2, "n": 3}\n',
        "name, when, what\na, b\nc, d\n",
    ],
)
def test_a_file_of_another_kind_is_called_that(tmp_path, text):
    (tmp_path / "flows.json").write_text(text)
    with pytest.raises(FlowlabError, match="is of a kind that flowlab does not read") as caught:
        read(tmp_path / "flows.json")
    assert ("-o csv" in str(caught.value)) == ("FLOW" in text)


def workbook(path, rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return book


def test_a_workbook_reads_as_its_cells_show(tmp_path):
    rows = [
        ["Attacks in March"],
        [],
        ["Host", "Day", "From", "Note"],
        ["10.0.0.1", dt.date(2025, 3, 10), dt.time(10, 0), "two\nlines, too"],
        [None, dt.datetime(2025, 3, 10, 9, 30, 5), dt.time(11, 0), 2.5],
    ]
    book = workbook(path := tmp_path / "log.xlsx", rows, "A1:D1", "A4:A5")
    book.active["C4"].number_format = "hh:mm"
    book.save(path)
    sheet = read_sheet(path)
    assert sheet.rows.tolist() == [4, 5]
    assert {name: column.to_pylist() for name, column in sheet.columns.items()} == {
        "host": ["10.0.0.1", "10.0.0.1"],
        "day": ["2025-03-10", "2025-03-10 09:30:05"],
        "from": ["10:00", "11:00:00"],
        "note": ["two lines, too", "2.5"],
    }


def test_flows_in_a_workbook_and_what_is_left_open(tmp_path):
    book = workbook(path := tmp_path / "flows.xlsx", [["Duration", "Label"], [1.234, "DoS"]])
    assert read(tmp_path).duration.tolist() == [1.234]
    book.create_sheet("Read me", 0).append(["These flows are synthetic."])
    book.save(path)
    assert len(read(path)) == 1
    book.create_sheet("Day 2").append(["Duration", "Label"])
    book.save(path)
    with pytest.raises(FlowlabError, match=r"several sheets .*Hide"):
        read(path)
    book["Day 2"].sheet_state = "hidden"
    book.save(path)
    assert len(read(path)) == 1
    workbook(path, [["Duration"], ["=1+1"]])
    with pytest.raises(FlowlabError, match="formulas without results"):
        read(path)
