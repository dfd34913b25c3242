"""What the last rows settle holds for the first batch too, however the file is cut into blocks."""

import csv
import io
import random
import tempfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from flowlab import FlowlabError, ReadOptions
from flowlab.sources.flow_source import open_flows
from flowlab.tables import cells, typed
from flowlab.tables.sheets import read_sheet


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(cells, "BLOCK_BYTES", 3000)
    monkeypatch.setattr(typed, "_BATCH_ROWS", 100)


@pytest.mark.parametrize("late_words", [0, 30])
def test_the_last_rows_settle_types_and_the_clock(tmp_path, late_words):
    last = "7/13/2017 9:15:01,0.5,8\n" + "7/13/2017 9:15:01,1,many\n" * late_words
    (tmp_path / "t.csv").write_text("start_time,pkt_count,x\n" + "7/6/2017 9:15:00,1,007\n" * 300 + last)
    batches = list(open_flows(tmp_path / "t.csv", ReadOptions(timezone="UTC", date_order="dmy")).batches())
    assert len(batches) > 2
    assert {(each.table.schema, each.resolution_ns) for each in batches} == {(batches[0].table.schema, 10**9)}
    [row] = batches[0].table[:1].to_pylist()
    assert (row["start_time"].month, repr(row["pkt_count"])) == (7, "1.0")
    assert row["x"] == ("007" if late_words else 7)


def test_a_column_of_words_that_starts_empty_keeps_them(tmp_path):
    (tmp_path / "t.csv").write_text("n,query\n" + "1,-\n" * 2000 + "2,example.org\n")
    assert open_flows(tmp_path / "t.csv").table()["query"].to_pylist() == ["-"] * 2000 + ["example.org"]


def test_the_text_is_read_once_and_the_dataset_goes_with_the_source(tmp_path, monkeypatch):
    (spill := tmp_path / "spill").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spill))
    rows = [f"{1499353445 + n},{n / 2},{n},DoS - Attempted\n" for n in range(400)]
    (path := tmp_path / "t.csv").write_text("".join(["start_time,duration,x,label\n", *rows]))
    source = open_flows(path)
    path.unlink()
    table = source.table(["duration", "attempted"])
    assert table.to_pydict() == {"duration": [n / 2 for n in range(400)], "attempted": [True] * 400}
    assert list(spill.iterdir())
    del source
    assert not list(spill.iterdir())


def test_a_full_disk_names_the_cure(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("duration\n1\n")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(FlowlabError, match="Set TMPDIR"):
        open_flows(tmp_path / "t.csv")


def test_a_late_fault_names_its_row_and_stops_only_a_job_that_needs_the_column(tmp_path):
    (tmp_path / "t.csv").write_text(
        "start_time,n\n" + "2017-10-29 00:30:00,1\n" * 300 + "2017-10-29 02:30:00,1\n"
    )
    source = open_flows(tmp_path / "t.csv", ReadOptions(timezone="Europe/Paris"))
    assert len(source.table(["n"])) == 301
    with pytest.raises(FlowlabError, match=r"row 302: .*change of clocks"):
        source.table()


def test_parquet_comes_in_batches_too(tmp_path):
    pq.write_table(pa.table({"pkt_count": [1.0] * 250 + [0.5], "label": ["a"] * 251}), tmp_path / "t.parquet")
    source = open_flows(tmp_path / "t.parquet")
    assert [(batch.rows[0], batch.table[0].type) for batch in source.batches()] == [
        (row, pa.float64()) for row in (1, 101, 201)
    ]
    assert sum(len(batch.rows) for batch in source.batches(())) == 251


@pytest.mark.parametrize("seed", range(6))
def test_cells_and_row_numbers_are_those_that_were_written(tmp_path, seed):
    rng = random.Random(seed)
    words = ["a", "-", "", "NA", 'say "hi"', "x,y;z", "#1", "\xe9", "\\"] + ["two\nlines"] * (seed % 2)
    rows = [[str(number), *rng.choices(words, k=3)] for number in range(2, 700)]
    rows = [rng.choice([[], [""] * 4, ["n", "b", "c", "d"]]) if rng.random() < 0.004 else row for row in rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=",;\t"[seed % 3], lineterminator=["\n", "\r\n"][seed // 3])
    writer.writerows([["n", "b", "c", "d"], *rows])
    (tmp_path / "t.csv").write_bytes(text.getvalue().encode())
    sheet, data = read_sheet(tmp_path / "t.csv"), [row for row in rows if row and row[0].isdigit()]
    assert [list(row.values()) for row in pa.table(sheet.columns).to_pylist()] == data
    assert sheet.rows.tolist() == [int(row[0]) for row in data]
