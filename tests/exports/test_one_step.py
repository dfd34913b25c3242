"""From a capture to a table in one command."""

import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import flowlab
from fixtures import frames
from fixtures.files import Frame
from flowlab.commands.export import LAYOUTS
from flowlab.sources.flow_source import open_flows
from flowlab.tables.write import write_csv
from tests.meter.support import WEEK
from tests.meter.traffic import START, A, B, wrapped
from tests.support import REAL_DATA, call_flowlab, needs_real_data, run_flowlab

MONDAY = WEEK / "Monday-WorkingHours.pcap"


@pytest.mark.parametrize("name", ["flows.csv", "flows.CSV.gz", "flows.parquet"])
def test_build_writes_the_table_that_its_name_says(tmp_path, name):
    done = call_flowlab("build", MONDAY, "--out", name, cwd=tmp_path)
    assert (done.returncode, [path.name for path in tmp_path.iterdir()]) == (0, [name])
    assert f"in {name}" in done.stdout
    flowlab.build(MONDAY, out=tmp_path / "dataset")
    assert flowlab.read(tmp_path / name).to_pydict() == flowlab.read(tmp_path / "dataset").to_pydict()


def test_a_capture_is_exported_as_its_dataset_would_be(tmp_path):
    tuesday = WEEK / "Tuesday-WorkingHours.pcap"
    done = call_flowlab(
        "export", tuesday, "--as", "cicflowmeter", "--attempted", "drop", "--out", "one.csv", cwd=tmp_path
    )
    assert "Packets:" in done.stdout
    flowlab.build(tuesday, features="cic", idle_timeout=120, attempted="drop", out=tmp_path / "dataset")
    flowlab.export(tmp_path / "dataset", format="cicflowmeter", out=tmp_path / "two.csv")
    assert (tmp_path / "one.csv").read_text() == (tmp_path / "two.csv").read_text()
    assert "FTP-Patator" in (tmp_path / "one.csv").read_text()


@pytest.mark.parametrize(
    ("options", "flows"),
    [({}, 2), ({"format": "cicflowmeter"}, 1), ({"format": "cicids2017", "idle_timeout": 30}, 2)],
)
def test_a_layout_brings_its_timeouts_unless_others_are_given(lab, options, flows):
    capture = lab.save(wrapped([Frame(START + each * 10**9, frames.udp(A, B)) for each in (0, 60)]))
    assert flowlab.export(capture, out=lab.folder / "x.csv", **options)["flows"] == flows


def test_captures_can_be_published_and_exported_beside_themselves(lab):
    lab.save(MONDAY.read_bytes())
    built = flowlab.export(lab.folder, out=lab.folder / "x.csv")["built"]
    assert built["passed_over"] == []
    flowlab.export(MONDAY, format="dataset", title="Monday", out=lab.folder / "public")
    assert flowlab.verify(lab.folder / "public", pcap_dir=MONDAY)["ok"]


def test_captures_give_arrays(tmp_path):
    flowlab.build(MONDAY, features="sequence", out=tmp_path / "dataset")
    direct, stored = flowlab.arrays(MONDAY, only="sequence"), flowlab.arrays(tmp_path / "dataset")
    assert [name for name in stored if direct[name].tolist() != stored[name].tolist()] == []


def test_options_for_captures_are_not_ignored_on_flows(week, tmp_path):
    done = call_flowlab("export", week, "--idle-timeout", 5, "--out", tmp_path / "x.csv")
    assert (done.returncode, "--idle-timeout is for captures" in done.stderr) == (2, True)


def test_the_ids_of_several_sources_stay_apart(week, week_copy, tmp_path):
    call_flowlab("export", week, week_copy, "--out", tmp_path / "x.csv")
    ids = pd.read_csv(tmp_path / "x.csv")["flow_id"]
    assert ids.nunique() == len(ids) == 2 * len(flowlab.read(week))


def test_a_table_that_cannot_be_written_is_refused_before_any_work(tmp_path):
    (tmp_path / "log.csv").write_text("mine")
    refusals = {
        "--out log.csv": "--force",
        "--out log.csv --rules log.csv --force": "which is read",
        "--out x.xlsx": "cannot write",
        "--out x.csv --resume": "needs a dataset",
    }
    for words, reason in refusals.items():
        done = call_flowlab("build", "missing.pcap", *words.split(), cwd=tmp_path)
        assert (done.returncode, reason in done.stderr) == (2, True), done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"log.csv": "mine"}


def test_stdout_gets_the_table_and_nothing_else(tmp_path):
    with MONDAY.open("rb") as capture:
        piped = run_flowlab("export", "-", "--out", "-", stdin=capture)
    done = run_flowlab("build", MONDAY, "--out", "-", cwd=tmp_path)
    assert piped.stdout.count("\n") == done.stdout.count("\n")
    assert ("Packets:" in done.stderr, list(tmp_path.iterdir())) == (True, [])
    flowlab.build(MONDAY, out=tmp_path / "flows.csv")
    assert done.stdout == (tmp_path / "flows.csv").read_text()


