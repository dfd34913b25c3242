"""Tables as people save, pack and name them."""

import gzip
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import flowlab
from flowlab import FlowlabError, ReadOptions
from flowlab.dataset.manifest import write_manifest
from flowlab.dataset.parts import write_part
from flowlab.schema.columns import FEATURE_NAMES, FEATURES
from flowlab.tables import cells
from flowlab.tables.write import write_csv
from tests.tables import headers
from tests.tables.support import open_source

CLEAN = (
    "src_ip,src_port,protocol,start_time,duration,fwd_byte_count,score,label\n"
    "10.0.0.1,1234,tcp,2024-03-25T10:00:00Z,0.25,1234567,1.5,DoS\n"
    "10.0.0.2,53,17,2024-03-26T11:00:01Z,12,0,2,BENIGN\n"
)
SEMICOLONS = CLEAN.replace(",", ";")
RESAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace("0.25", "0,25")
    .replace("1.5", "1,5")
    .replace("1234567", "1.234.567"),
    "thousands": CLEAN.replace("1234567", '"1,234,567"'),
    "sep line": "sep=;\n" + SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Flows, March\n\n" + CLEAN,
    "padded title": "Flows of March,,,,,,,\n,,,,,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("DoS\n", "DoS\n\n,,,,,,,\n  \n") + "\n\n",
    "other case": CLEAN.replace("src_ip,src_port", "SRC_IP, Src Port "),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quotes after spaces": CLEAN.replace("DoS", '   "DoS"'),
    "empty column": CLEAN.replace("\n", ",\n"),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "exponent": SEMICOLONS.replace("0.25", "0,25").replace("1.5", "1.5E+00"),
    "floats": CLEAN.replace(",53,17,", ",53.0,17.0,"),
}


def read(tmp_path, text, **options):
    path = tmp_path / "t.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return flowlab.read(path, options=ReadOptions(**options))


def test_the_clean_table(tmp_path):
    first = read(tmp_path, CLEAN).to_pylist()[0]
    assert first["end_time"] == pd.Timestamp("2024-03-25 10:00:00.25", tz="UTC")
    assert [first[name] for name in ("src_port", "protocol", "fwd_byte_count", "score")] == [
        1234,
        6,
        1234567,
        1.5,
    ]


@pytest.mark.parametrize("way", RESAVED)
def test_a_resaved_table_reads_the_same(tmp_path, way):
    assert read(tmp_path, RESAVED[way]) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no table"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("BENIGN", "b\xe9nin").encode("cp1252"), "row 3: this is not UTF-8"),
        (CLEAN + "10.0.0.3,1", "row 4: it has 2 cells where the header has 8"),
        (CLEAN.replace("DoS", '"DoS'), "row 2: it opens a quote"),
        (
            CLEAN.replace("DoS\n", "DoS\n\n").replace(",12,", ",1O,").replace("0.25", ""),
            "row 4: '1O' in 'duration' is not a number",
        ),
        (CLEAN + ",,,,12.25,1234567,3.5,\n", "row 4: it has neither a time nor a label"),
        ("src_ip,duration\n10.0.0.1,1\nTotal,\n", "row 3: it holds totals"),
        ("duration,label\n1,a\n2,b\n1,5,\n", "row 4: it has 3 cells"),
        ('duration,label\n1,"a,b"\n1,5,\n', "row 3: it has 3 cells"),
        ('[\n {"duration": 1}]', "is of a kind that flowlab does not read"),
        ("duration;label\n0,5;DoS\n1.5;DoS\n", "row 3: '1.5' in 'duration'"),
        (CLEAN.partition("\n")[2], "has no header"),
        ("duration;label\n1,234;DoS\n", "1,234.*--decimal"),
        ("duration;label\n1.234;DoS\n", "1.234.*--decimal"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(FlowlabError, match=f"t.csv.*{message}"):
        read(tmp_path, text)


def test_a_dash_is_no_number_but_stays_a_word(tmp_path):
    table = read(tmp_path, "duration,service\n1,-\n-,dns\n,\n")
    assert table.to_pydict() == {"duration": [1, None], "service": ["-", "dns"]}


def test_a_typographic_minus(tmp_path):
    assert read(tmp_path, "score;label\n\u22121,5;DoS\n0,5;DoS\n")["score"].to_pylist() == [-1.5, 0.5]


def test_the_decimal_option_settles_it(tmp_path):
    text = "duration;label\n1,234;DoS\n"
    assert read(tmp_path, text, decimal="comma")["duration"].to_pylist() == [1.234]
    assert read(tmp_path, text, decimal="point")["duration"].to_pylist() == [1234]


def times(tmp_path, *texts, **options):
    text = "start_time,label\n" + "".join(f"{cell},x\n" for cell in texts)
    return read(tmp_path, text, **options)["start_time"].to_pylist()


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("2017-07-06T15:04:05Z", {}),
        ("2017-07-06 12:04:05-03:00", {}),
        ("2017-07-06 15:04:05 UTC", {}),
        ("2017/07/06 12:04:05", {"timezone": "America/Halifax"}),
        ("06.07.2017 12:04:05", {"timezone": "UTC-3", "date_order": "dmy"}),
        ("7/6/17 8:34:05 PM", {"timezone": "+05:30", "date_order": "mdy"}),
        ("06-Jul-2017 15:04:05", {"timezone": "utc"}),
        ("1499353445", {}),
        ("1499353445000", {}),
        ("1499353445000000.0", {}),
        ("1499353445000000000", {}),
    ],
)
def test_ways_to_write_a_time(tmp_path, cell, options):
    assert times(tmp_path, cell, "", **options) == [pd.Timestamp("2017-07-06 15:04:05", tz="UTC"), None]


