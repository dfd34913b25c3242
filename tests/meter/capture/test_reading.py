"""Comments, direct reads and unpacking on several threads."""

import bz2
import os
from random import Random

import pytest

from fixtures.files import Blocks, Frame, pcap
from flowlab.base.parallel import at_most
from flowlab.kernels.memory import page_aligned
from flowlab.meter.capture import compression, contents
from flowlab.meter.capture.comments import packet_comments
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.reader import Reader
from tests.exports.support import CAPTURES, needs_tshark, tshark
from tests.meter.capture.support import watch_threads
from tests.support import needs_real_data


def comments_in(path):
    found = packet_comments(find_captures([path])[0][0])
    return {number: text for numbers, texts in found for number, text in zip(numbers, texts, strict=True)}


@pytest.mark.parametrize("order", "<>")
def test_comments_come_with_their_packets_numbers(lab, shrink_batches, order):
    shrink_batches()
    blocks, wanted = Blocks(order), {n: f"café {n}" for n in range(1, 300, 7)}
    options = [{2: bytes(4), **({1: wanted[n].encode()} if n in wanted else {})} for n in range(1, 300)]
    packets = (blocks.packet(n, bytes(60 + n), options=each) for n, each in enumerate(options))
    content = b"".join(
        [blocks.section({1: b"of the file"}), blocks.interface(), blocks.simple_packet(bytes(60)), *packets]
    )
    assert comments_in(lab.save(content)) == wanted
    assert comments_in(lab.save([Frame(0, bytes(60))])) == {}


@needs_tshark
@needs_real_data
def test_real_comments_are_those_of_tshark():
    path = CAPTURES / "pcapng-mixed-link-types-comments.pcapng"
    fields = tshark(path, "frame.comment", options=("-E", "occurrence=f"))
    theirs = {number: text for number, [text] in enumerate(fields) if text}
    assert {number: text.replace("\n", r"\n") for number, text in comments_in(path).items()} == theirs != {}


@pytest.mark.skipif(not hasattr(os, "RWF_NOWAIT"), reason="needs Linux")
@pytest.mark.parametrize("offset", [0, 512, 8192, 77])
def test_only_what_is_not_cached_is_read_directly(tmp_path, offset):
    content, room = Random(0).randbytes(2**21 + 999), page_aligned(2**21 + 5000)
    with (path := tmp_path / "file").open("wb") as file:
        file.write(content)
        file.flush()
        assert contents._read_uncached(path, 0, room[: 2**20]) == 0
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    count = contents.read_range(path, offset, room[: len(content) - offset])
    assert room[:count].tobytes() == content[offset:]


CONTENT = pcap(Frame(n * 1000, Random(n % 50).randbytes(1000)) for n in range(1200))
PACKED = bz2.compress(CONTENT, 1)
FATES = {
    "sound": lambda packed: packed,
    "two streams": lambda packed: packed * 2,
    "padded in between": lambda packed: packed + bytes(100) + packed,
    "with rubbish after it": lambda packed: packed + b"rubbish" * 9,
    "with a ruined second stream": lambda packed: packed + b"?" + packed[1:],
    "cut short": lambda packed: packed[: len(packed) * 9 // 10],
    "damaged": lambda packed: packed[:-9000] + bytes(9) + packed[-8991:],
    "with a wrong checksum": lambda packed: packed[:-3] + bytes([packed[-3] ^ 1]) + packed[-2:],
}


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("fate", FATES)
def test_several_threads_unpack_what_one_does(lab, monkeypatch, fate, jobs):
    outcomes, packed = watch_threads(monkeypatch), FATES[fate](PACKED)
    files, accounts = find_captures([lab.save(packed)])[0], []
    for serial_bytes in (2**30, 2**16):
        monkeypatch.setattr(compression, "SERIAL_BYTES", serial_bytes)
        with at_most(jobs):
            reader = Reader(files, salvage=True)
            assert sum(chunk.disk_bytes for chunk in reader.chunks()) <= len(packed)
            accounts += reader.accounts
    assert accounts[0] == accounts[1]
    [(_, is_complete)] = outcomes
    assert is_complete == (fate in ("sound", "two streams"))
