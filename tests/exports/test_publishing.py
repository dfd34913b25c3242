"""What `export` writes under each name, and datasets to publish."""

import bz2
import gzip
import json
import lzma
import os
import re
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import flowlab
from fixtures.files import pcap
from flowlab import FlowlabError
from tests.exports.support import client_hello, exchange, files_in
from tests.meter.support import WEEK
from tests.support import call_flowlab

KEY = bytes(range(32))
CREDIT = {
    "title": "Week: <b>one</b>",
    "authors": ["First Author", "Second Author"],
    "license": "CC-BY-4.0",
    "citation": "@misc{week,\n  title = {Week}\n}",
    "url": "https://example.org/week",
    "date": "2025-03-31",
}
# These two libraries are large, so they may be installed for another interpreter.
OTHER_PYTHON = os.environ.get("FLOWLAB_PUBLISHING_PYTHON", sys.executable)


def unpacked_by_arrow(codec):
    return lambda packed: pa.input_stream(pa.BufferReader(packed), compression=codec).read()


@pytest.mark.parametrize(
    ("ending", "unpack"),
    [
        ("GZ", gzip.decompress),
        ("bz2", bz2.decompress),
        ("xz", lzma.decompress),
        ("zst", unpacked_by_arrow("zstd")),
        ("lz4", unpacked_by_arrow("lz4")),
    ],
)
def test_a_compressed_name_holds_the_plain_file(week, tmp_path, ending, unpack):
    for name in ("x.csv", f"x.csv.{ending}"):
        flowlab.export(week, out=tmp_path / name)
    assert unpack((tmp_path / name).read_bytes()) == (tmp_path / "x.csv").read_bytes()


def test_other_names_are_written_as_they_say_or_refused(week, tmp_path):
    flowlab.export(week, out=tmp_path / "x.parquet")
    stored = pq.read_table(week / "flows")
    assert pq.read_table(tmp_path / "x.parquet").cast(stored.schema) == stored
    flowlab.export(tmp_path / "x.parquet", out=tmp_path / "x.tsv")
    assert (tmp_path / "x.tsv").read_text().startswith("flow_id\tconnection_id\t")
    for name in ("x.xlsx", "x.pcap", "x.csv.zip", "x.json.gz", "x.parquet.gz"):
        with pytest.raises(FlowlabError, match="cannot write"):
            flowlab.export(week, out=tmp_path / name)


def test_bytes_are_written_in_hex(tmp_path):
    (tmp_path / "in.pcap").write_bytes(pcap(exchange(1, 80, b"\xff\x00", b"ok")))
    flowlab.build(tmp_path / "in.pcap", features="bytes", rules=None, out=tmp_path / "dataset")
    flowlab.export(tmp_path / "dataset", out=tmp_path / "x.csv")
    assert ",ff00 6f6b," in (tmp_path / "x.csv").read_text()


@pytest.fixture(scope="module")
def published(week, tmp_path_factory):
    out = tmp_path_factory.mktemp("published") / "week"
    flowlab.export(week, format="dataset", out=out, **CREDIT)
    return out


def test_a_published_dataset_is_whole_and_has_its_credit(week, published):
    assert flowlab.verify(published, pcap_dir=WEEK)["ok"]
    assert all(files_in(published / name) == files_in(week / name) for name in ("flows", "rules"))
    card = (published / "DATACARD.md").read_text("utf-8")
    assert card.startswith("# Week: \\<b\\>one\\</b\\>\n")
    assert "- Authors: First Author; Second Author\n- Licence: CC-BY-4.0\n" in card
    assert "\n    @misc{week,\n      title = {Week}\n    }\n" in card


def test_the_command_makes_up_no_credit_and_spares_other_datasets(week, week_copy, tmp_path):
    done = call_flowlab("export", week, "--as", "dataset", "--licence", "MIT", "--out", tmp_path / "out")
    assert (done.returncode, "--author" in done.stderr) == (0, True)
    croissant = json.loads((tmp_path / "out" / "croissant.json").read_bytes())
    assert {"license", "creator", "url", "datePublished", "citeAs"} & set(croissant) == {"license"}
    with pytest.raises(FlowlabError, match="Choose another --out"):
        flowlab.export(week, format="dataset", anonymize=KEY, out=week_copy, force=True)
    with pytest.raises(FlowlabError, match="Add --as dataset"):
        flowlab.export(week, title="Week", out=tmp_path / "x.csv")