def test_one_date_can_settle_the_order(tmp_path):
    assert times(tmp_path, "6/7/2017 1:00", "13/7/2017 1:00", timezone="UTC")[0].month == 7
    assert times(tmp_path, "6/7/2017 1:00", "6/13/2017 1:00", timezone="UTC")[0].month == 6


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("06/07/2017 15:04", {"timezone": "UTC"}, "--date-order"),
        ("2017-07-06 15:04", {}, "--timezone"),
        ("2017-07-06 15:04", {"timezone": "Mars/Olympus"}, "not a time zone"),
        ("2017-10-29 02:30", {"timezone": "Europe/Paris"}, "change of clocks"),
        ("2017-02-30 10:00", {"timezone": "UTC"}, "not a date"),
        ("2017-07-06", {"timezone": "UTC"}, "time of day"),
        ("28:33.1", {}, "spreadsheet"),
        ("1.49935E+15", {}, "spreadsheet"),
        ("42922.62", {}, "no Unix time"),
    ],
)
def test_a_doubtful_time_is_not_guessed(tmp_path, cell, options, message):
    with pytest.raises(FlowlabError, match=message):
        times(tmp_path, cell, **options)


def test_columns_named_by_the_user(tmp_path):
    text = "Client,When,Length,label,Verdict,Note\n10.0.0.1,12.5,250,1,DoS,x\n"
    columns = {"src_ip": "client", "start_time": "When:s", "duration": "Length:ms", "label": "Verdict"}
    [row] = read(tmp_path, text, columns=columns, ignore=("Note",)).to_pylist()
    assert (row["src_ip"], row["end_time"].value, row["label"]) == ("10.0.0.1", 12_750_000_000, "DoS")
    assert "note" not in row
    assert open_source(tmp_path / "t.csv", ReadOptions(columns)).feature_names == ("duration", "note")
    for wrong, message in [
        ({"src_ip": "Clent"}, "Did you mean 'Client'"),
        ({"srcip": "Client"}, "Did you mean 'src_ip'"),
        ({"duration": "Length"}, "needs a unit"),
    ]:
        with pytest.raises(FlowlabError, match=message):
            read(tmp_path, text, columns=wrong)


