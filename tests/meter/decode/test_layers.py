"""Whatever is wrapped around a packet, its flow is the same."""

from random import Random

import pytest

from fixtures import frames
from fixtures.files import SECOND, Frame, pcap, pcapng
from fixtures.frames import ACK, MACS, TCP, UDP, Endpoint, ethernet
from tests.meter import wrappings
from tests.meter.support import assert_agree, column, without
from tests.meter.traffic import A6, B6, MILLISECOND, START, A, B, busy_packets, wrapped
from tests.meter.wrappings import LINKS, OUTER, TUNNELS, fragments
from tests.reference import flows as reference

PACKETS = busy_packets(1, 150)
BOTH_VERSIONS = pytest.mark.parametrize("ends", [(A, B), (A6, B6)], ids=["IPv4", "IPv6"])


def in_turn(packets, gap=MILLISECOND):
    return [Frame(START + number * gap, ethernet(packet)) for number, packet in enumerate(packets)]


@pytest.fixture
def plain(lab):
    rows = reference.rows(lab.save(wrapped(PACKETS)))
    assert {":" in row["src_ip"] for row in rows} == {False, True}
    return rows


@pytest.mark.parametrize("name", LINKS)
def test_link_layers_and_tags(lab, plain, name):
    link, wrap = LINKS[name]
    assert_agree(lab.rows(pcap(wrapped(PACKETS, wrap), link=link)), plain)


@pytest.mark.parametrize(("link", "version"), [(228, 4), (229, 6)])
def test_raw_links_of_one_version(lab, link, version):
    packets = [frame for frame in PACKETS if frame.data[0] >> 4 == version]
    assert_agree(lab.rows(pcap(packets, link=link)), reference.rows(lab.save(wrapped(packets))))


@pytest.mark.parametrize("name", TUNNELS)
def test_tunnels_are_opened_unless_told_otherwise(lab, plain, name):
    capture = wrapped(wrapped(PACKETS, TUNNELS[name]))
    assert_agree(lab.rows(capture), plain)
    assert_agree(lab.rows(capture, tunnels=False), reference.rows(lab.save(capture)))


def test_priority_tags_and_plain_tunnels_do_not_divide_a_conversation(lab, plain):
    wraps = [ethernet, wrappings.tagged("8100a000"), lambda packet: ethernet(wrappings.gtp(packet))]
    assert_agree(lab.rows([Frame(time, wraps[n % 3](data)) for n, (time, data) in enumerate(PACKETS)]), plain)


@pytest.mark.parametrize(
    "packet",
    [
        wrappings.vxlan(frames.arp(A.ip, B.ip)),
        wrappings.gre("0000 0000", b""),
        wrappings.over_udp(2152, bytes.fromhex("320100040000000000070000")),
        frames.udp(Endpoint(OUTER[0], 2152), Endpoint(OUTER[1], 53), bytes.fromhex("30ff0100") + bytes(30)),
        wrappings.over_udp(3544, frames.udp(A6, B6)),
        wrappings.over_udp(4789, b"hi"),
        frames.icmp(*OUTER, (3, 3), frames.udp(A, B, b"quoted")),
    ],
    ids=["ARP in VXLAN", "GRE keep-alive", "GTP echo", "DNS from 2152", "Teredo", "not VXLAN", "ICMP quote"],
)
def test_without_an_opened_inner_packet_the_outer_one_counts(lab, packet):
    wanted = reference.rows(lab.save(in_turn([packet])))
    assert column(wanted, "src_ip") == [OUTER[0]]
    assert_agree(lab.rows(in_turn([packet])), wanted)


def test_ip_options_and_extension_headers(lab, plain):
    assert_agree(lab.rows(wrapped(wrapped(PACKETS, wrappings.with_ip_options))), plain)


def test_encrypted_and_management_wifi_frames_are_counted_skips(lab):
    packet = frames.udp(A, B, b"looks readable")
    encrypted = wrappings.wifi("0841")(packet)[:24] + Random(0).randbytes(60)
    beacon, null, data = (wrappings.wifi(control)(packet) for control in ("8000", "4801", "0801"))
    capture = [Frame(START, frame) for frame in (encrypted, beacon, null, data)]
    built = lab.build(pcap(capture, link=105))
    assert (built.skipped, column(built.rows, "flow_id")) == (3, [3])


