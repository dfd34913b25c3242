"""Small streams that share a meter give the rows that each gives alone."""

import gzip
from random import Random

import pytest

import flowlab
from fixtures.files import SECOND, Frame, pcap
from flowlab.meter import small_streams
from flowlab.schema.columns import FEATURE_SETS
from tests.meter.recordings import directions
from tests.meter.support import assert_agree, flows_of
from tests.meter.traffic import MICROSECOND, busy, shifted, steady, with_copies

FEATURES = [name for name in FEATURE_SETS if name != "context"]


def small_files(lab, seed):
    """They overlap. Some are mirrored, packed, cut short or have a stray date, and some are taps."""
    rng = Random(seed)
    for number in range(40):
        frames = shifted(busy(rng.randrange(3), rng.choice([1, 30, 200])), rng.randrange(60 * SECOND))
        if number % 4 == 0:
            frames = with_copies(frames, 20 * MICROSECOND)
        if number % 3 == 0:
            frames.insert(len(frames) // 2, Frame(rng.choice([0, 4 * 10**9 * SECOND]), frames[0].data))
        content = pcap(frames, nano=True)[: -3 if number % 7 == 0 else None]
        lab.save(gzip.compress(content) if number % 5 == 0 else content, f"in/kind{number}/capture.pcap")
    for number in range(40, 46):
        link = steady(60, gap=SECOND, network=number)
        for tap, frames in enumerate([*directions(link), link[::5]][: 2 + number % 2]):
            lab.save(frames, f"in/kind{number}/tap-{'abc'[tap]}.pcap")
    return lab.folder / "in"


@pytest.mark.parametrize(("seed", "rules"), [(0, "none"), (1, "by-folder")])
def test_shared_and_separate_meters_agree(lab, monkeypatch, seed, rules):
    folder = small_files(lab, seed)
    monkeypatch.setattr(small_streams, "GROUP_STREAMS", 25)
    monkeypatch.setattr(small_streams, "ROUND_PACKETS", 1000)
    shared = lab.build_files([folder], rules=rules, features=FEATURES)
    assert flows_of([folder], rules=rules, features=FEATURES) == shared.rows
    monkeypatch.setattr(small_streams, "FEW_STREAMS", 1000)
    alone = lab.build_files([folder], rules=rules, features=FEATURES)
    assert_agree(shared.rows, alone.rows)
    assert len(shared.manifest["parts"]) < len(alone.manifest["parts"]) / 3
    for key in ("inputs", "packets", "notes", "labels"):
        assert shared.manifest[key] == alone.manifest[key]


def test_their_packets_are_found_again(lab):
    folder, out = small_files(lab, 2), lab.folder / "dataset"
    manifest = flowlab.build(folder, out=out, rules="by-folder")
    flowlab.verify(out, pcap_dir=folder)
    extracted = flowlab.extract(
        out, label=[*manifest["labels"]], pcap_dir=folder, out=lab.folder / "all.pcapng"
    )
    assert extracted["packets"] == manifest["packets"]["in_flows"]