def test_row_numbers_hold_across_blocks(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(cells, "BLOCK_BYTES", 300)
    lines = [
        "duration,label",
        *("" if n % 7 == 0 else f'{n},"a\nb"' if n % 5 == 0 else f"{n},a" for n in range(2, 400)),
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    source = open_source(tmp_path / "t.csv")
    assert (
        source.row_numbers.tolist()
        == source.table["duration"].to_pylist()
        == [n for n in range(2, 400) if n % 7]
    )
    read(tmp_path, "\n".join(lines).replace("\n390,", "\nx,"))
    assert "row 390: 'x'" in caplog.text


def test_folders_archives_and_gzip(tmp_path):
    folder = tmp_path / "download"
    (folder / "day").mkdir(parents=True)
    (folder / "README.txt").write_text("Not a table.")
    (folder / "day" / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with zipfile.ZipFile(folder / "rest.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("Traffic /b.CSV", SEMICOLONS)
        archive.writestr("__MACOSX/._b.CSV", b"\0")
    source = open_source(folder)
    assert source.table == pa.concat_tables([read(tmp_path, CLEAN)] * 2)
    assert source.files[1] == f"{folder}/rest.zip/Traffic /b.CSV"

    (folder / "b.CSV").write_text(CLEAN)
    with pytest.raises(FlowlabError, match="given twice"):
        open_source(folder)


def test_what_cannot_be_opened(tmp_path):
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-20])
    (tmp_path / "cut.zip").write_bytes(b"PK")
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    (tmp_path / "empty").mkdir()
    (tmp_path / "mixed").mkdir()
    (tmp_path / "mixed" / "a.csv").write_text(CLEAN)
    (tmp_path / "mixed" / "b.csv").write_text(headers.LYCOS)
    for name, message in {
        "cut.csv.gz": "cannot be unpacked",
        "cut.zip": "cannot be unpacked",
        "cut.parquet": "cannot be read as Parquet",
        "empty": "holds no flow tables",
        "absent": "does not exist",
        "mixed": "different meters",
    }.items():
        with pytest.raises(FlowlabError, match=message):
            open_source(tmp_path / name)


def our_table():
    times = pa.array([1499353445123456789, 1499353446000000000], pa.timestamp("ns", "UTC"))
    features = {
        each.name: pa.array([1, 6] if each.type == "int64" else [0.1, 1 / 3], each.type) for each in FEATURES
    }
    labels = {"label": ["=1+1", None], "is_attack": [True, None], "attempted": [False, None]}
    identifiers = {
        "flow_id": [2**60 + 1, 7],
        "src_ip": ["::1", "10.0.0.1"],
        "start_time": times,
        "end_time": times,
    }
    return pa.table(identifiers | features | labels)


def test_our_csv_and_parquet_read_back_unchanged(tmp_path):
    write_csv(our_table(), tmp_path / "ours.csv")
    pq.write_table(our_table(), tmp_path / "ours.parquet")
    assert "'=1+1" in (tmp_path / "ours.csv").read_text()
    for name in ("ours.csv", "ours.parquet"):
        source = open_source(tmp_path / name)
        assert source.table == our_table()
        assert (source.meter, source.feature_names) == ("flowlab", FEATURE_NAMES)


def test_a_dataset_is_read_through_its_manifest(tmp_path):
    parts = [write_part(tmp_path, our_table(), 0, number) for number in range(3)]
    write_manifest(
        tmp_path, {"parts": parts[:2], "flows": 4, "settings": {"idle_timeout": 30.0, "active_timeout": 0}}
    )
    for path in (tmp_path, tmp_path / "flows"):
        source = open_source(path, columns=["flow_id", "absent"])
        assert source.table.to_pydict() == {"flow_id": [2**60 + 1, 7] * 2}
        assert (source.timeouts, source.feature_names) == ((30, None), FEATURE_NAMES)
    with pytest.raises(FlowlabError, match=r"no column 'labl'. Did you mean 'label'"):
        flowlab.read(tmp_path, columns=["labl"])
    (tmp_path / "flows" / parts[1]["name"]).unlink()
    with pytest.raises(FlowlabError, match="is missing"):
        open_source(tmp_path, columns=["flow_id"])


def test_a_whole_reading_checks_each_part_against_its_hash(tmp_path):
    write_manifest(tmp_path, {"parts": [write_part(tmp_path, our_table(), 0, 0)], "flows": 2})
    write_part(tmp_path, our_table().take([1, 1]), 0, 0)
    with pytest.raises(FlowlabError, match="is not the file that the manifest lists"):
        open_source(tmp_path)


def test_a_dataset_inside_a_folder_is_not_read_as_loose_files(tmp_path):
    write_csv(our_table(), tmp_path / "ours.csv")
    flowlab.label(tmp_path, rules="none", out=tmp_path / "labelled")
    with pytest.raises(FlowlabError, match=r"holds the dataset .*labelled"):
        open_source(tmp_path)


def test_a_label_that_says_it_is_missing_is_no_class(tmp_path):
    (tmp_path / "t.csv").write_text("duration,label\n1,NA\n2,#N/A\n3,null\n4,Scan\n")
    assert flowlab.read(tmp_path / "t.csv")["label"].to_pylist() == [None, None, None, "Scan"]


@pytest.mark.parametrize("second_quote", ['Scan"', '"Scan'])
def test_two_stray_quotes_do_not_swallow_the_rows_between(tmp_path, second_quote):
    sound = 'duration,note,label\n1,"two,\nlines",Scan\n'
    (tmp_path / "t.csv").write_text(sound)
    assert flowlab.read(tmp_path / "t.csv")["note"].to_pylist() == ["two,\nlines"]
    (tmp_path / "t.csv").write_text(f'{sound}2,a,"Scan\n3,b,Scan\n4,c,{second_quote}\n5,d,Scan\n')
    with pytest.raises(FlowlabError, match="row 3: it opens a quote that swallows"):
        flowlab.read(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (
            ["1577872801500", "1577872801", "1577872802", "1577872801500", "1577872801501"],
            "row 3: .* is not in ms",
        ),
        (["2020010110"], "is no Unix time"),
        (["20-01-02 10:00:01"], "the day or the year first"),
    ],
)
def test_times_that_would_be_read_as_another_year(tmp_path, texts, message):
    with pytest.raises(FlowlabError, match=message):
        times(tmp_path, *texts, timezone="UTC")


def test_labels_of_0_and_1_as_pandas_writes_them_beside_a_gap(tmp_path):
    (tmp_path / "t.csv").write_text("duration,label\n1,1.0\n2,\n3,0.0\n")
    assert flowlab.read(tmp_path / "t.csv")["label"].to_pylist() == ["1", None, "0"]


def test_parquet_columns_of_unexpected_types(tmp_path):
    columns = {"duration": pa.array([1500], pa.duration("ms")), "src_ip": [167772161]}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    assert flowlab.read(tmp_path / "t.parquet").to_pylist() == [{"duration": 1.5, "src_ip": "167772161"}]
    pq.write_table(pa.table({"duration": [[1, 2]]}), tmp_path / "t.parquet")
    with pytest.raises(FlowlabError, match="in 'duration', not numbers"):
        flowlab.read(tmp_path / "t.parquet")
