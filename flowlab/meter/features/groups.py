"""The 71 features of one flow, in their nine groups."""

from flowlab.kernels.compiled import Array, Record, inlined, pasted
from flowlab.meter.assemble.flows import FORWARD
from flowlab.meter.decode.records import ACK, CWR, ECE, FIN, PSH, RST, SYN, URG
from flowlab.meter.features.directions import Direction, Directions, Work, split
from flowlab.meter.features.statistics import Statistics, in_seconds, quartile, summarise, total_of
from flowlab.schema.settings import SECOND

# A bulk is a run of packets with payload that one side sends without a pause.
SHORTEST_BULK, LONGEST_PAUSE = 4, SECOND
SUBFLOW_GAP = SECOND
IDLE_GAP = 5 * SECOND


@pasted
def measure_flow(flow: Record, packets: Array, work: Work, row: Record) -> None:
    directions = split(packets, work)
    _volume(directions, row)
    _timing(directions, flow.end_time - flow.start_time, row)
    _length(directions, row)
    _flags(packets, row)
    _rates(row)
    _header(flow, directions, row)
    _bulk(packets, row)
    _subflow(packets, row)
    _activity(packets, work, row)  # last, as it writes over the directions


@pasted
def _volume(flow: Directions, row: Record) -> None:
    row.fwd_pkt_count, row.fwd_byte_count = len(flow.forward.lengths), flow.forward.payload
    row.bwd_pkt_count, row.bwd_byte_count = len(flow.backward.lengths), flow.backward.payload
    row.pkt_count = row.fwd_pkt_count + row.bwd_pkt_count
    row.byte_count = row.fwd_byte_count + row.bwd_byte_count


@pasted
def _timing(flow: Directions, duration: int, row: Record) -> None:
    forward, backward = flow.forward, flow.backward
    row.duration = duration / SECOND
    row.flow_iat_mean, row.flow_iat_std, row.flow_iat_min, row.flow_iat_max = _gap_statistics(
        flow.gaps, duration
    )
    row.fwd_iat_mean, row.fwd_iat_std, row.fwd_iat_min, row.fwd_iat_max = _gap_statistics(
        forward.gaps, forward.duration
    )
    row.bwd_iat_mean, row.bwd_iat_std, row.bwd_iat_min, row.bwd_iat_max = _gap_statistics(
        backward.gaps, backward.duration
    )


@inlined
def _gap_statistics(gaps: Array, total: int) -> tuple[float, float, float, float]:
    return in_seconds(summarise(gaps, total))


@pasted
def _length(flow: Directions, row: Record) -> None:
    summary, row.fwd_pkt_len_q25, row.fwd_pkt_len_q75 = _length_statistics(flow.forward)
    row.fwd_pkt_len_mean, row.fwd_pkt_len_std, row.fwd_pkt_len_min, row.fwd_pkt_len_max = summary
    summary, row.bwd_pkt_len_q25, row.bwd_pkt_len_q75 = _length_statistics(flow.backward)
    row.bwd_pkt_len_mean, row.bwd_pkt_len_std, row.bwd_pkt_len_min, row.bwd_pkt_len_max = summary


@inlined
def _length_statistics(direction: Direction) -> tuple[Statistics, float, float]:
    summary = summarise(direction.lengths, direction.payload)
    return summary, quartile(direction.lengths, summary, 1), quartile(direction.lengths, summary, 3)


@pasted
def _flags(packets: Array, row: Record) -> None:
    fin = syn = rst = psh = ack = urg = ece = cwr = syn_ack = backward_urg = 0
    for packet in packets:
        flags = packet.flags
        psh += flags & PSH != 0
        ack += flags & ACK != 0
        if flags & ~(PSH | ACK):
            fin += flags & FIN != 0
            syn += flags & SYN != 0
            rst += flags & RST != 0
            urg += flags & URG != 0
            ece += flags & ECE != 0
            cwr += flags & CWR != 0
            syn_ack += flags & (SYN | ACK) == SYN | ACK
            backward_urg += flags & URG != 0 and packet.side != FORWARD
    row.fin_flag_count, row.syn_flag_count, row.rst_flag_count, row.psh_flag_count = fin, syn, rst, psh
    row.ack_flag_count, row.urg_flag_count, row.ece_flag_count, row.cwe_flag_count = ack, urg, ece, cwr
    row.syn_ack_flag_count, row.bwd_urg_flag_count = syn_ack, backward_urg


