"""What CICFlowMeter's columns and the rules of Liu et al. need beyond the 71 features."""

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel
from flowlab.meter.assemble.flows import BACKWARD, FORWARD, FlowBatch
from flowlab.meter.assemble.storage import WorkSpace
from flowlab.meter.decode.layers import ICMP, ICMPV6, TCP
from flowlab.meter.decode.records import PSH, RST, URG, hash_secret, wide
from flowlab.meter.features.directions import Work, work_for
from flowlab.meter.features.groups import count_subflows, list_periods
from flowlab.meter.features.results import Columns, numbers
from flowlab.meter.features.statistics import in_seconds, summarise, total_of
from flowlab.schema.settings import SECOND

_slots = WorkSpace(np.int32)


def measure(batch: FlowBatch) -> Columns:
    work = work_for(batch)
    return numbers("cic", _measure, batch, work, _slots.take(4 * len(work.values)), int(hash_secret()[0]) | 1)


@kernel
def _measure(batch: FlowBatch, work: Work, slots: Array, secret: int, rows: Array) -> None:
    for index in range(len(batch.flows)):
        flow, row = batch.flows[index], rows[index]
        packets = batch.packets[flow.first_packet : flow.first_packet + flow.packets]
        _directions(packets, row)
        _whole_flow(packets, work, row)
        if flow.protocol == TCP:
            _windows(packets, row)
            _retransmissions(packets, slots, secret, row)
        elif flow.protocol == ICMP or flow.protocol == ICMPV6:
            _icmp(packets, row)


@inlined
def _directions(packets: Array, row: Record) -> None:
    flags, sizes, row.fwd_iat_total = _one_direction(packets, FORWARD)
    row.fwd_psh_flag_count, row.fwd_rst_flag_count, row.fwd_urg_flag_count = flags
    row.fwd_data_pkt_count, row.fwd_header_min = sizes
    flags, sizes, row.bwd_iat_total = _one_direction(packets, BACKWARD)
    row.bwd_psh_flag_count, row.bwd_rst_flag_count, _ = flags
    row.bwd_data_pkt_count, row.bwd_header_min = sizes


@helper
def _one_direction(packets: Array, side: int) -> tuple[tuple[int, int, int], tuple[int, int], float]:
    count = psh = rst = urg = with_payload = least_header = first = last = 0
    for packet in packets:
        if packet.side == side:
            if count == 0:
                first, least_header = packet.time, wide(packet.header)
            count, last, least_header = count + 1, packet.time, min(least_header, wide(packet.header))
            psh += packet.flags & PSH != 0
            rst += packet.flags & RST != 0
            urg += packet.flags & URG != 0
            with_payload += packet.length > 0
    return (psh, rst, urg), (with_payload, least_header), (last - first) / SECOND


@inlined
def _whole_flow(packets: Array, work: Work, row: Record) -> None:
    lengths = work.lengths[: len(packets)]
    for index in range(len(packets)):
        lengths[index] = packets[index].length
    row.pkt_len_mean, row.pkt_len_std, row.pkt_len_min, row.pkt_len_max = summarise(
        lengths, total_of(lengths)
    )
    row.first_pkt_len, row.subflow_count = packets[0].length, count_subflows(packets)
    row.first_pkt_direction, row.first_pkt_rst = packets[0].side, packets[0].flags & RST != 0
    bursts = 0
    for period in range(list_periods(packets, work.values, work.spare)):
        work.values[bursts] = work.values[period]
        bursts += work.values[period] > 0
    summary = summarise(work.values[:bursts], total_of(work.values[:bursts]))
    row.burst_mean, row.burst_std, row.burst_min, row.burst_max = in_seconds(summary)


@inlined
def _icmp(packets: Array, row: Record) -> None:
    for packet in packets:
        if packet.header:  # which a later fragment lacks
            row.icmp_type, row.icmp_code = packet.window >> 8, packet.window & 0xFF
            return


@inlined
def _windows(packets: Array, row: Record) -> None:
    has_forward = False
    for packet in packets:
        if packet.header == 0:  # a later fragment
            continue
        if packet.side == BACKWARD:
            row.bwd_last_win_bytes = packet.window
            if row.bwd_init_win_bytes == 0:
                row.bwd_init_win_bytes = packet.window
        elif not has_forward:
            row.fwd_init_win_bytes, has_forward = packet.window, True


@helper
def _retransmissions(packets: Array, slots: Array, secret: int, row: Record) -> None:
    """`slots` becomes a hash table of the distinct packets so far, at most half full."""
    bits = 1
    while 1 << bits < 2 * len(packets):
        bits += 1
    mask = (1 << bits) - 1
    slots[: mask + 1] = -1
    for index in range(len(packets)):
        packet = packets[index]
        if packet.header == 0:
            continue
        identity = _identity(packet)
        at = (identity[0] * secret + identity[1]) * secret >> 64 - bits & mask
        while slots[at] >= 0 and _identity(packets[slots[at]]) != identity:
            at = at + 1 & mask
        if slots[at] < 0:
            slots[at] = index
        elif packet.side == FORWARD:
            row.fwd_retrans_count += 1
        else:
            row.bwd_retrans_count += 1


@inlined
def _identity(packet: Record) -> tuple[int, int]:
    return packet.signature >> 32, (packet.length << 17) + (packet.window << 1) + packet.side
