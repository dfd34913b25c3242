"""The `ip` set and the NetFlow columns, written plainly with dpkt."""

import statistics
import struct
from itertools import dropwhile, pairwise
from types import SimpleNamespace

import dpkt
import numpy as np
from dpkt.tcp import TH_FIN, TH_RST, TH_SYN

from tests.meter.features.plain_bytes import ip_packet

MILLISECOND = 10**6


def with_headers(packet, record):
    data, seen = ip_packet(record), SimpleNamespace(**packet._asdict(), tcp=None, dns=None, icmp=0)
    if data[0] >> 4 == 4:
        ip = dpkt.ip.IP(data)
        seen.ttl, seen.size = ip.ttl, ip.len or record.wire_length - (len(record.data) - len(data))
    else:
        ip = dpkt.ip6.IP6()
        dpkt.Packet.unpack(ip, data)
        seen.ttl, seen.size = ip.hlim, 40 + (ip.plen or packet.header + packet.length)
    transport = data[seen.size - packet.length - packet.header : seen.size]
    if packet.header and packet.protocol == 6:
        seen.tcp = dpkt.tcp.TCP(transport)
    elif packet.header and packet.protocol in (1, 58):
        seen.icmp = 256 * transport[0] + transport[1]
    elif packet.header and packet.protocol == 17 and {packet.src[1], packet.dst[1]} & {53, 5355}:
        seen.dns = _dns(transport[8:])
    return seen


def _dns(message):
    """Its id, the type of its question, and for a response the first record's TTL."""
    if len(message) < 12:
        return None
    dns, at, kinds = dpkt.dns.DNS(), 12, []
    dpkt.Packet.unpack(dns, message)
    records, lifetime = dns.an + dns.ns + dns.ar, 0
    try:
        for _ in range(dns.qd):
            question, at = dns.unpack_q(message, at)
            kinds.append(question.type)
        if records:
            record = dpkt.dns.DNS.RR()
            dpkt.Packet.unpack(record, bytes(1025) + message[dpkt.dns.unpack_name(message, at)[1] :])
            lifetime = 0 if record.type == dpkt.dns.DNS_OPT else record.ttl
    except (dpkt.Error, struct.error):
        pass
    return dns.id, kinds[0] if kinds else 0, lifetime if dns.qr else None


def ip_set(packets, client):
    row = {}
    for side, is_forward in (("fwd", True), ("bwd", False)):
        own = [each for each in packets if (each.src == client) == is_forward]
        sizes, ttls = [each.size for each in own] or [0], [each.ttl for each in own] or [0]
        row |= {
            f"{side}_ip_bytes": sum(sizes),
            f"{side}_ip_len_min": min(sizes),
            f"{side}_ip_len_max": max(sizes),
        }
        row |= {f"{side}_ttl_first": ttls[0], f"{side}_ttl_min": min(ttls), f"{side}_ttl_max": max(ttls)}
    return row


def netflow(packets):
    first, sizes = packets[0], [each.size for each in packets]
    ins, outs = ([each for each in packets if (each.src == first.src) == is_in] for is_in in (True, False))
    duration = (packets[-1].time - first.time) // MILLISECOND
    ttls, messages = [each.ttl for each in ins[1:]] or [0], [each.dns for each in packets if each.dns]
    has_ports = first.protocol in (6, 17, 132)
    row = {
        "FLOW_START_MILLISECONDS": first.time // MILLISECOND,
        "FLOW_END_MILLISECONDS": packets[-1].time // MILLISECOND,
        "IPV4_SRC_ADDR": first.src[0],
        "L4_SRC_PORT": first.src[1] if has_ports else 0,
        "IPV4_DST_ADDR": first.dst[0],
        "L4_DST_PORT": first.dst[1] if has_ports else 0,
        "PROTOCOL": first.protocol,
        "L7_PROTO": None,
        "TCP_FLAGS": _flags(packets),
        "CLIENT_TCP_FLAGS": _flags(ins),
        "SERVER_TCP_FLAGS": _flags(outs),
        "FLOW_DURATION_MILLISECONDS": duration or 1,
        "MIN_TTL": min(ttls),
        "MAX_TTL": max(ttls),
        "LONGEST_FLOW_PKT": max(sizes),
        "SHORTEST_FLOW_PKT": min(sizes),
        "MIN_IP_PKT_LEN": min(sizes) if outs else 0,
        "MAX_IP_PKT_LEN": max(sizes),
        "SRC_TO_DST_SECOND_BYTES": sum(each.size for each in outs) // (duration or 100),
        "DST_TO_SRC_SECOND_BYTES": sum(each.size for each in ins) // (duration or 100),
        "NUM_PKTS_UP_TO_128_BYTES": sum(size <= 128 for size in sizes),
        "ICMP_TYPE": first.icmp,
        "ICMP_IPV4_TYPE": first.icmp // 256,
        "DNS_QUERY_ID": messages[0][0] if messages else 0,
        "DNS_QUERY_TYPE": messages[0][1] if messages else 0,
        "DNS_TTL_ANSWER": next((each[2] for each in messages if each[2] is not None), 0),
        "FTP_COMMAND_RET_CODE": 0,
    }
    for low, high in pairwise((128, 256, 512, 1024, 1514)):
        row[f"NUM_PKTS_{low}_TO_{high}_BYTES"] = sum(low < size <= high for size in sizes)
    for side, way, own, resent in (
        ("IN", "SRC_TO_DST", ins, _resent_in),
        ("OUT", "DST_TO_SRC", outs, _resent_out),
    ):
        segments, total = [each for each in own if each.tcp is not None], sum(each.size for each in own)
        gaps = [(after.time - before.time) // MILLISECOND for before, after in pairwise(own)] or [0]
        row |= {
            f"{side}_BYTES": total,
            f"{side}_PKTS": len(own),
            f"DURATION_{side}": (own[-1].time - own[0].time) // MILLISECOND if own else 0,
            f"RETRANSMITTED_{side}_BYTES": sum(each.size for each in resent(segments)),
            f"RETRANSMITTED_{side}_PKTS": len(resent(segments)),
            f"TCP_WIN_MAX_{side}": max((each.tcp.win for each in segments), default=0),
            f"{way}_AVG_THROUGHPUT": total * 8000 // (duration + 1),
            f"{way}_IAT_MIN": min(dropwhile(lambda gap: gap == 0, gaps), default=0),
            f"{way}_IAT_MAX": max(gaps),
            f"{way}_IAT_AVG": sum(gaps) // len(gaps),
            f"{way}_IAT_STDDEV": int(np.float32(statistics.pstdev(gaps))),
        }
    return row


def _flags(packets):
    return int(np.bitwise_or.reduce([0, *(each.flags & 0xFF for each in packets)]))


def _is_before(one, other):
    return 0 < (other - one) % 2**32 <= 2**31


def _resent_in(segments):
    def is_repeat(one, other):
        is_alike = all(getattr(one.tcp, name) == getattr(other.tcp, name) for name in ("seq", "flags", "win"))
        return (
            is_alike and one.length == other.length and (one.length or one.flags & (TH_SYN | TH_FIN | TH_RST))
        )

    return [
        each
        for before, each in pairwise(segments)
        if is_repeat(each, before) or (each.length and _is_before(each.tcp.seq, before.tcp.seq))
    ]


def _resent_out(segments):
    resent, highest = [], None
    for each in segments:
        end = each.tcp.seq + each.length + bool(each.flags & TH_SYN)
        if highest is None or _is_before(highest, end):
            highest = end
        elif each.length:
            resent.append(each)
    return resent
