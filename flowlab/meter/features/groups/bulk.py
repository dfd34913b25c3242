"""Bulks: runs of packets with payload that one side sends without a pause."""

from flowlab.kernels.compiled import Array, Record, inlined
from flowlab.meter.assemble.flows import FORWARD
from flowlab.schema.settings import SECOND

SHORTEST_BULK = 4
LONGEST_PAUSE = SECOND


@inlined
def measure(packets: Array, row: Record) -> None:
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
