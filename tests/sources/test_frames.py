"""DataFrames and Arrow tables as a SOURCE, and the meter of a filtered one."""

import json
import os
import pickle

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import flowlab
from fixtures import frames
from fixtures.files import SECOND, Frame, pcap
from flowlab import FlowlabError
from flowlab.base import parallel
from flowlab.dataset import stored
from flowlab.sources.flow_source import open_flows
from flowlab.sources.timeouts import fitting_timeouts
from tests.meter.support import WEEK
from tests.meter.traffic import START, A, B, wrapped
from tests.tables import headers

pl = pytest.importorskip("polars")


def built(folder, **options):
    """One connection: packets 4 s apart for 200 s, and then after pauses of 12, 25, 40 and 70 s."""
    seconds = [*range(0, 201, 4), 212, 237, 277, 347]
    packets = [
        Frame(START + second * SECOND, frames.tcp(A, B, frames.ACK, b"x", second, seq=second))
        for second in seconds
    ]
    (folder / "in.pcap").write_bytes(pcap(wrapped(packets)))
    flowlab.build(folder / "in.pcap", out=folder / "dataset", rules=None, **options)
    return folder / "dataset"


@pytest.mark.parametrize("convert", [lambda table: table, pa.Table.to_pandas, pl.from_arrow])
def test_a_frame_reads_as_its_dataset(week, convert):
    table = flowlab.read(week)
    source = open_flows(convert(table))
    assert (source.meter, source.feature_names) == ("flowlab", open_flows(week).feature_names)
    names = ["flow_id", "src_ip", "start_time", "duration", "dst_port", "label", "attempted"]
    assert flowlab.read(convert(table), columns=names).columns == table.select(names).columns


def test_an_index_counts_only_if_it_has_a_name(week):
    frame = flowlab.read(week, to="pandas")
    assert open_flows(frame[frame.dst_port == 80]).column_names == tuple(frame)
    assert sorted(open_flows(frame.set_index("start_time")).column_names) == sorted(frame)
    with pytest.raises(FlowlabError, match="one name and one type"):
        flowlab.read(pd.DataFrame({"label": ["a", 1]}))


def test_a_filtered_frame_keeps_the_record_of_its_meter(tmp_path):
    dataset = built(tmp_path, idle_timeout=7.5, active_timeout=0)
    frame, table = flowlab.read(dataset, to="pandas"), flowlab.read(dataset)
    frame = frame.loc[frame.piece > 0, ["duration", "pkt_count"]]
    frame.to_parquet(tmp_path / "pandas.parquet")
    pq.write_table(table.filter(pc.field("piece") > 0), tmp_path / "arrow.parquet")
    flowlab.export(dataset, out=tmp_path / "export.parquet")
    flowlab.label(frame, rules="none", out=tmp_path / "labelled")
    for each in (frame, table[1:], tmp_path / "labelled", *tmp_path.glob("*.parquet")):
        source = open_flows(each)
        assert (source.meter, source.timeouts) == ("flowlab", (7.5, None))
        assert source.settings["drop_duplicates"] is True


def test_a_frame_of_another_meter_stays_its_meters(tmp_path):
    (tmp_path / "cic.csv").write_text(headers.csv_text(headers.CICIDS2017, {"Timestamp": "6/7/2017 12:00"}))
    file, frame = open_flows(tmp_path / "cic.csv"), flowlab.read(tmp_path / "cic.csv", to="pandas")
    for each in (frame[frame.duration >= 0], pd.read_csv(tmp_path / "cic.csv")):
        assert (open_flows(each).meter, open_flows(each).feature_names) == (file.meter, file.feature_names)


@pytest.mark.parametrize(("idle", "active"), [(30, 120), (10, 60), (60, 0), (7.5, 300)])
def test_flows_without_a_record_get_timeouts_that_give_the_same_flows(tmp_path, idle, active):
    frame = flowlab.read(built(tmp_path, idle_timeout=idle, active_timeout=active), to="pandas")
    frame.to_csv(tmp_path / "saved.csv")
    for each in (tmp_path / "saved.csv", pl.from_pandas(frame)):
        source = open_flows(each)
        assert (source.meter, source.timeouts) == ("flowlab", None)
        found = fitting_timeouts(source)
        again = built(tmp_path, idle_timeout=found.idle, active_timeout=found.active or 0, force=True)
        assert flowlab.read(again, to="pandas").equals(frame)


