"""Link layers, tags, tunnels and fragments around an IP packet, laid out from their specifications."""

import struct
import zlib

from fixtures.frames import MACS, Endpoint, ether_type, ethernet, ip_packet, udp

OUTER, OUTER6 = ("192.0.2.1", "192.0.2.2"), ("2001:db8:f::1", "2001:db8:f::2")
SNAP = bytes.fromhex("aaaa03000000")
BRIDGED = bytes.fromhex("6558")


def by_version(packet, four, six):
    return six if packet[0] >> 4 == 6 else four


def typed(packet):
    return ether_type(packet) + packet


def tagged(*tags):
    return lambda packet: MACS + bytes.fromhex("".join(tags)) + typed(packet)


def with_fcs(frame):
    return frame + zlib.crc32(frame).to_bytes(4, "little")


def ppp(packet):
    return by_version(packet, b"\0\x21", b"\0\x57") + packet


def pppoe(packet):
    return bytes.fromhex("886411000017") + (len(packet) + 2).to_bytes(2) + ppp(packet)


def loopback(order, ipv6_family):
    return lambda packet: by_version(packet, 2, ipv6_family).to_bytes(4, order) + packet


def nflog(packet):
    prefix = struct.pack("<HH", 9, 10) + b"drop\0" + bytes(3)
    payload = struct.pack("<HH", 4 + len(packet), 9) + packet + bytes(-len(packet) % 4)
    return bytes([by_version(packet, 2, 10), 0, 0, 1]) + prefix + payload


def wifi(control, extra=0):
    """`extra` counts the bytes of a fourth address, QoS control, HT control and padding."""
    return lambda packet: (
        bytes.fromhex(control) + bytes(2) + MACS + MACS[:6] + bytes(2 + extra) + SNAP + typed(packet)
    )


def radiotap(flags, frame):
    return struct.pack("<BBHIQB", 0, 0, 17, 0b11, 123456, flags) + frame


def ppi(link, frame):
    return struct.pack("<BBHI", 0, 0, 16, link) + struct.pack("<HHI", 30006, 4, 0) + frame


# Name: (link type, wrapper).
LINKS = {
    "VLAN": (1, tagged("81000005")),
    "QinQ": (1, tagged("88a80064", "81000005")),
    "old QinQ": (1, tagged("91000064", "81000005", "81000006")),
    "MPLS": (1, lambda packet: MACS + bytes.fromhex("8847 00010040 00011140") + packet),
    "VLAN and MPLS": (1, lambda packet: MACS + bytes.fromhex("81000005 8847 00011140") + packet),
    "MPLS pseudowire": (1, lambda packet: MACS + bytes.fromhex("8847 00011140 00000000") + ethernet(packet)),
    "MPLS pseudowire without a control word": (
        1,
        lambda packet: MACS + bytes.fromhex("8847 00011140") + ethernet(packet),
    ),
    "FabricPath": (1, lambda packet: MACS + bytes.fromhex("8903 0060") + ethernet(packet)),
    "Cisco metadata": (1, tagged("8909 0101 0001 0007")),
    "Arista timestamp": (1, tagged("d28b 0001 0010 5cf00000 00000001")),
    "short Arista timestamp": (1, tagged("d28b 0001 0120 5cf0 00000001")),
    "SLL and radiotap": (
        113,
        lambda packet: struct.pack(">HHH8xH", 3, 803, 0, 4) + radiotap(0, wifi("0801")(packet)),
    ),
    "802.11s mesh": (105, wifi("8803", 14)),
    "PPPoE": (1, lambda packet: MACS + pppoe(packet)),
    "VLAN and PPPoE": (1, lambda packet: MACS + bytes.fromhex("81000007") + pppoe(packet)),
    "LLC/SNAP": (1, lambda packet: MACS + (8 + len(packet)).to_bytes(2) + SNAP + typed(packet)),
    "FDDI": (10, lambda packet: b"\x54" + MACS + SNAP + typed(packet)),
    "FCS": (1, lambda packet: with_fcs(ethernet(packet))),
    "FCS declared beside the link type": (0x2400_0001, lambda packet: with_fcs(ethernet(packet))),
    "NULL from macOS": (0, loopback("little", 30)),
    "NULL from FreeBSD": (0, loopback("little", 28)),
    "NULL, big-endian": (0, loopback("big", 24)),
    "LOOP": (108, loopback("big", 24)),
    "raw 12": (12, bytes),
    "raw 14": (14, bytes),
    "raw 101": (101, bytes),
    "SLL": (113, lambda packet: struct.pack(">HHH8s", 0, 1, 6, MACS[:6]) + typed(packet)),
    "SLL and VLAN": (113, lambda packet: struct.pack(">HHH8xI", 4, 1, 6, 0x81000005) + typed(packet)),
    "SLL2": (276, lambda packet: ether_type(packet) + struct.pack(">2xIHBB8x", 2, 1, 0, 6) + packet),
    "PPP": (9, ppp),
    "PPP with address and control": (9, lambda packet: b"\xff\x03" + ppp(packet)),
    "PPP with a compressed protocol": (9, lambda packet: ppp(packet)[1:]),
    "Cisco HDLC": (104, lambda packet: b"\x0f\0" + typed(packet)),
    "NFLOG": (239, nflog),
    "802.11": (105, wifi("0801")),
    "802.11 QoS": (105, wifi("8802", 2)),
    "802.11 QoS with HT control": (105, wifi("8882", 6)),
    "802.11 with four addresses": (105, wifi("8803", 8)),
    "radiotap with FCS": (127, lambda packet: radiotap(0x10, with_fcs(wifi("0801")(packet)))),
    "radiotap with padding": (127, lambda packet: radiotap(0x20, wifi("8801", 4)(packet))),
    "PPI and Ethernet": (192, lambda packet: ppi(1, ethernet(packet))),
    "PPI and 802.11": (192, lambda packet: ppi(105, wifi("0801")(packet))),
}


