"""However the same frames are stored, they give the same rows."""

import gzip
import os
import struct
import threading

import pyarrow.parquet as pq
import pytest
import xxhash

from fixtures.files import SECOND, Blocks, Frame, pcap, pcapng
from fixtures.frames import ethernet
from tests.meter.support import COMPRESSORS, assert_agree, column, flows_of, rows_in, without
from tests.meter.traffic import START, busy, busy_packets, shifted, wrapped
from tests.meter.wrappings import LINKS
from tests.reference import flows as reference
from tests.support import run_flowlab

PACKETS = busy_packets(2, 300)
FRAMES = wrapped(PACKETS)
SEEDS = pytest.mark.parametrize("seed", range(3))
ORDERS = pytest.mark.parametrize("order", ["<", ">"], ids=["little-endian", "big-endian"])


@pytest.fixture
def plain(lab):
    return reference.rows(lab.save(FRAMES))


@ORDERS
@pytest.mark.parametrize("nano", [False, True])
def test_pcap(lab, plain, order, nano):
    assert_agree(lab.rows(pcap(FRAMES, order=order, nano=nano)), plain)


@ORDERS
def test_modified_pcap(lab, plain, order):
    records = (pcap([frame], order=order)[24:] for frame in FRAMES)
    header = struct.pack(order + "I", 0xA1B2CD34) + pcap([], order=order)[4:]
    assert_agree(
        lab.rows(header + b"".join(record[:16] + bytes(8) + record[16:] for record in records)), plain
    )


@pytest.mark.parametrize("stated", [0, 64])
def test_a_wrong_snap_length_in_the_header_is_harmless(lab, plain, stated):
    assert_agree(lab.rows(pcap([], snap=stated) + pcap(FRAMES)[24:]), plain)


