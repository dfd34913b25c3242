"""What nProbe measured for the University of Queensland's NetFlow datasets.

nProbe's source, whose packets are `in`, is whoever sent the flow's first packet. Its formulas are not
published. These are the ones that the opennProbe project found to fit NF-CSE-CIC-IDS2018-v3.
"""

import math

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.decode.layers import ICMP, ICMPV6, TCP
from flowlab.meter.decode.records import FIN, RST, SYN, wide
from flowlab.meter.features.sets.headers import (
    DNS_RESPONSE,
    NO_DNS,
    ahead_of,
    columns_of,
    packets_of,
    row_type,
)
from flowlab.schema.settings import SECOND

_MILLISECOND = SECOND // 1000
_ROW = row_type("netflow")


def measure(batch: FlowBatch, headers: Array) -> dict[str, pa.Array]:
    rows = np.zeros(len(batch.flows), _ROW)
    _measure(batch, headers, rows)
    return columns_of(rows)


@kernel
def _measure(batch: FlowBatch, all_headers: Array, rows: Array) -> None:
    for index in range(len(rows)):
        flow, row = batch.flows[index], rows[index]
        packets, headers = packets_of(flow, batch, all_headers)
        row.nf_direction = source = wide(packets[0].side)
        row.nf_in_pkts, row.nf_in_bytes, row.nf_in_flags, row.nf_in_win_max = _totals(
            packets, headers, source
        )
        row.nf_out_pkts, row.nf_out_bytes, row.nf_out_flags, row.nf_out_win_max = _totals(
            packets, headers, 1 - source
        )
        row.nf_in_duration, gaps = _timing(packets, source)
        row.nf_in_iat_min, row.nf_in_iat_max, row.nf_in_iat_mean, row.nf_in_iat_std = gaps
        row.nf_out_duration, gaps = _timing(packets, 1 - source)
        row.nf_out_iat_min, row.nf_out_iat_max, row.nf_out_iat_mean, row.nf_out_iat_std = gaps
        _lengths(headers, row)
        _ttls(packets, headers, row)
        _dns(headers, row)
        if flow.protocol == TCP:
            _retransmissions_in(packets, headers, row)
            _retransmissions_out(packets, headers, row)
        else:
            row.nf_in_win_max = row.nf_out_win_max = 0
        if flow.protocol in (ICMP, ICMPV6):
            row.nf_icmp_type = packets[0].window


@helper
def _totals(packets: Array, headers: Array, side: int) -> tuple[int, int, int, int]:
    count = size = flags = window = 0
    for index in range(len(packets)):
        packet = packets[index]
        if packet.side == side:
            count, size = count + 1, size + wide(headers[index].ip_length)
            flags, window = flags | wide(packet.flags), max(window, wide(packet.window))
    return count, size, flags, window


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
def _ttls(packets: Array, headers: Array, row: Record) -> None:
    least, most = 255, -1
    for index in range(1, len(packets)):
        if packets[index].side == row.nf_direction:
            least, most = min(least, wide(headers[index].ttl)), max(most, wide(headers[index].ttl))
    if most >= 0:
        row.nf_ttl_min, row.nf_ttl_max = least, most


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
        is_alike = (packet.length, packet.flags, packet.window) == (
            before.length,
            before.flags,
            before.window,
        )
        is_repeat = step == 0 and is_alike and (packet.length > 0 or packet.flags & (SYN | FIN | RST) != 0)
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
