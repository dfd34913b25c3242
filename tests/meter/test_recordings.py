"""However traffic was recorded, it gives the same rows: through `build`, `flows` and `predict`."""

import gzip
import shutil
from random import Random

import pyarrow.parquet as pq
import pytest

import flowlab
from fixtures.files import SECOND, Frame, pcap
from fixtures.frames import ethernet
from flowlab.report.build import build_summary
from flowlab.report.render.text import as_text
from tests.learn.traffic import quick_recipe
from tests.meter.recordings import RECORDINGS, directions, in_slices, in_two_vlans
from tests.meter.support import PLACE, WEEK, assert_agree, column, flows_of, without
from tests.meter.traffic import MICROSECOND, START, busy, by_time, is_outbound, shifted, steady, tagged
from tests.meter.wrappings import over_udp
from tests.reference import flows as reference


def saved(lab, recording):
    for name, content in (recording if isinstance(recording, dict) else {"capture.pcap": recording}).items():
        lab.save(content, f"in/{name}")
    return lab.folder / "in"


def streams(built):
    return len({entry["stream"] for entry in built.manifest["inputs"]})


@pytest.mark.parametrize(("seed", "name"), [*enumerate(RECORDINGS)])
def test_a_recording_gives_the_rows_of_the_traffic(lab, shrink_batches, seed, name):
    # Of real repeats among their own copies, the right number stay, but not always the first.
    capture = by_time({frame.data: frame for frame in busy(seed % 4)}.values())
    wanted = without(lab.rows(capture))
    folder = saved(lab, RECORDINGS[name](capture))
    assert without(flows_of(folder)) == wanted
    shrink_batches(piece_packets=100, batch_flows=200, batch_packets=1000)
    built = lab.build_files([folder])
    assert without(built.rows) == wanted
    assert set(built.manifest["packets"]["skipped"]) <= {"duplicate"}
    assert (built.manifest["missing_slices"], flows_of(folder)) == ([], built.rows)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    plain = folder / "plain"
    flowlab.build(pcap_dir=WEEK, out=plain)
    flowlab.train(plain, folder / "model", recipe=quick_recipe(folder))
    return folder / "model"


def test_predict_scores_the_same_flows_of_each_recording(lab, model):
    def scored(recording):
        shutil.rmtree(lab.folder / "in", ignore_errors=True)
        flowlab.predict(model, saved(lab, recording), lab.folder / "scores.parquet", force=True)
        table = pq.read_table(lab.folder / "scores.parquet")
        return sorted(
            map(str, table.drop_columns([name for name in PLACE if name in table.column_names]).to_pylist())
        )

    wanted = scored(busy(0))
    assert len(wanted) == len(lab.rows(busy(0)))
    assert [name for name, record in RECORDINGS.items() if scored(record(busy(0))) != wanted] == []


@pytest.mark.parametrize("seed", range(3))
def test_the_same_traffic_in_two_vlans_gives_every_flow_twice(lab, shrink_batches, seed):
    capture, ignored = busy(seed), (*PLACE, "end_reason")
    wanted = lab.rows(capture) + lab.rows(shifted(capture, 3 * SECOND))
    shrink_batches()
    assert without(lab.rows(in_two_vlans(capture)), ignored) == without(wanted, ignored)


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_tags_gives_the_rows_of_the_reference(lab, shrink_batches, seed):
    rng = Random(seed)
    tags = [{True: [1], False: [2, 2, 2, 3]}, dict.fromkeys((True, False), (0, 1, 2))][seed % 2]
    path = lab.save(
        [
            frame._replace(data=tagged(frame.data, rng.choice(tags[is_outbound(frame)])))
            for frame in busy(seed)
        ]
    )
    shrink_batches(piece_packets=20)
    assert_agree(flows_of([path]), reference.rows(path))


@pytest.mark.parametrize(
    ("header", "port"), [("08000000{:06x}00", 4789), ("00006558{:06x}00", 6081)], ids=["VXLAN", "Geneve"]
)
def test_overlays_keep_their_tenants_apart(lab, header, port):
    def carried(tenant, delay):
        opening = bytes.fromhex(header.format(tenant))
        return [Frame(time + delay, ethernet(over_udp(port, opening + data))) for time, data in steady(200)]

    assert column(lab.rows(by_time(carried(7, 0) + carried(8, SECOND))), "pkt_count") == [20] * 20
    assert column(lab.rows(by_time(carried(7, 0) + carried(7, SECOND))), "pkt_count") == [40] * 10


def test_two_hosts_that_see_each_others_packets_stay_apart(lab):
    between = steady(600, gap=SECOND // 10)
    here = by_time(between + steady(600, gap=SECOND // 10, network=2))
    there = by_time(shifted(between, 300 * MICROSECOND) + steady(600, gap=SECOND // 10, network=3))
    built = lab.build(here, there)
    assert (streams(built), built.skipped) == (2, 0)


def test_compressed_directions_are_joined(lab):
    paths = [lab.save(gzip.compress(pcap(way))) for way in directions(busy(1))]
    assert without(lab.build_files(paths).rows) == without(flows_of(paths)) == without(lab.rows(busy(1)))


def test_keeping_duplicates_keeps_files_that_share_packets_apart(lab):
    built = lab.build_files([saved(lab, RECORDINGS["two formats"](busy(0)))], keep_duplicates=True)
    assert without(built.rows) == without(lab.rows(busy(0)) * 2)


@pytest.mark.parametrize(
    "name",
    [
        "part_{:05}.pcap",
        "dump.pcap{}",
        "ring_{0:05}_2020091312{0:02}00.pcapng",
        "SAT-01-12-2018_0{}",
        "{}.pcap.gz",
    ],
)
def test_a_missing_slice_is_named(lab, caplog, name):
    slices = in_slices(steady(600, gap=SECOND))
    folder = saved(lab, {name.format(number): part for number, part in enumerate(slices) if number != 2})
    manifest = lab.build_files([folder]).manifest
    gap = {"after": name.format(1), "before": name.format(3), "missing": [2, 2], "seconds": 102.0}
    assert manifest["missing_slices"] == [gap]
    flows_of(folder)
    for text in (as_text(build_summary(manifest, folder)), caplog.text):
        assert f"Slice 2 is missing between {gap['after']!r} and {gap['before']!r}" in text


@pytest.mark.parametrize(
    ("numbers", "apart"),
    [
        ((24, 25, 27), 0),
        ((20200911, 20200914, 20200915), 100),
        ((1258, 1259, 1300), 100),
        ((1200, 1300, 1400), 100),
    ],
    ids=["hosts", "dates", "minutes", "hours"],
)
def test_other_numbers_in_names_are_no_slices(lab, numbers, apart):
    files = {
        f"capture-{number}.pcap": steady(50, gap=SECOND, start=START + n * apart * SECOND, network=n)
        for n, number in enumerate(numbers)
    }
    assert lab.build_files([saved(lab, files)]).manifest["missing_slices"] == []
