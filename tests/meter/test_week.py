"""The synthetic week: its generator, and the labels that its script expects."""

import csv
from collections import Counter

import pytest

import flowlab
from fixtures.generate import HERE, LABELS, generate
from tests.meter.support import WEEK, Lab, assert_agree, flows_of
from tests.reference import flows as reference

KEY = ("capture", "src_ip", "src_port", "dst_ip", "dst_port", "protocol")
OUTCOME = ("label", "attempted", "piece", "pkt_count")


@pytest.fixture(scope="module")
def script():
    with (HERE / LABELS).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("week")).build_files(pcap_dir=WEEK, rules="cicids2017")


def test_the_generator_writes_the_committed_files(tmp_path):
    generate(tmp_path)
    written = sorted(path.relative_to(tmp_path) for path in tmp_path.rglob("*.*"))
    assert written == sorted(path.relative_to(HERE) for path in [HERE / LABELS, *WEEK.iterdir()])
    assert [name for name in written if (tmp_path / name).read_bytes() != (HERE / name).read_bytes()] == []
    assert sum((HERE / name).stat().st_size for name in written) <= 3_000_000


def test_every_class_has_enough_connections_to_learn_from(script):
    classes = Counter(row["label"] for row in script if (row["piece"], row["attempted"]) == ("0", "False"))
    assert len(classes) == 15
    assert min(classes.values()) >= 16


def test_every_flow_gets_the_label_of_its_scene(week, script):
    found = {(row["start_time"], *(str(row[name]) for name in KEY)): row for row in week.rows}
    wanted = {(int(row["start_ns"]), *(row[name] for name in KEY)): row for row in script}
    assert found.keys() == wanted.keys()
    wrong = [
        (row["scene"], name, row[name], found[key][name])
        for key, row in wanted.items()
        for name in OUTCOME
        if str(found[key][name]) != row[name]
    ]
    assert wrong == []
    assert week.manifest["labels"] == Counter(row["label"] for row in script)
    assert week.skipped == 50  # ten ARP requests a day


@pytest.mark.parametrize("attempted", ["benign", "drop"])
def test_attempted_flows_can_be_benign_or_dropped(tmp_path, script, attempted):
    manifest = flowlab.build([], pcap_dir=WEEK, out=tmp_path / "out", attempted=attempted)
    wanted = Counter(row["label"] for row in script if row["attempted"] == "False")
    if attempted == "benign":
        wanted["BENIGN"] += len(script) - wanted.total()
    assert manifest["labels"] == wanted


@pytest.mark.parametrize("path", sorted(WEEK.iterdir()), ids=lambda path: path.stem)
def test_the_reference_agrees(path):
    assert_agree(flows_of([path]), reference.rows(path))
