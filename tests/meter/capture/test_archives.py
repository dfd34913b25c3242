"""Captures straight from zip and tar archives."""

import gzip
import io
import pickle
import tarfile
import zipfile
from random import Random
from types import SimpleNamespace

import pytest

from fixtures.files import Frame, pcap, pcapng
from flowlab import FlowlabError
from flowlab.base.parallel import at_most
from flowlab.meter.capture import compression, contents, random_access
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.formats import is_capture
from flowlab.meter.capture.reader import Reader
from tests.meter.capture.support import frames_in, read_frames, watch_threads
from tests.meter.support import COMPRESSORS, without
from tests.meter.traffic import busy

FRAMES = [Frame(time // 1000 * 1000, data) for time, data in busy(4, 400)]
SLICES = {
    "pcap/a": pcap(FRAMES[:100]),
    "pcap/b.pcapng": pcapng(FRAMES[100:200]),
    "pcap/" + "long" * 40 + ".gz": gzip.compress(pcap(FRAMES[200:300])),
    "pcap/d": pcap(FRAMES[300:]),
}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(members, **options):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w", **options) as archive:
        folder = tarfile.TarInfo("pcap")
        folder.type = tarfile.DIRTYPE
        archive.addfile(folder)
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


PACKERS = {
    "zip": zipped,
    "stored zip": lambda members: zipped(members, zipfile.ZIP_STORED),
    "tar": tarred,
    "GNU tar": lambda members: tarred(members, format=tarfile.GNU_FORMAT),
    "git's tar": lambda members: tarred(members, pax_headers={"comment": "a commit"}),
    **{
        f"tar, {name}": lambda members, pack=pack: pack(tarred(members)) for name, pack in COMPRESSORS.items()
    },
}


@pytest.mark.parametrize("kind", PACKERS)
def test_an_archive_gives_the_rows_of_the_capture_in_it(lab, shrink_batches, kind):
    members = [*SLICES.items(), ("README", b"notes")]
    Random(kind).shuffle(members)
    path = lab.save(PACKERS[kind](dict(members)), "download")
    wanted = without(lab.rows(FRAMES))
    shrink_batches()
    built = lab.build_files([path], jobs=2)
    assert without(built.rows) == wanted
    assert [entry["name"] for entry in built.manifest["inputs"]] == [f"download/{name}" for name in SLICES]
    assert [entry["name"] for entry in built.manifest["passed_over"]] == ["download/README"]
    assert is_capture(path)


@pytest.mark.parametrize("kind", ["zip", "tar", "tar, gzip"])
def test_a_member_can_be_sent_to_a_worker(lab, kind):
    files = pickle.loads(pickle.dumps(find_captures([lab.save(PACKERS[kind](SLICES))])[0]))
    assert [frame for chunk in Reader(files, salvage=False).chunks() for frame in frames_in(chunk)] == FRAMES


PARTS = tarred({f"part{n}": pcap(FRAMES[:100]) for n in range(300)})


def passes_over_parts(lab, monkeypatch, free_bytes, reorder):
    unpacked = []

    def counted(path, read=random_access._content):
        return (unpacked.append(len(piece)) or piece for piece in read(path))

    monkeypatch.setattr(random_access, "_content", counted)
    monkeypatch.setattr(random_access.shutil, "disk_usage", lambda _: SimpleNamespace(free=free_bytes))
    files = find_captures([lab.save(gzip.compress(PARTS, 1))])[0]
    reorder(files)
    chunks = Reader(files, salvage=False).chunks()
    assert [frame for chunk in chunks for frame in frames_in(chunk)] == 300 * FRAMES[:100]
    return sum(unpacked) / len(PARTS)


def test_a_compressed_tar_is_unpacked_once_in_any_order(lab, monkeypatch):
    assert passes_over_parts(lab, monkeypatch, 10**12, Random(0).shuffle) == 1


@pytest.mark.parametrize("free_bytes", [0, len(PARTS)])
def test_without_room_a_compressed_tar_is_read_in_passes(lab, monkeypatch, free_bytes):
    with at_most(1):
        assert 1 < passes_over_parts(lab, monkeypatch, free_bytes, len) <= 2
    assert passes_over_parts(lab, monkeypatch, free_bytes, len) <= 8


def test_without_room_members_out_of_order_are_refused(lab, monkeypatch):
    with pytest.raises(FlowlabError, match="TMPDIR"):
        passes_over_parts(lab, monkeypatch, 0, list.reverse)


def test_a_large_tar_in_bzip2_is_unpacked_on_several_threads(lab, monkeypatch):
    monkeypatch.setattr(compression, "SERIAL_BYTES", 2**14)
    outcomes = watch_threads(monkeypatch)
    with at_most(2):
        assert read_frames(lab.save(PACKERS["tar, bzip2"]({"all": pcap(FRAMES * 20)}))) == FRAMES * 20
    assert outcomes[-1][1]


@pytest.mark.parametrize("bytes_ahead", [1, 2**15, 2**30])
def test_members_are_whole_however_far_they_are_unpacked_ahead(lab, monkeypatch, bytes_ahead):
    monkeypatch.setattr(contents, "_BYTES_AHEAD", bytes_ahead)
    with at_most(3):
        archive = lab.save(zipped({f"part{number}": pcap(FRAMES * 20) for number in range(5)}))
        assert read_frames(archive) == FRAMES * 100


@pytest.mark.parametrize("kind", ["zip", "tar, gzip"])
def test_an_archive_of_other_things_is_one_entry_among_those_passed_over(lab, kind):
    lab.save(FRAMES, "in/one.pcap")
    path = lab.save(PACKERS[kind]({"a.csv": b"a,b", "b.csv": b"a,b"}), "in/tables")
    assert [name for name, _ in find_captures([lab.folder / "in"])[1]] == ["tables"]
    assert not is_capture(path)
    with pytest.raises(FlowlabError, match=r"tables is a (zip|tar) archive without captures"):
        find_captures([path])


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :]


def header_of(name):
    return tarred(SLICES).index(name.encode())


BROKEN = {
    "a zip without its end": zipped(SLICES)[:-30],
    "a changed byte in a zip": flipped(zipped(SLICES, zipfile.ZIP_STORED), 120),
    "a changed byte in a deflated zip": flipped(zipped(SLICES), 500),
    "a wrong checksum in a zip": flipped(zipped(SLICES), zipped(SLICES).rindex(b"PK\x01\x02") + 16),
    "a ruined tar header": flipped(tarred(SLICES), header_of("pcap/b.pcapng")),
    "a ruined last tar header": flipped(tarred(SLICES), header_of("pcap/d")),
    "a changed byte in a tar.gz": flipped(gzip.compress(tarred(SLICES), 0), 1150),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_damaged_archive_loses_nothing_in_silence(lab, name):
    lab.save(FRAMES[:1], "in/sound.pcap")
    lab.save(BROKEN[name], "in/download")
    with pytest.raises(FlowlabError, match=r"download.* is damaged.*--salvage"):
        lab.build_files(pcap_dir=lab.folder / "in")
    built = lab.build_files(pcap_dir=lab.folder / "in", salvage=True)
    assert any("damage" in entry for entry in built.manifest["inputs"])


def test_a_salvage_goes_on_after_a_ruined_tar_header(lab):
    assert read_frames(lab.save(BROKEN["a ruined tar header"]), salvage=True) == FRAMES[:100] + FRAMES[200:]


@pytest.mark.parametrize("pack", [bytes, lambda content: gzip.compress(content, 0)])
def test_a_tar_that_is_cut_short_keeps_what_arrived_and_says_so(lab, pack):
    built = lab.build(pack(tarred(SLICES))[: header_of("pcap/d") + 3000])
    assert built.manifest["packets"]["read"] > 300
    assert built.manifest["inputs"][-1]["cut_short"]
    assert "cut short" in built.manifest["passed_over"][0]["reason"]


@pytest.mark.parametrize(("field", "value", "why"), [(8, 1, "encrypted"), (10, 9, "Deflate64")])
def test_a_member_that_cannot_be_unpacked_is_named(lab, field, value, why):
    content = bytearray(zipped(SLICES))
    content[content.rindex(b"PK\x01\x02") + field] = value
    with pytest.raises(FlowlabError, match=f"pcap/d is .*{why}"):
        read_frames(lab.save(bytes(content)))