@ORDERS
def test_pcapng_interfaces_have_their_own_link_resolution_and_offset(lab, plain, order):
    blocks, (sll, cooked) = Blocks(order), LINKS["SLL"]
    content = (
        blocks.section({4: b"a test"}) + blocks.interface() + blocks.interface(101, {2: b"tun0x", 9: b"\x09"})
    )
    content += blocks.interface(sll, {9: b"\x0c", 14: blocks.pack("q", START // SECOND)})
    content += blocks.interface(options={14: blocks.pack("q", -1000)})
    for number, (time, packet) in enumerate(PACKETS):
        content += [
            blocks.packet(time // 1000, ethernet(packet), 0, options={1: b"a comment"}),
            blocks.packet(time, packet, 1),
            blocks.packet((time - START) * 1000, cooked(packet), 2),
            blocks.packet(time // 1000 + 1000 * 10**6, ethernet(packet), 3),
        ][number % 4]
    assert_agree(lab.rows(content), plain)


@pytest.mark.parametrize(
    ("resolution", "ticks", "nanoseconds"),
    [
        (0, 1_600_000_000, START),
        (3, 1_600_000_000_123, START + 123_000_000),
        (0x80 | 10, (1_600_000_000 << 10) + 256, START + SECOND // 4),
        (0x80 | 32, (1_600_000_000 << 32) + (3 << 30), START + SECOND * 3 // 4),
        (0x80 | 40, (1000 << 40) + (1 << 39), 1000 * SECOND + SECOND // 2),
    ],
)
def test_pcapng_time_resolutions(lab, resolution, ticks, nanoseconds):
    blocks = Blocks()
    content = blocks.section() + blocks.interface(options={9: bytes([resolution])})
    assert column(lab.rows(content + blocks.packet(ticks, FRAMES[0].data)), "start_time") == [nanoseconds]


def test_each_pcapng_section_starts_afresh(lab, plain, shrink_batches):
    shrink_batches()
    big = Blocks(">")
    middle = [
        big.section(),
        big.interface(101, {9: b"\x09"}),
        *(big.packet(*packet) for packet in PACKETS[100:200]),
    ]
    assert_agree(
        lab.rows(pcapng(FRAMES[:100]) + b"".join(middle) + big.section() + pcapng(FRAMES[200:])), plain
    )


@ORDERS
def test_pcapng_blocks_without_packets_are_passed_over(lab, plain, order):
    blocks = Blocks(order)
    names, statistics, secrets, custom, local = 4, 5, 10, 0x40000BAD, 0x80000001
    others = b"".join(blocks.block(kind, bytes(20)) for kind in (names, statistics, custom, local))
    packets = (blocks.packet(time // 1000, data) + others for time, data in FRAMES)
    large = blocks.block(secrets, bytes(3_000_000))
    assert_agree(lab.rows(b"".join([blocks.section(), large, blocks.interface(), *packets, large])), plain)


@ORDERS
def test_pcapng_obsolete_packet_blocks(lab, plain, order):
    blocks = Blocks(order)
    packets = (
        blocks.block(
            2, blocks.pack("HHIIII", 0, 9, *divmod(time // 1000, 1 << 32), len(data), len(data)) + data
        )
        for time, data in FRAMES
    )
    assert_agree(lab.rows(b"".join([blocks.section(), blocks.interface(), *packets])), plain)


@pytest.mark.parametrize("name", COMPRESSORS)
@pytest.mark.parametrize("write", [pcap, pcapng])
def test_compression_is_known_by_content(lab, plain, name, write):
    content = write(FRAMES)
    built = lab.build(COMPRESSORS[name](content))
    assert_agree(built.rows, plain)
    (described,) = built.manifest["inputs"]
    assert (described["xxh3_128"], described["packets"]) == (xxhash.xxh3_128_hexdigest(content), len(FRAMES))


@pytest.mark.parametrize("name", COMPRESSORS)
def test_compressed_members_one_after_another(lab, plain, shrink_batches, name):
    """As parallel compressors and `cat a.gz b.gz` write them."""
    shrink_batches()
    content = pcap(FRAMES)
    members = (COMPRESSORS[name](content[at : at + 20_001]) for at in range(0, len(content), 20_001))
    assert_agree(lab.rows(b"".join(members)), plain)


def test_zstd_may_open_with_a_skippable_frame(lab, plain):
    """pzstd always writes one."""
    compressed = COMPRESSORS["zstd"](pcap(FRAMES))
    assert_agree(lab.rows(struct.pack("<III", 0x184D2A50, 4, len(compressed)) + compressed), plain)


def test_standard_input(tmp_path, plain):
    """Compressed, as a plain pcap is shown by the named pipe below."""
    piped = {"input": gzip.compress(pcapng(FRAMES)).decode("latin-1"), "encoding": "latin-1"}
    done = run_flowlab("build", "-", "--out", tmp_path / "out", **piped)
    assert done.returncode == 0, done.stderr
    assert_agree(rows_in(pq.read_table(tmp_path / "out" / "flows")), plain)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_given_by_name(lab, plain):
    """As the shell's `<(...)` gives it."""
    pipe = lab.folder / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[pcap(FRAMES)], daemon=True).start()
    assert_agree(lab.build_files([pipe]).rows, plain)


@SEEDS
def test_container_compression_and_snap_length_change_no_row(lab, seed):
    capture = busy(seed)
    wanted = without(lab.rows(capture), ["capture"])
    headers_only = 14 + 40 + 20  # TCP's options are cut off too
    variants = [pcapng(capture), pcap(capture, snap=headers_only), pcapng(capture, snap=headers_only)]
    variants += [compress(pcap(capture)) for compress in list(COMPRESSORS.values())[seed::3]]
    for content in variants:
        assert without(lab.rows(content), ["capture"]) == wanted


@pytest.mark.parametrize("shift", [1, -START, 123_456_789_012_345, 2**31 * SECOND - START - 100 * SECOND])
def test_shifting_time_changes_no_feature(lab, shift):
    times = ["capture", "start_time", "end_time"]
    before, after = lab.rows(busy(0)), lab.rows(shifted(busy(0), shift))
    assert without(after, times) == without(before, times)
    assert column(after, "start_time") == [time + shift for time in column(before, "start_time")]


@pytest.mark.parametrize(
    ("jobs", "sizes"), [(1, (2048, 1, 1, 1)), (2, (5000, 37, 50, 10_000)), (4, (65_536, 500, 10_000, 200))]
)
def test_batch_size_and_threads_change_no_row(lab, shrink_batches, jobs, sizes):
    path = lab.save(pcapng(busy(jobs)))
    wanted = flows_of([path], jobs=1)
    shrink_batches(*sizes)
    assert flows_of([path], jobs=jobs) == wanted


def test_threads_change_no_byte(lab, shrink_batches):
    shrink_batches(batch_flows=100, batch_packets=1000)
    paths = [lab.save(busy(0)), lab.save(busy(1))]
    one, four = (lab.build_files(paths, jobs=jobs).manifest["parts"] for jobs in (1, 4))
    assert len(one) > 2
    assert one == four


def test_a_frame_larger_than_the_read_buffer(lab, shrink_batches):
    shrink_batches()
    capture = [*FRAMES[:5], Frame(FRAMES[5].time, FRAMES[5].data + bytes(200_000)), *FRAMES[6:]]
    for content in (pcap(capture), pcapng(capture)):
        assert_agree(lab.rows(content), reference.rows(lab.save(capture)))
