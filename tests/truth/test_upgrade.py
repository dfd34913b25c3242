"""Packs that earlier releases stored keep their meaning. Each folder in stored/ is named for its maker."""

import json
from pathlib import Path

import pytest

import flowlab
from tests.labels.support import at, column, pack_of, stored

STORED = Path(__file__).parent / "stored"
LAB = Path(__file__).parent / "lab.pcap"
RULE = "id: a, label: A, start: 2020-01-01 10:00, end: 2020-01-01 10:20"


def test_an_end_includes_its_last_unit_except_in_version_1(tmp_path):
    flows = at("10:20", "10:20:59.999999999", "10:21")
    assert column("label", pack_of(tmp_path, RULE), *flows) == ["A", "A", "BENIGN"]
    first = pack_of(tmp_path, RULE, head="version: 1\ncovers: always\ntimezone: UTC")
    assert column("label", first, *flows) == ["A", "BENIGN", "BENIGN"]


@pytest.mark.parametrize("old", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_datasets_copy_gives_its_labels_again_wherever_it_goes(tmp_path, old):
    columns = "src_port", "label", "family", "rule"
    flowlab.label(old, out=tmp_path / "new")
    flowlab.label(tmp_path / "new", out=tmp_path / "newer")
    assert stored(tmp_path / "newer", *columns) == stored(old, *columns)
    assert flowlab.audit(old).outcomes["disagree"] == 0
    rules = json.loads((old / "manifest.json").read_text())["rules"]
    copy = old / "rules" / rules["file"]
    flowlab.build(LAB, rules=copy, slack=rules.get("slack", 0), out=tmp_path / "rebuilt")
    assert stored(tmp_path / "rebuilt", *columns) == stored(old, *columns)
