"""An end includes its last unit, except in the first version of the language."""

import json

import flowlab
from tests.labels.support import at, capture, chosen, column, pack_of, stored, written

RULE = "id: a, label: A, start: 2020-01-01 10:00, end: 2020-01-01 10:20"


def test_an_end_includes_its_last_unit(tmp_path):
    flows = at("10:20", "10:20:59.999999999", "10:21")
    assert column("label", pack_of(tmp_path, RULE), *flows) == ["A", "A", "BENIGN"]
    first = pack_of(tmp_path, RULE, head="version: 1\ncovers: always\ntimezone: UTC")
    assert column("label", first, *flows) == ["A", "BENIGN", "BENIGN"]


def test_an_old_datasets_copy_keeps_its_meaning_wherever_it_goes(tmp_path):
    old = tmp_path / "old"
    source = capture(tmp_path / "a.pcap", *at("10:20:30"))
    manifest = dict(flowlab.build(source, rules=pack_of(tmp_path, RULE).path, out=old))
    del manifest["rules"]["language"]
    (old / "manifest.json").write_text(json.dumps(manifest | {"format_version": 1}))
    flowlab.label(old, out=tmp_path / "new")
    flowlab.label(tmp_path / "new", out=tmp_path / "newer")
    flowlab.build(source, rules=old / "rules" / "pack.yaml", out=tmp_path / "rebuilt")
    assert stored(tmp_path / "newer") == stored(tmp_path / "rebuilt") == ["BENIGN"]


def test_a_compact_time_in_a_ground_truth_is_a_date(tmp_path):
    text = "src,sport,dst,dport,proto,start,end,label\n"
    text += "10.0.0.1,40000,10.0.0.2,80,6,202001011000,202001011020,A\n"
    pack = chosen(written(tmp_path, text, "truth.csv"), timezone="UTC")
    assert column("label", pack, *at("10:20:59", "10:21")) == ["A", "BENIGN"]