def test_an_anonymized_dataset_holds_no_address_or_name(tmp_path):
    @flowlab.feature
    def talks_to_secret(flow):
        """Whether the server is secret.example."""
        return 1

    (captures := tmp_path / "secret-captures").mkdir()
    packets = [*exchange(1, 443, client_hello(b"secret.example")), *exchange(2, 80, b"secret")]
    (captures / "secret-10.7.0.1.pcap").write_bytes(pcap(packets) + b"cut")
    (captures / "secret.txt").write_text("notes")
    (tmp_path / "secret.yaml").write_text(
        "title: secret\ncovers: always\nhosts: {secret: 10.0.0.2}\nrules:\n"
        "- {id: secret-10.7.0.1, label: Probe, src: 10.7.0.1, dst: secret}\n"
        "- {id: secret-10.7.0.2, label: Probe, src: 10.7.0.2, attempted: harmless}\n"
    )
    dataset, public = tmp_path / "dataset", tmp_path / "public"
    features = [*flowlab.FEATURE_SETS, talks_to_secret]
    built = flowlab.build(
        captures, rules=tmp_path / "secret.yaml", features=features, attempted="drop", out=dataset
    )
    flowlab.export(dataset, format="dataset", anonymize=KEY, out=public)
    flowlab.export(dataset, anonymize=KEY, out=tmp_path / "public.parquet")

    assert flowlab.verify(public)["ok"]
    table = pq.read_table(public / "flows")
    flat = table.drop_columns("rule")
    assert flat.columns == pq.read_table(tmp_path / "public.parquet").cast(flat.schema).columns
    assert table["label"].to_pylist() == ["Probe"]
    assert not {"pkt_headers", "pkt_payloads", "src_mac"} & set(table.column_names)
    texts = [contents.decode("latin-1") for contents in files_in(public).values()]
    texts += [str(table.to_pylist()), str(pq.read_schema(tmp_path / "public.parquet").metadata)]
    secrets = rf"secret|10\.7\.0|10\.0\.0\.2|{built['inputs'][0]['xxh3_128']}"
    assert [found for text in texts for found in re.findall(secrets, text)] == []
    assert "| `Probe` | 1 | 1 |" in (public / "DATACARD.md").read_text()
    assert flowlab.audit(public).flows == 1


def test_an_anonymized_card_still_owns_up_to_flaws(week_copy, tmp_path):
    manifest = json.loads((week_copy / "manifest.json").read_bytes())
    manifest["rules"]["opinion"] = "secret-sensor"
    manifest["missing_slices"] = [
        {"after": "secret-1", "before": "secret-3", "missing": [2, 2], "seconds": 9.0}
    ]
    (week_copy / "manifest.json").write_text(json.dumps(manifest))
    flowlab.export(week_copy, format="dataset", anonymize=KEY, out=tmp_path / "public")
    card = (tmp_path / "public" / "DATACARD.md").read_text()
    assert "opinion of a detector" in card and "are missing: 1." in card
    assert "secret" not in card + (tmp_path / "public" / "manifest.json").read_text()


def run_with(library, script, folder, tmp_path):
    def python(*arguments):
        offline = {
            "HF_HUB_OFFLINE": "1",
            "HF_DATASETS_OFFLINE": "1",
            "HF_HOME": str(tmp_path),
            "HOME": str(tmp_path),
        }
        return subprocess.run(
            [OTHER_PYTHON, "-c", *arguments], env=os.environ | offline, capture_output=True, text=True
        )

    if python(f"import importlib.util as u; assert u.find_spec({library!r})").returncode:
        pytest.skip(f"{library} is not installed, here or for FLOWLAB_PUBLISHING_PYTHON")
    done = python(f"import json, sys, {library}\n{script}", folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_mlcroissant_validates_the_metadata_and_reads_the_rows(published, tmp_path):
    script = """
dataset = mlcroissant.Dataset(sys.argv[1] + "/croissant.json")
rows = [[int(row["flows/flow_id"]), [*map(int, row["flows/pkt_lens"])]] for row in dataset.records("flows")]
print(json.dumps([sorted(dataset.metadata.issues.errors), dataset.metadata.name, sorted(rows)]))"""
    rows = flowlab.read(published, columns=["flow_id", "pkt_lens"]).to_pylist()
    expected = [[], CREDIT["title"], sorted(list(row.values()) for row in rows)]
    assert run_with("mlcroissant", script, published, tmp_path) == expected


def test_hugging_face_loads_the_folder(published, tmp_path):
    script = """
rows = datasets.load_dataset(sys.argv[1])["train"]
print(json.dumps([rows.column_names, list(rows["label"])]))"""
    table = flowlab.read(published)
    assert run_with("datasets", script, published, tmp_path) == [
        table.column_names,
        table["label"].to_pylist(),
    ]
