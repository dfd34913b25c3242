"""What the last rows settle holds for the first batch too, however the file is cut into blocks."""

import csv
import io
import random
import tempfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from flowlab import FlowlabError, ReadOptions
from flowlab.tables import cells, spool, typed
from flowlab.tables.files import TableFile
from flowlab.tables.flow_table import FlowFile
from flowlab.tables.sheets import read_sheet


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(cells, "BLOCK_BYTES", 3000)
    monkeypatch.setattr(typed, "_BATCH_ROWS", 100)


@pytest.mark.parametrize("held_bytes", [0, 10**9])
@pytest.mark.parametrize("late_word", [False, True])
def test_the_last_row_settles_types_and_the_clock(tmp_path, monkeypatch, held_bytes, late_word):
    monkeypatch.setattr(spool, "_IN_MEMORY", held_bytes)
    last = f"7/13/2017 9:15:01,0.5,{'many' if late_word else 8}\n"
    (tmp_path / "t.csv").write_text("start_time,pkt_count,x\n" + "7/6/2017 9:15:00,1,007\n" * 300 + last)
    batches = list(FlowFile(TableFile(tmp_path / "t.csv"), ReadOptions(timezone="UTC")).batches())
    assert len(batches) > 2
    assert {(batch.table.schema, batch.resolution_ns) for batch in batches} == {
        (batches[0].table.schema, 10**9)
    }
    [row] = batches[0].table[:1].to_pylist()
    assert (row["start_time"].month, repr(row["pkt_count"]), row["x"]) == (
        7,
        "1.0",
        "007" if late_word else 7,
    )


def test_later_passes_do_not_need_the_text(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY", 2000)
    rows = [f"{1499353445 + n},{n / 2},{n},DoS - Attempted\n" for n in range(400)]
    (path := tmp_path / "t.csv").write_text("".join(["start_time,duration,x,label\n", *rows]))
    file = FlowFile(TableFile(path), ReadOptions())
    file.prepare(["label", "end_time"])
    path.write_text("".join(["start_time,duration,x,label\n", *rows[:-1]]))
    table = pa.concat_tables(batch.table for batch in file.batches(["duration", "attempted"]))
    assert table.to_pydict() == {"duration": [n / 2 for n in range(400)], "attempted": [True] * 400}
    with pytest.raises(FlowlabError, match="changed while it was read"):
        file.prepare(["x"])


def test_a_full_disk_names_the_cure(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(FlowlabError, match="Set TMPDIR"):
        spool.Spool().keep(pa.chunked_array([[1]]))


def test_a_late_fault_names_its_row_and_leaves_no_files(tmp_path, monkeypatch):
    (spill := tmp_path / "spill").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spill))
    (tmp_path / "t.csv").write_text(
        "start_time,n\n" + "2017-10-29 00:30:00,1\n" * 300 + "2017-10-29 02:30:00,1\n"
    )
    with pytest.raises(FlowlabError, match=r"row 302: .*change of clocks"):
        list(FlowFile(TableFile(tmp_path / "t.csv"), ReadOptions(timezone="Europe/Paris")).batches())
    assert not list(spill.iterdir())


def test_parquet_comes_in_batches_too(tmp_path):
    pq.write_table(pa.table({"pkt_count": [1.0] * 250 + [0.5], "label": ["a"] * 251}), tmp_path / "t.parquet")
    file = FlowFile(TableFile(tmp_path / "t.parquet"), ReadOptions())
    assert [(batch.rows[0], batch.table[0].type) for batch in file.batches()] == [
        (row, pa.float64()) for row in (1, 101, 201)
    ]
    assert sum(len(batch.rows) for batch in file.batches(())) == 251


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
