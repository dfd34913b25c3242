"""Packets and payload bytes."""

from flowlab.kernels.compiled import Record, inlined
from flowlab.meter.features.directions import Directions


@inlined
def measure(flow: Directions, row: Record) -> None:
    row.fwd_pkt_count, row.fwd_byte_count = len(flow.forward.lengths), flow.forward.payload
    row.bwd_pkt_count, row.bwd_byte_count = len(flow.backward.lengths), flow.backward.payload
    row.pkt_count = row.fwd_pkt_count + row.bwd_pkt_count
    row.byte_count = row.fwd_byte_count + row.bwd_byte_count
