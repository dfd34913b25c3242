"""The TCP flags that each side sent, as Suricata and NetFlow report them."""

from functools import partial

from flowlab.kernels.compiled import Array, kernel
from flowlab.meter.assemble.flows import FORWARD, FlowBatch
from flowlab.meter.features.results import numbers


@kernel
def _measure(batch: FlowBatch, rows: Array) -> None:
    for index in range(len(rows)):
        flow, row = batch.flows[index], rows[index]
        for packet in batch.packets[flow.first_packet : flow.first_packet + flow.packets]:
            if packet.side == FORWARD:
                row.fwd_tcp_flags |= packet.flags
            else:
                row.bwd_tcp_flags |= packet.flags


measure = partial(numbers, "tcp-flags", _measure)
