import gzip
import json
import shutil
from pathlib import Path

import pytest

import flowlab
from flowlab import FlowlabError
from tests.exports.support import exchange, files_in
from tests.meter.support import WEEK
from tests.support import call_flowlab

VERSION_1 = Path(__file__).parent / "version-1"


def failed(dataset, **options):
    return {
        check: " ".join(found)
        for check, found in flowlab.verify(dataset, **options)["problems"].items()
        if found
    }


def edit_manifest(dataset, edit):
    manifest = json.loads((dataset / "manifest.json").read_bytes())
    edit(manifest)
    (dataset / "manifest.json").write_text(json.dumps(manifest))


def flip_a_bit(path):
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 2] ^= 1
    path.write_bytes(contents)


def test_the_command_exits_with_1_when_a_check_fails(week_copy):
    done = call_flowlab("verify", week_copy, "--pcap-dir", WEEK)
    assert (done.returncode, done.stdout) == (0, "Parts: ok\nRules: ok\nCounts: ok\nCaptures: ok\n")
    flip_a_bit(min((week_copy / "flows").iterdir()))
    done = call_flowlab("verify", week_copy)
    assert (done.returncode, "Parts: FAILED" in done.stdout, done.stdout.count("not checked")) == (1, True, 2)


@pytest.mark.parametrize(
    ("harm", "check", "message"),
    [
        (lambda folder: min(folder.glob("flows/*")).unlink(), "parts", "is missing"),
        (lambda folder: (folder / "flows" / "copy.parquet").touch(), "parts", "not in the manifest"),
        (lambda folder: flip_a_bit(folder / "rules" / "cicids2017.yaml"), "rules", "has changed"),
        (lambda folder: min(folder.glob("rules/*.csv")).unlink(), "rules", "is missing"),
    ],
)
def test_changed_files_are_found(week_copy, harm, check, message):
    harm(week_copy)
    assert list(failed(week_copy)) == [check]
    assert message in failed(week_copy)[check]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest: manifest.update(flows=5), "has 5 flows"),
        (lambda manifest: manifest.update(unlabelled=5), "5 unlabelled"),
        (lambda manifest: manifest["labels"].pop("DDoS"), "0 flows labelled 'DDoS'"),
        (lambda manifest: manifest["rules"]["flows_by_rule"].update(extra=2), "2 flows of rule 'extra'"),
        (lambda manifest: manifest["packets"]["skipped"].update(lost=1), "packets read"),
        (lambda manifest: manifest["packets"].update(in_flows=7), "7 packets in flows"),
        (lambda manifest: manifest["inputs"].pop(), "packets in its inputs"),
        (lambda manifest: manifest["parts"].append(manifest["parts"][0]), "repeat another's flow_id"),
        (lambda manifest: manifest["parts"][0].update(rows=1), "miscounts the rows"),
    ],
)
def test_wrong_counts_are_found(week_copy, edit, message):
    edit_manifest(week_copy, edit)
    assert message in " ".join(failed(week_copy).values())


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest: manifest.update(format_version=3), "Upgrade flowlab"),
        (lambda manifest: manifest.pop("labels"), "is damaged"),
        (lambda manifest: manifest.update(parts=[3]), "is damaged"),
        (lambda manifest: manifest["rules"].pop("file"), "is damaged .*`file`"),
        (lambda manifest: manifest["rules"].update(file="other.yaml"), "no hash of the pack"),
        (lambda manifest: manifest["inputs"][0].pop("xxh3_128"), "is damaged .*`xxh3_128`"),
        (lambda manifest: manifest["settings"].update(idle_timeout="30"), "settings.idle_timeout"),
    ],
)
def test_a_newer_or_broken_manifest_is_refused(week_copy, edit, message):
    edit_manifest(week_copy, edit)
    for command in (flowlab.verify, flowlab.audit, flowlab.read):
        with pytest.raises(FlowlabError, match=message):
            command(week_copy)


def test_no_command_reads_a_part_that_fails_its_hash(week, week_copy, tmp_path):
    flip_a_bit(max((week_copy / "flows").iterdir()))
    last_flow = flowlab.read(week, columns=["flow_id"])[0][-1].as_py()
    for command in (
        lambda: flowlab.read(week_copy, columns=["label"]),
        lambda: flowlab.audit(week_copy),
        lambda: flowlab.diff(week, week_copy),
        lambda: flowlab.explain(week_copy, last_flow),
        lambda: flowlab.export(week_copy, format="dataset", out=tmp_path / "out"),
        lambda: flowlab.train(week_copy, out=tmp_path / "out"),
    ):
        with pytest.raises(FlowlabError, match="is not the file that the manifest lists"):
            command()


