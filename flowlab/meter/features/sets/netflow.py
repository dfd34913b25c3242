"""What nProbe measured for the University of Queensland's NetFlow datasets.

nProbe's source, whose packets are `in`, is whoever sent the flow's first packet. Its formulas are not
published. These are the ones that the opennProbe project found to fit NF-CSE-CIC-IDS2018-v3.
"""

import math
from functools import partial

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.decode.layers import ICMP, ICMPV6, TCP
from flowlab.meter.decode.records import FIN, RST, SYN, wide
from flowlab.meter.features.results import numbers
from flowlab.meter.features.sets.headers import DNS_RESPONSE, NO_DNS, ahead_of, packets_of, sent_by
from flowlab.schema.settings import SECOND

_MILLISECOND = SECOND // 1000


@kernel
def _measure(batch: FlowBatch, all_headers: Array, rows: Array) -> None:
    for index in range(len(rows)):
        flow, row = batch.flows[index], rows[index]
        packets, headers = packets_of(flow, batch, all_headers)
        row.nf_direction = source = wide(packets[0].side)
        ins, outs = sent_by(source, packets, headers), sent_by(1 - source, packets, headers)
        row.nf_in_pkts, row.nf_in_bytes, row.nf_in_flags = ins.packets, ins.lengths[0], ins.flags
        row.nf_out_pkts, row.nf_out_bytes, row.nf_out_flags = outs.packets, outs.lengths[0], outs.flags
        _, row.nf_ttl_min, row.nf_ttl_max = sent_by(source, packets[1:], headers[1:]).ttls
        row.nf_in_duration, gaps = _timing(packets, source)
        row.nf_in_iat_min, row.nf_in_iat_max, row.nf_in_iat_mean, row.nf_in_iat_std = gaps
        row.nf_out_duration, gaps = _timing(packets, 1 - source)
        row.nf_out_iat_min, row.nf_out_iat_max, row.nf_out_iat_mean, row.nf_out_iat_std = gaps
        _lengths(headers, row)
        _dns(headers, row)
        if flow.protocol == TCP:
            row.nf_in_win_max, row.nf_out_win_max = ins.window, outs.window
            _retransmissions_in(packets, headers, row)
            _retransmissions_out(packets, headers, row)
        elif flow.protocol in (ICMP, ICMPV6):
            row.nf_icmp_type = packets[0].window


measure = partial(numbers, "netflow", _measure)


@helper
def _timing(packets: Array, side: int) -> tuple[int, tuple[int, int, int, int]]:
    """The duration and the statistics of the gaps, each of which is first rounded down to milliseconds."""
    gaps, first, previous, total, least, most, squares = -1, 0, 0, 0, 0, 0, 0.0
    for packet in packets:
        if packet.side != side:
            continue
        if gaps < 0:
            first = previous = packet.time
        gap = (packet.time - previous) // _MILLISECOND
        least = min(least, gap) if total else gap  # zeros before the first real gap do not count
        gaps, previous, most = gaps + 1, packet.time, max(most, gap)
        total, squares = total + gap, squares + float(gap) ** 2
    if gaps <= 0:
        return 0, (0, 0, 0, 0)
    deviation = np.float32(math.sqrt(max(squares / gaps - (total / gaps) ** 2, 0.0)))
    return (previous - first) // _MILLISECOND, (least, most, total // gaps, int(deviation))


@inlined
def _lengths(headers: Array, row: Record) -> None:
    row.nf_ip_len_min = headers[0].ip_length
    for header in headers:
        length = wide(header.ip_length)
        row.nf_ip_len_min, row.nf_ip_len_max = min(row.nf_ip_len_min, length), max(row.nf_ip_len_max, length)
        row.nf_pkts_to_128 += length <= 128
        row.nf_pkts_to_256 += 128 < length <= 256
        row.nf_pkts_to_512 += 256 < length <= 512
        row.nf_pkts_to_1024 += 512 < length <= 1024
        row.nf_pkts_to_1514 += 1024 < length <= 1514


@inlined
def _dns(headers: Array, row: Record) -> None:
    is_first = True
    for header in headers:
        if is_first and header.dns_kind != NO_DNS:
            row.nf_dns_id, row.nf_dns_type, is_first = header.dns_id, header.dns_type, False
        if header.dns_kind == DNS_RESPONSE:
            row.nf_dns_lifetime = header.dns_ttl
            return


@inlined
def _retransmissions_in(packets: Array, headers: Array, row: Record) -> None:
    """The source's packets are held against the one before: they repeat it, or lie before it."""
    previous = 0
    for index in range(1, len(packets)):
        packet, before = packets[index], packets[previous]
        if packet.side != row.nf_direction or packet.header == 0:
            continue
        step = ahead_of(headers[index].sequence, headers[previous].sequence)
        is_alike = packet.length == before.length and packet.flags == before.flags
        is_telling = packet.length > 0 or packet.flags & (SYN | FIN | RST) != 0
        is_repeat = step == 0 and is_alike and packet.window == before.window and is_telling
        if is_repeat or (step < 0 and packet.length > 0):
            row.nf_in_retrans_pkts += 1
            row.nf_in_retrans_bytes += headers[index].ip_length
        previous = index


@inlined
def _retransmissions_out(packets: Array, headers: Array, row: Record) -> None:
    """The destination's are those with payload that do not pass the highest end so far."""
    highest, is_first = 0, True
    for index in range(len(packets)):
        packet = packets[index]
        if packet.side == row.nf_direction or packet.header == 0:
            continue
        end = wide(headers[index].sequence) + wide(packet.length) + (packet.flags & SYN != 0)
        if is_first or ahead_of(end, highest) > 0:
            highest, is_first = end, False
        elif packet.length > 0:
            row.nf_out_retrans_pkts += 1
            row.nf_out_retrans_bytes += headers[index].ip_length