def test_a_frame_without_ip_never_makes_a_flow(lab):
    lookalike = frames.udp(A, B, b"an IP packet under another EtherType")
    capture = [
        frames.arp(A.ip, B.ip),
        MACS + b"\x88\xcc" + lookalike,
        MACS + b"\0\x26\x42\x42\x03" + lookalike,
    ]
    built = lab.build([Frame(START, frame) for frame in capture])
    assert (built.skipped, built.rows) == (3, [])


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_an_empty_frame_is_a_counted_skip(lab, write):
    built = lab.build(write([Frame(START, b""), *in_turn([frames.udp(A, B)])]))
    assert (built.skipped, len(built.rows)) == (1, 1)


def test_udp_goes_by_its_own_length(lab):
    datagram = frames.udp(A, B, b"12345")[20:]
    (row,) = lab.rows(in_turn([frames.ip_packet(A.ip, B.ip, UDP, datagram + b"surplus")]))
    assert row["byte_count"] == 5


@BOTH_VERSIONS
@pytest.mark.parametrize("snap", [96, 262_144])
def test_offload_leaves_the_length_to_the_wire(lab, ends, snap):
    header = wrappings.with_zero_length(frames.tcp(*ends, ACK))
    (row,) = lab.rows(pcap(in_turn([header + bytes(3000), header + bytes(80_000)]), snap=snap))
    assert (row["fwd_pkt_len_min"], row["fwd_pkt_len_max"], row["dst_port"]) == (3000, 80_000, ends[1].port)


def test_a_packet_cut_before_its_ports_is_a_counted_skip(lab):
    built = lab.build(pcap(in_turn([frames.tcp(A, B, ACK), frames.tcp(A6, B6, ACK)]), snap=54))
    assert (built.skipped, column(built.rows, "src_ip")) == (1, [A.ip])


@BOTH_VERSIONS
@pytest.mark.parametrize(("protocol", "header"), [(TCP, 20), (UDP, 8)])
def test_fragments_join_the_flow_of_their_first(lab, ends, protocol, header):
    whole = frames.tcp(*ends, ACK, bytes(3500)) if protocol == TCP else frames.udp(*ends, bytes(3500))
    first, *later = fragments(whole, 1000)
    capture = in_turn([first, *reversed(later)], gap=1000)
    rows = lab.rows(capture)
    wanted = {
        "pkt_count": 4,
        "byte_count": 3500,
        "fwd_header_bytes": header,
        "ack_flag_count": protocol == TCP,
    }
    assert_agree(rows, [{"flow_id": 0, **wanted}])
    assert_agree(rows, reference.rows(lab.save(capture)))


@BOTH_VERSIONS
def test_interleaved_datagrams_keep_their_own_fragments(lab, ends):
    src, dst = ends
    one, other = (fragments(frames.udp(src._replace(port=n), dst, bytes(1000 + n)), 800, n) for n in (1, 2))
    rows = lab.rows(in_turn([one[0], other[0], one[1], other[1]]))
    assert column(rows, "byte_count") == [1001, 1002]


@BOTH_VERSIONS
@pytest.mark.parametrize(("gap", "skipped"), [(30 * SECOND, 0), (30 * SECOND + 1, 1)])
def test_a_first_fragment_is_remembered_for_30_seconds(lab, ends, gap, skipped):
    assert lab.build(in_turn(fragments(frames.udp(*ends, bytes(1000)), 800), gap)).skipped == skipped


@BOTH_VERSIONS
def test_a_fragment_without_its_first_is_a_counted_skip(lab, ends):
    built = lab.build(in_turn(fragments(frames.udp(*ends, bytes(2000)), 800)[1:]))
    assert (built.skipped, built.rows) == (2, [])


@pytest.mark.parametrize("name", ["IP in IPv6", "GRE", "VXLAN", "GTP-U"])
@pytest.mark.parametrize("fragmented", ["outer", "inner"])
def test_fragments_and_tunnels_together(lab, name, fragmented):
    packet, tunnel = frames.tcp(A, B, ACK, bytes(1400)), TUNNELS[name]
    pieces = fragments(tunnel(packet), 800) if fragmented == "outer" else map(tunnel, fragments(packet, 800))
    wanted = {"flow_id": 0, "src_ip": A.ip, "dst_port": B.port, "pkt_count": 2, "byte_count": 1400}
    assert_agree(lab.rows(in_turn(pieces)), [wanted])


def test_fragments_meet_across_slices(lab):
    capture = in_turn(fragments(frames.udp(A, B, bytes(2000)), 800))
    assert without(lab.rows(capture[:1], capture[1:])) == without(lab.rows(capture))
