"""The sizes, directions and gaps of each flow's first packets."""

import numpy as np

from flowlab.base import arrow
from flowlab.kernels.compiled import Array, kernel
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.features.results import Columns, lists
from flowlab.schema.settings import SECOND


def measure(longest: int, batch: FlowBatch) -> Columns:
    offsets = np.zeros(len(batch.flows) + 1, np.int32)
    np.cumsum(np.minimum(batch.flows["packets"], longest), out=offsets[1:])
    lengths, directions, gaps = (np.empty(offsets[-1], kind) for kind in (np.int64, np.int8, np.float64))
    _measure(batch, offsets, lengths, directions, gaps)
    columns = {"pkt_lens": lengths, "pkt_directions": directions, "pkt_gaps": gaps}
    return {name: lists(offsets, arrow.from_numpy(values)) for name, values in columns.items()}


@kernel
def _measure(batch: FlowBatch, offsets: Array, lengths: Array, directions: Array, gaps: Array) -> None:
    for index in range(len(batch.flows)):
        packets = batch.packets[batch.flows[index].first_packet :]
        previous = packets[0].time
        for at in range(offsets[index], offsets[index + 1]):
            packet = packets[at - offsets[index]]
            lengths[at], directions[at] = packet.length, packet.side
            gaps[at], previous = (packet.time - previous) / SECOND, packet.time
