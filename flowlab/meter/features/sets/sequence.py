"""The sizes, directions and gaps of each flow's first packets."""

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array, kernel
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.schema.settings import SECOND


def measure(longest: int, batch: FlowBatch) -> dict[str, pa.Array]:
    offsets = np.zeros(len(batch.flows) + 1, np.int32)
    np.cumsum(np.minimum(batch.flows["packets"], longest), out=offsets[1:])
    lengths, directions, gaps = (np.empty(offsets[-1], kind) for kind in (np.int64, np.int8, np.float64))
    _measure(batch, offsets, lengths, directions, gaps)
    columns = {"pkt_lens": lengths, "pkt_directions": directions, "pkt_gaps": gaps}
    return {name: lists(offsets, arrow.from_numpy(values)) for name, values in columns.items()}


def lists(offsets: Array, values: pa.Array) -> pa.Array:
    kind = pa.list_(pa.field("element", values.type, nullable=False))  # as Parquet reads it back
    return pa.Array.from_buffers(kind, len(offsets) - 1, [None, pa.py_buffer(offsets)], children=[values])


@kernel
def _measure(batch: FlowBatch, offsets: Array, lengths: Array, directions: Array, gaps: Array) -> None:
    for index in range(len(batch.flows)):
        packets = batch.packets[batch.flows[index].first_packet :]
        previous = packets[0].time
        for at in range(offsets[index], offsets[index + 1]):
            packet = packets[at - offsets[index]]
            lengths[at], directions[at], gaps[at] = (
                packet.length,
                packet.side,
                (packet.time - previous) / SECOND,
            )
            previous = packet.time