@pasted
def _rates(row: Record) -> None:
    row.bytes_per_s, row.pkts_per_s = _rate(row.byte_count, row), _rate(row.pkt_count, row)
    row.fwd_pkts_per_s, row.bwd_pkts_per_s = _rate(row.fwd_pkt_count, row), _rate(row.bwd_pkt_count, row)
    row.fwd_bytes_per_s = _rate(row.fwd_byte_count, row)


@inlined
def _rate(amount: int, row: Record) -> float:
    return float(amount / row.duration) if row.duration else 0.0


@pasted
def _header(key: Record, flow: Directions, row: Record) -> None:
    row.protocol, row.src_port, row.dst_port = key.protocol, key.a_port, key.b_port
    row.fwd_header_bytes, row.bwd_header_bytes = flow.forward.headers, flow.backward.headers


@pasted
def _bulk(packets: Array, row: Record) -> None:
    row.fwd_bulk_count = row.fwd_bulk_pkts = row.fwd_bulk_bytes = row.fwd_bulk_duration = 0
    row.bwd_bulk_count = row.bwd_bulk_pkts = row.bwd_bulk_bytes = row.bwd_bulk_duration = 0
    if len(packets) < SHORTEST_BULK:
        return
    side = count = payload = start = previous = 0
    for packet in packets:
        if packet.length == 0:
            continue
        if count == 0 or packet.side != side or packet.time - previous > LONGEST_PAUSE:
            _end_run(row, side, count, payload, previous - start)
            side, count, payload, start = packet.side, 0, 0, packet.time
        count, payload, previous = count + 1, payload + packet.length, packet.time
    _end_run(row, side, count, payload, previous - start)
    row.fwd_bulk_duration /= SECOND
    row.bwd_bulk_duration /= SECOND


@inlined
def _end_run(row: Record, side: int, count: int, payload: int, nanoseconds: int) -> None:
    if count < SHORTEST_BULK:
        return
    if side == FORWARD:
        row.fwd_bulk_count += 1
        row.fwd_bulk_pkts += count
        row.fwd_bulk_bytes += payload
        row.fwd_bulk_duration += nanoseconds
    else:
        row.bwd_bulk_count += 1
        row.bwd_bulk_pkts += count
        row.bwd_bulk_bytes += payload
        row.bwd_bulk_duration += nanoseconds


@pasted
def _subflow(packets: Array, row: Record) -> None:
    subflows = count_subflows(packets) if row.flow_iat_max > SUBFLOW_GAP / SECOND else 1
    row.fwd_subflow_pkts, row.fwd_subflow_bytes = row.fwd_pkt_count / subflows, row.fwd_byte_count / subflows
    row.bwd_subflow_pkts, row.bwd_subflow_bytes = row.bwd_pkt_count / subflows, row.bwd_byte_count / subflows


@inlined
def count_subflows(packets: Array) -> int:
    subflows = 1
    for index in range(len(packets) - 1):
        subflows += packets[index + 1].time - packets[index].time > SUBFLOW_GAP
    return subflows


@pasted
def _activity(packets: Array, work: Work, row: Record) -> None:
    pauses, work.values[0] = 0, packets[-1].time - packets[0].time
    if row.flow_iat_max > IDLE_GAP / SECOND:
        pauses = list_periods(packets, work.values, work.spare)
    active, idle = work.values[: pauses + 1], work.spare[:pauses]
    row.active_mean, row.active_std, row.active_min, row.active_max = in_seconds(
        summarise(active, total_of(active))
    )
    row.idle_mean, row.idle_std, row.idle_min, row.idle_max = in_seconds(summarise(idle, total_of(idle)))


@inlined
def list_periods(packets: Array, active: Array, idle: Array) -> int:
    """Returns the number of idle periods. There is one more active period than that."""
    pauses = 0
    start = previous = packets[0].time
    for packet in packets:
        if packet.time - previous > IDLE_GAP:
            active[pauses], idle[pauses] = previous - start, packet.time - previous
            start, pauses = packet.time, pauses + 1
        previous = packet.time
    active[pauses] = previous - start
    return pauses