def test_a_reader_may_leave_early(week):
    command = [sys.executable, "-m", "flowlab", "export", week, "--out", "-", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as export:
        assert export.stdout.readline().startswith(b"flow_id,")
        export.stdout.close()
        assert (export.stderr.read(), export.wait()) == (b"", 0)


def test_a_folder_cannot_go_to_stdout(week, tmp_path):
    done = call_flowlab("audit", week, "--out", "-", cwd=tmp_path)
    assert (done.returncode, "stdout" in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize("place", [0, 1, 4])
def test_quiet_prints_no_summary(tmp_path, place):
    words = ["build", MONDAY, "--out", tmp_path / "dataset"]
    done = call_flowlab(*words[:place], "--quiet", *words[place:])
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert call_flowlab("--quiet", "explain", tmp_path / "dataset", 0).stdout
    assert "already exists" in call_flowlab("-q", *words).stderr
    assert call_flowlab(*words, "--force").stdout


@pytest.mark.parametrize(("fraction", "unit"), [(2000, "us"), (2001, "ns")])
def test_parquet_has_microseconds_if_that_loses_nothing(lab, fraction, unit):
    packets = wrapped([Frame(START + each, frames.udp(A, B, bytes(each % 7))) for each in (0, fraction)])
    flowlab.build(lab.save(packets), out=lab.folder / "a.parquet", rules=None)
    table = pq.read_table(lab.folder / "a.parquet")
    assert {table[name].type.unit for name in ("start_time", "end_time")} == {unit}
    assert table["end_time"][0].cast(pa.timestamp("ns", "UTC")).value == START + fraction


@pytest.mark.parametrize("text", ["plain", 'a,"b"\nc'])
def test_polars_reads_a_csv_whose_first_reals_are_whole(tmp_path, text):
    reals = [*[-1.0, 0.0, 1e15, None] * 50, 0.5, 1e-7, 1e300, float("inf")]
    table = pa.table({"real": reals, "whole": range(len(reals)), "a,b": [text] * len(reals)})
    write_csv(table, tmp_path / "a.csv")
    assert pl.read_csv(tmp_path / "a.csv").to_dict(as_series=False) == table.to_pydict()


def test_the_help_names_every_layout():
    words = call_flowlab("export", "--help").stdout.replace("-\n", "-\0").replace(",", " ").split()
    assert set(LAYOUTS) <= set(" ".join(words).replace("\0 ", "").split())


@pytest.mark.parametrize(("layout", "width"), [("cicflowmeter-4", 84), ("cicids2017", 85)])
def test_the_original_headers_hold_the_corrected_values(week, tmp_path, layout, width):
    for name in ("cicflowmeter", layout):
        done = call_flowlab("export", week, "--as", name, "--out", tmp_path / f"{name}.csv")
    assert done.stderr.count("learnt its bugs") == 1
    corrected, theirs = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("cicflowmeter", layout))
    assert theirs.shape == (len(corrected), width)
    same = {
        " CWE Flag Count": "CWR Flag Count",
        " Fwd Header Length.1": "Fwd Header Length",
        " Max Packet Length": "Packet Length Max",
        " Avg Bwd Segment Size": "Bwd Segment Size Avg",
        " Bwd Avg Bytes/Bulk": "Bwd Bytes/Bulk Avg",
        " Init_Win_bytes_backward": "Bwd Init Win Bytes",
        " act_data_pkt_fwd": "Fwd Act Data Pkts",
        " min_seg_size_forward": "Fwd Seg Size Min",
    }
    titles = {
        title: same.get(title, title.strip())
        for title in theirs
        if title.strip() not in ("Timestamp", "Label")
    }
    compared = [title for title, ours in titles.items() if ours in corrected]
    assert len(compared) > 60
    assert [title for title in compared if not theirs[title].equals(corrected[titles[title]])] == []

    flowlab.export(week, out=tmp_path / "theirs.parquet", format=layout)
    assert list(pd.read_parquet(tmp_path / "theirs.parquet")) == list(theirs)
    columns = ["src_ip", "start_time", "fwd_pkt_count", "label"]
    again = flowlab.read(tmp_path / "theirs.parquet", columns=columns)
    assert again.to_pydict() == flowlab.read(week, columns=columns).to_pydict()
    assert "CICFlowMeter" in open_flows(tmp_path / "theirs.parquet").meter


@pytest.mark.parametrize(
    ("layout", "start", "zone", "written"),
    [
        ("cicflowmeter-4", "2024-03-05 00:07:09", None, "05/03/2024 12:07:09 AM"),
        ("cicflowmeter-4", "2024-07-05 10:07:09", "Europe/Paris", "05/07/2024 12:07:09 PM"),
        ("cicids2017", "2024-03-05 03:07:00", None, "5/3/2024 3:07"),
        ("cicids2017", "2017-07-06 13:40:00", None, "6/7/2017 10:40"),
        ("cicids2017", "2017-07-06 18:40:00", "UTC", "6/7/2017 15:40"),
        ("cicids2017", "2017-07-06 05:40:00", None, "6/7/2017 2:40 AM"),
    ],
)
def test_times_are_written_as_in_that_tools_files_and_read_back_as_advised(lab, layout, start, zone, written):
    time, out = pd.Timestamp(start, tz="UTC"), lab.folder / "x.csv"
    capture = lab.save(wrapped([Frame(time.value + 1000, frames.udp(A, B))]))
    done = call_flowlab(
        "export", capture, "--as", layout, "--out", out, *["--timezone", zone] if zone else []
    )
    assert pd.read_csv(out).iloc[0, 6] == written
    advice = done.stderr.partition("give ")[2].partition(".\n")[0].split()
    assert call_flowlab("export", out, *advice, "--out", lab.folder / "back.parquet").returncode == 0
    assert pd.read_parquet(lab.folder / "back.parquet")["start_time"][0] == time


def test_the_published_files_know_no_attempts(week, tmp_path):
    for layout in ("cicflowmeter", "cicids2017"):
        flowlab.export(week, out=tmp_path / layout, format=layout)
    assert "- Attempted" in (tmp_path / "cicflowmeter").read_text()
    assert pd.read_csv(tmp_path / "cicids2017")[" Label"].tolist() == flowlab.read(week)["label"].to_pylist()


def test_the_summary_counts_the_flows_beside_those_of_captures(tmp_path):
    flows = flowlab.export(MONDAY, out=tmp_path / "a.csv")["flows"]
    done = call_flowlab("export", MONDAY, "a.csv", "--out", "b.csv", cwd=tmp_path)
    assert f"Wrote {2 * flows:,} flows to b.csv" in done.stdout


def test_labelled_flows_can_be_a_table_but_not_their_own_source(tmp_path):
    flowlab.export(MONDAY, rules=None, out=tmp_path / "a.csv")
    flowlab.label(tmp_path / "a.csv", rules="benign", out=tmp_path / "b.csv")
    assert set(pd.read_csv(tmp_path / "b.csv")["label"]) == {"BENIGN"}
    with pytest.raises(flowlab.FlowlabError, match="which is read"):
        flowlab.label(tmp_path / "a.csv", rules="benign", out=tmp_path / "a.csv", force=True)


def test_a_corpus_can_be_a_table(tmp_path):
    days = [MONDAY, WEEK / "Tuesday-WorkingHours.pcap"]
    manifest = flowlab.combine(days, out=tmp_path / "x.csv")
    origins = pd.read_csv(tmp_path / "x.csv")["origin"]
    assert (len(origins), set(origins)) == (manifest["flows"], {day.name for day in days})


def test_a_capture_gives_the_packets_that_its_dataset_would(tmp_path):
    tuesday = WEEK / "Tuesday-WorkingHours.pcap"
    flowlab.build(tuesday, out=tmp_path / "dataset")
    flowlab.extract(tmp_path / "dataset", pcap_dir=WEEK, label="FTP-Patator", out=tmp_path / "a")
    assert flowlab.extract(tuesday, label="FTP-Patator", out=tmp_path / "b")["packets"]
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert "--pcap-dir" in call_flowlab("extract", "dataset", "--flow", 0, "--out", "c", cwd=tmp_path).stderr


@needs_real_data
def test_the_header_is_that_of_the_published_files(week, tmp_path):
    flowlab.export(week, out=tmp_path / "ours.csv", format="cicids2017")
    published = REAL_DATA / "cicids2017" / "original" / "trafficlabelling-friday.csv"
    ours, theirs = (path.read_text().partition("\n")[0] for path in (tmp_path / "ours.csv", published))
    assert ours == theirs


@pytest.mark.parametrize("kind", ["corpus", "anonymized"])
def test_labels_need_no_pack_to_be_exported(tmp_path, kind):
    day, made = tmp_path / "day", tmp_path / "made"
    flowlab.build(WEEK / "Thursday-WorkingHours.pcap", features="cic,zeek", out=day)
    if kind == "corpus":
        flowlab.build(MONDAY, features="cic,zeek", out=tmp_path / "monday")
        flowlab.combine([day, tmp_path / "monday"], out=made)
    else:
        flowlab.export(day, format="dataset", anonymize=bytes(32), out=made)
    flows = flowlab.read(made, to="pandas")
    flowlab.export(made, format="zeek", out=tmp_path / "conn.log")
    assert flowlab.read(tmp_path / "conn.log")["label"].to_pylist() == list(flows["label"])
    flowlab.export(made, format="cicflowmeter-2022", out=tmp_path / "x.csv")
    categories = pd.read_csv(tmp_path / "x.csv")["Attempted Category"]
    assert flows["attempted"].any()
    assert list(categories.isna()) == list(flows["attempted"])