def ip_in_ip(packet, ends=OUTER):
    return ip_packet(*ends, by_version(packet, 4, 41), packet)


def gre(header, body, ends=OUTER):
    return ip_packet(*ends, 47, bytes.fromhex(header) + body)


def over_udp(port, body, ends=OUTER):
    return udp(Endpoint(ends[0], 51000), Endpoint(ends[1], port), body)


def vxlan(frame, ends=OUTER):
    return over_udp(4789, bytes.fromhex("0800000000002a00") + frame, ends)


def geneve(typed_body, options=b""):
    header = bytes([len(options) // 4, 0]) + typed_body[:2] + bytes.fromhex("00002a00")
    return over_udp(6081, header + options + typed_body[2:])


def gtp(packet, flags=0x30, optional=""):
    body = bytes.fromhex(optional) + packet
    return over_udp(2152, struct.pack(">BBHI", flags, 0xFF, len(body), 77) + body)


TUNNELS = {
    "IP in IPv4": ip_in_ip,
    "IP in IPv6": lambda packet: ip_in_ip(packet, OUTER6),
    "GRE": lambda packet: gre("0000", typed(packet)),
    "GRE over IPv6": lambda packet: gre("0000", typed(packet), OUTER6),
    "GRE with checksum, key and sequence": lambda packet: gre(
        "b000", ether_type(packet) + bytes(12) + packet
    ),
    "GRE bridging": lambda packet: gre("2000 6558 00000001", ethernet(packet)),
    "ERSPAN I": lambda packet: gre("0000 88be", ethernet(packet)),
    "ERSPAN II": lambda packet: gre("1000 88be 00000001 10010001 00000000", ethernet(packet)),
    "ERSPAN III": lambda packet: gre(
        "1000 22eb 00000001 20010001 00000000 00000006", tagged("81000005")(packet)
    ),
    "ERSPAN III with a subheader": lambda packet: gre(
        "1000 22eb 00000001 20010001 00000000 00000007 0c000000 00000000", ethernet(packet)
    ),
    "VXLAN": lambda packet: vxlan(ethernet(packet)),
    "VXLAN over IPv6, tagged inside": lambda packet: vxlan(tagged("81000005")(packet), OUTER6),
    "Geneve with options": lambda packet: geneve(
        BRIDGED + ethernet(packet), bytes.fromhex("0102030100000000")
    ),
    "Geneve without Ethernet": lambda packet: geneve(typed(packet)),
    "GTP-U": gtp,
    "GTP-U with a sequence number": lambda packet: gtp(packet, 0x32, "00070000"),
    "GTP-U with extension headers": lambda packet: gtp(packet, 0x34, "00000085 011009c0 01000100"),
    "GTP-U in VXLAN in GRE": lambda packet: gre("0000", typed(vxlan(ethernet(gtp(packet))))),
}


def with_ip_options(packet):
    """IPv4 options, or IPv6 hop-by-hop, routing, atomic fragment and destination headers."""
    if packet[0] >> 4 == 4:
        return (
            b"\x47\0" + (len(packet) + 8).to_bytes(2) + packet[4:20] + b"\x94\x04\0\0\1\1\1\0" + packet[20:]
        )
    chain = bytes([43, 0, 1, 4]) + bytes(4) + bytes([44, 2, 253, 0]) + bytes(20) + bytes([60, 0]) + bytes(6)
    chain += bytes([packet[6], 1, 1, 12]) + bytes(12)
    return (
        packet[:4] + (len(packet) - 40 + len(chain)).to_bytes(2) + b"\0" + packet[7:40] + chain + packet[40:]
    )


def with_zero_length(packet):
    """As segmentation offload leaves it."""
    at = by_version(packet, 2, 4)
    return packet[:at] + bytes(2) + packet[at + 2 :]


def fragments(packet, size, ip_id=7):
    """Fragments that carry `size` bytes of the IP payload each."""
    header = by_version(packet, 20, 40)
    payload, pieces = packet[header:], []
    for offset in range(0, len(payload), size):
        piece, more = payload[offset : offset + size], offset + size < len(payload)
        if header == 20:
            fields = struct.pack(">HHH", 20 + len(piece), ip_id, more << 13 | offset // 8)
            pieces.append(packet[:2] + fields + packet[8:20] + piece)
        else:
            fields = struct.pack(">HB", 8 + len(piece), 44) + packet[7:40]
            pieces.append(packet[:4] + fields + struct.pack(">BxHI", packet[6], offset | more, ip_id) + piece)
    return pieces
