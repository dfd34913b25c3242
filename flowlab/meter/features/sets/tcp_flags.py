"""The TCP flags that each side sent, as Suricata and NetFlow report them."""

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array, kernel
from flowlab.meter.assemble.flows import BACKWARD, FORWARD, FlowBatch


def measure(batch: FlowBatch) -> dict[str, pa.Array]:
    flags = np.zeros((2, len(batch.flows)), np.int64)
    _measure(batch.flows, batch.packets, flags)
    return {
        "fwd_tcp_flags": arrow.from_numpy(flags[FORWARD]),
        "bwd_tcp_flags": arrow.from_numpy(flags[BACKWARD]),
    }


@kernel
def _measure(flows: Array, packets: Array, flags: Array) -> None:
    for row in range(len(flows)):
        for packet in packets[flows[row].first_packet : flows[row].first_packet + flows[row].packets]:
            flags[packet.side, row] |= packet.flags
