"""The 71 features of one flow. Times stay whole nanoseconds until the last step."""

import math
from itertools import pairwise

import numpy as np

from tests.reference.captures import SECOND

FLAGS = {"fin": 1, "syn": 2, "rst": 4, "psh": 8, "ack": 16, "urg": 32, "ece": 64, "cwe": 128, "syn_ack": 18}


def features(flow, client, server):
    forward = [packet for packet in flow if packet.src == client]
    backward = [packet for packet in flow if packet.src != client]
    duration = _span(flow) / SECOND
    row = {
        "protocol": flow[0].protocol,
        "src_port": client[1],
        "dst_port": server[1],
        "pkt_count": len(flow),
        "byte_count": _payload(flow),
        "duration": duration,
        "bytes_per_s": _rate(_payload(flow), duration),
        "pkts_per_s": _rate(len(flow), duration),
        "fwd_bytes_per_s": _rate(_payload(forward), duration),
        **{f"{name}_flag_count": _having(bits, flow) for name, bits in FLAGS.items()},
        "bwd_urg_flag_count": _having(FLAGS["urg"], backward),
        **_seconds("flow_iat", _gaps(flow)),
        **_seconds("idle", [gap for gap in _gaps(flow) if gap > 5 * SECOND]),
        **_seconds("active", [_span(run) for run in _runs(flow, lambda a, b: b.time - a.time > 5 * SECOND)]),
    }
    subflows = 1 + sum(gap > SECOND for gap in _gaps(flow))
    for side, packets in (("fwd", forward), ("bwd", backward)):
        lengths = [packet.length for packet in packets]
        q25, q75 = np.quantile(lengths or [0], [0.25, 0.75]).tolist()
        bulks = [bulk for bulk in _bulks(flow) if (bulk[0].src == client) == (side == "fwd")]
        own = {
            "pkt_count": len(packets),
            "byte_count": sum(lengths),
            **_seconds("iat", _gaps(packets)),
            **_statistics("pkt_len", lengths),
            "pkt_len_q25": q25,
            "pkt_len_q75": q75,
            "pkts_per_s": _rate(len(packets), duration),
            "header_bytes": sum(packet.header for packet in packets),
            "bulk_count": len(bulks),
            "bulk_pkts": sum(map(len, bulks)),
            "bulk_bytes": sum(map(_payload, bulks)),
            "bulk_duration": sum(map(_span, bulks)) / SECOND,
            "subflow_pkts": len(packets) / subflows,
            "subflow_bytes": sum(lengths) / subflows,
        }
        row |= {f"{side}_{name}": value for name, value in own.items()}
    return row


def _bulks(flow):
    with_payload = [packet for packet in flow if packet.length]
    runs = _runs(with_payload, lambda a, b: a.src != b.src or b.time - a.time > SECOND)
    return [run for run in runs if len(run) >= 4]


def _runs(packets, is_break):
    runs = []
    for packet in packets:
        if not runs or is_break(runs[-1][-1], packet):
            runs.append([])
        runs[-1].append(packet)
    return runs


def _statistics(name, values):
    """Of whole numbers, so the variance is exact up to its one division."""
    values = values or [0]
    n = len(values)
    variance = (n * sum(value**2 for value in values) - sum(values) ** 2) / (n * (n - 1)) if n > 1 else 0
    figures = {"mean": sum(values) / n, "std": math.sqrt(variance), "min": min(values), "max": max(values)}
    return {f"{name}_{statistic}": figure for statistic, figure in figures.items()}


def _seconds(name, nanoseconds):
    return {column: figure / SECOND for column, figure in _statistics(name, nanoseconds).items()}


def _gaps(packets):
    return [later.time - earlier.time for earlier, later in pairwise(packets)]


def _span(packets):
    return packets[-1].time - packets[0].time


def _payload(packets):
    return sum(packet.length for packet in packets)


def _having(bits, packets):
    return sum(packet.flags & bits == bits for packet in packets)


def _rate(amount, duration):
    return amount / duration if duration else 0.0