def test_a_model_of_a_filtered_frame_accepts_captures(week, tmp_path):
    frame = flowlab.read(week, to="pandas")
    frame = frame[frame.protocol == 6]
    frame.to_csv(tmp_path / "saved.csv", index=False)
    capture = WEEK / "Tuesday-WorkingHours.pcap"
    flows = sum(map(len, flowlab.flows(capture)))
    for each in (frame, tmp_path / "saved.csv"):
        flowlab.train(each, out=tmp_path / "model", force=True)
        assert (
            flowlab.predict(tmp_path / "model", capture, out=tmp_path / "p.csv", force=True)["flows"] == flows
        )


def test_batches_of_unlike_files_have_one_schema(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("duration,note,label\n1,5,Normal\n")
    (tmp_path / "b.csv").write_text("duration,note,extra,label\n2,five,7,DoS\n")
    with caplog.at_level("INFO", "flowlab"):
        source = open_flows(tmp_path)
        first, second = source.batches(["note", "extra"])
        assert [batch.table for batch in source.batches(["extra", "note"])] == [first.table, second.table]
    assert pa.concat_tables([first.table, second.table]).to_pydict() == {
        "note": ["5", "five"],
        "extra": [None, 7],
    }
    assert (second.file, list(second.rows), second.offset) == (1, [2], 1)
    assert [line.partition(": ")[2] for line in caplog.messages] == [
        "the meter is unknown; the label is 'label'; benign is 'Normal'."
    ]


def test_a_part_is_hashed_once_and_a_lack_of_memory_is_no_damage(week, monkeypatch):
    hashed, file_hash = [], stored.file_hash
    monkeypatch.setattr(stored, "file_hash", lambda path: hashed.append(path) or file_hash(path))
    source = open_flows(week)
    assert source.table(["label"]) == source.table(["label"])
    assert sorted(hashed) == sorted((week / "flows").iterdir())

    def exhausted(*_, **__):
        raise pa.ArrowMemoryError

    monkeypatch.setattr(pq.ParquetFile, "read", exhausted)
    with pytest.raises(MemoryError) as caught:
        flowlab.read(week)
    assert not isinstance(caught.value, FlowlabError)


def test_reading_in_batches_gives_the_same_rows(week):
    batches = list(flowlab.read(week, columns=["label", "flow_id"], to="batches"))
    assert len(batches) > 1
    assert pa.concat_tables(batches) == flowlab.read(week, columns=["label", "flow_id"])


def test_one_job_starts_no_thread(week, tmp_path, monkeypatch):
    flowlab.export(week, out=tmp_path / "flows.csv")
    monkeypatch.setattr(parallel.threading, "Thread", None)
    for source in (week, tmp_path / "flows.csv"):
        assert flowlab.label(source, rules="cicids2017", out=tmp_path / "out", jobs=1, force=True)["flows"]


def test_a_path_that_is_not_utf_8(week, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    count = flowlab.label(week, out=folder / "dataset")["flows"]
    for name in (os.fsdecode(b"\xff.csv"), os.fsdecode(b"\xff.parquet")):
        flowlab.export(folder / "dataset", out=folder / name)
        assert flowlab.label(folder / name, rules="none", out=folder / "again", force=True)["flows"] == count
        assert flowlab.verify(folder / "again")["ok"]
    flowlab.export(folder / "dataset", format="dataset", out=folder / "public")
    assert not flowlab.diff(folder / "dataset", folder / "public", out=folder / "diff").has("any")


def test_a_result_shows_as_a_table_and_stays_a_dict(week, tmp_path):
    (tmp_path / "pack.yaml").write_text("covers: always\nrules:\n- {id: a, label: <b>, protocol: tcp}\n")
    manifest = flowlab.label(week, rules=tmp_path / "pack.yaml", out=tmp_path / "out")
    assert f"<tr><td>&lt;b&gt;</td><td>{manifest['labels']['<b>']:,}</td></tr>" in manifest._repr_html_()
    assert json.loads(json.dumps(manifest)) == manifest == pickle.loads(pickle.dumps(manifest))
    assert "<td>parts</td><td>ok</td>" in flowlab.verify(week)._repr_html_()