def test_captures_are_known_by_their_content(week, tmp_path):
    folder = shutil.copytree(WEEK, tmp_path / "captures")
    friday, monday, thursday, tuesday, _ = sorted(folder.iterdir())
    friday.rename(folder / "renamed")
    monday.with_suffix(".pcap.gz").write_bytes(gzip.compress(monday.read_bytes()))
    monday.unlink()
    assert failed(week, pcap_dir=folder) == {}
    flip_a_bit(thursday)
    tuesday.unlink()
    missing, changed = flowlab.verify(week, pcap_dir=folder)["problems"]["captures"]
    assert "'Tuesday-WorkingHours.pcap' is not in" in missing
    assert f"{thursday} is not the capture" in changed


def test_relabelled_datasets_verify_and_have_a_card(week, tmp_path):
    flowlab.label(week, rules="cicids2017", attempted="drop", out=tmp_path / "dropped")
    flowlab.label(tmp_path / "dropped", rules="cicids2017-lycos", out=tmp_path / "again")
    flowlab.export(week, out=tmp_path / "table.csv", format="cicflowmeter")
    flowlab.label(tmp_path / "table.csv", rules="cicids2017", out=tmp_path / "foreign")
    for name, words in {
        "dropped": "Attempted, dropped",
        "again": "cicids2017-lycos",
        "foreign": "`table.csv`",
    }.items():
        assert failed(tmp_path / name) == {}
        assert words in (tmp_path / name / "DATACARD.md").read_text("utf-8")
    with pytest.raises(FlowlabError, match="records no captures"):
        flowlab.verify(tmp_path / "foreign", pcap_dir=WEEK)


def test_the_card_states_the_manifest(week):
    card, manifest = (
        (week / "DATACARD.md").read_text("utf-8"),
        json.loads((week / "manifest.json").read_bytes()),
    )
    assert all(f"| `{label}` | {count:,} |" in card for label, count in manifest["labels"].items())
    assert all(entry["name"] in card and entry["xxh3_128"] in card for entry in manifest["inputs"])
    assert "| `idle_timeout` | `30` |" in card


def test_text_on_the_card_stays_text_and_no_path_shows(lab):
    pack = lab.save(
        b"covers: always\nrules:\n- {id: all, label: '`|<b>[x](y)', protocol: tcp}\n", "pack.yaml"
    )
    for place in ("one", "two"):
        flowlab.build(
            lab.save(exchange(1, 80, b"x"), f"{place}/é\n# `.pcap"),
            out=lab.folder / place / "out",
            rules=pack,
        )
    assert files_in(lab.folder / "one" / "out") == files_in(lab.folder / "two" / "out")
    card = (lab.folder / "one" / "out" / "DATACARD.md").read_text("utf-8")
    assert r"| `\x60\x7c<b>[x](y)` | 1 | 0 |" in card
    assert r"| `é\n# \x60.pcap` |" in card


def test_a_dataset_of_version_1_stays_usable(tmp_path):
    """Never rebuild it: it stands for the datasets that users already have."""
    assert failed(VERSION_1) == {}
    table = flowlab.read(VERSION_1)
    assert table.column_names[9:-5] == [feature.name for feature in flowlab.FEATURES]
    assert set(table["label"].to_pylist()) == {"BENIGN", "FTP-Patator", "SSH-Patator"}
    assert flowlab.export(VERSION_1, out=tmp_path / "out.csv")["flows"] == len(table)
    flowlab.label(VERSION_1, rules=VERSION_1 / "rules" / "cicids2017.yaml", out=tmp_path / "again")
    assert flowlab.read(tmp_path / "again").equals(table)


def test_a_dataset_of_version_2_stays_usable(tmp_path):
    """Release 0.2.0 built it from the synthetic Tuesday and an attack log. Never rebuild it either."""
    old = VERSION_1.with_name("version-2")
    assert failed(old, pcap_dir=WEEK) == {}
    table = flowlab.read(old)
    assert table["label"].to_pandas().value_counts().to_dict() == {"BENIGN": 257, "FTP guessing": 50}
    flowlab.label(old, out=tmp_path / "again")
    assert flowlab.read(tmp_path / "again").equals(table)
    flowlab.export(old, format="dataset", out=tmp_path / "public")
    assert failed(tmp_path / "public") == {}
    assert flowlab.extract(old, pcap_dir=WEEK, label="FTP guessing", out=tmp_path / "x.pcapng")["flows"] == 50


def test_a_copy_of_an_old_dataset_says_what_its_format_left_unsaid(tmp_path):
    flowlab.export(VERSION_1, format="dataset", out=tmp_path / "public")
    manifest = json.loads((tmp_path / "public" / "manifest.json").read_bytes())
    assert (manifest["settings"]["definitions"], manifest["rules"]["language"]) == (1, 1)
    assert failed(tmp_path / "public") == {}
