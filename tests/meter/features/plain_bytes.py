"""The `bytes` set, written plainly with dpkt. Fields are named, never counted off."""

import struct
from collections import defaultdict

import dpkt
import numpy as np

from tests.reference import captures, packets

TRANSPORTS = {
    6: (dpkt.tcp.TCP, ("sport", "dport", "seq", "ack", "sum")),
    17: (dpkt.udp.UDP, ("sport", "dport", "sum")),
    132: (dpkt.sctp.SCTP, ("sport", "dport", "sum")),
    1: (dpkt.icmp.ICMP, ("sum",)),
    58: (dpkt.icmp6.ICMP6, ("sum",)),
}


def ip_packet(record):
    return record.data[packets._ip_start(record)[0] :]


def rewritten(kind, data, fields, fill):
    """`data`, with new values in these fields of the fixed header with which it starts."""
    header = kind()
    dpkt.Packet.unpack(header, data.ljust(kind.__hdr_len__, b"\0"))
    for name, layout, _ in kind.__hdr__:
        if name in fields:
            value = fill(struct.calcsize(">" + layout))
            setattr(header, name, value if layout.endswith("s") else int.from_bytes(value))
    return header.pack_hdr()[: len(data)] + data[kind.__hdr_len__ :]


def parts(data, packet, fill=bytes):
    """An IP packet's headers, with `fill(size)` in each masked field, and what follows them."""
    if data[0] >> 4 == 4:
        size = (data[0] & 15) * 4
        headers = rewritten(dpkt.ip.IP, data[:size], ("id", "ttl", "sum", "src", "dst"), fill)
    else:
        headers, kind, is_later = (
            rewritten(dpkt.ip6.IP6, data[:40], ("hlim", "src", "dst"), fill),
            data[6],
            False,
        )
        while kind in (0, 43, 44, 60) and not is_later:
            header = data[len(headers) :][: 8 if kind == 44 else 8 + 8 * data[len(headers) + 1]]
            if kind == 44:
                is_later = dpkt.ip6.IP6FragmentHeader(header).frag_off > 0
                header = rewritten(dpkt.ip6.IP6FragmentHeader, header, ("id",), fill)
            if kind == 43:
                header = header[:8] + fill(len(header) - 8)
            headers, kind = headers + header, header[0]
    if transport := data[len(headers) :][: packet.header]:
        kind, fields = TRANSPORTS[packet.protocol]
        transport = rewritten(kind, transport, fields, fill)
        headers += transport[:20] + _options(transport[20:], fill)
    return headers, data[len(headers) :]


def _options(options, fill):
    done = b""
    while len(rest := options[len(done) :]) > 1 and rest[0] != dpkt.tcp.TCP_OPT_EOL:
        option = rest[: 1 if rest[0] == dpkt.tcp.TCP_OPT_NOP else max(rest[1], 2)]
        is_masked = option[0] in (dpkt.tcp.TCP_OPT_TIMESTAMP, dpkt.tcp.TCP_OPT_SACK)
        done += option[:2] + fill(len(option) - 2) if is_masked else option
    return done + rest


def packets_of(path, rows):
    """Each flow's packets with their records, if the capture was built with copies kept and tunnels shut."""
    records, conversations = captures.read(path), defaultdict(list)
    for packet in sorted(packets.decode(records), key=lambda packet: (packet.time, packet.number)):
        conversations[packet.protocol, frozenset([packet.src, packet.dst])].append(packet)
    for row in rows:
        ends = frozenset([(row["src_ip"], row["src_port"]), (row["dst_ip"], row["dst_port"])])
        its = conversations[row["protocol"], ends]
        first = [packet.number for packet in its].index(row["flow_id"])
        its = [each for each in its[first:] if not each.one_way or each.src == its[first].src]
        alike = [each for each in its if each.network == its[0].network]
        its = alike if len(alike) >= row["pkt_count"] else its  # or its directions are tagged differently
        yield [(packet, records[packet.number]) for packet in its[: row["pkt_count"]]]


def arrays(path, rows, count=5, header=80, payload=240):
    wanted = np.zeros((len(rows), count, header + payload), np.uint8)
    for its, out in zip(packets_of(path, rows), wanted, strict=True):
        for (packet, record), line in zip(its, out, strict=False):
            headers, rest = parts(ip_packet(record), packet)
            line[:] = list(
                headers[:header].ljust(header, b"\0") + rest[: packet.length][:payload].ljust(payload, b"\0")
            )
    return wanted
