"""What the assembler hands on."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.meter.decode.records import KEY_FIELDS, PACKET

END_REASONS = ("closed", "active", "idle", "reused", "capture_end")
CLOSED, ACTIVE, IDLE, REUSED, CAPTURE_END = range(len(END_REASONS))

# In a flow, endpoint a is the client. So a packet's side is its direction.
FORWARD, BACKWARD = 0, 1

POSITION_BITS = 40  # a flow_id is its stream's number, followed by its first packet's position

FLOW = np.dtype(
    [
        *KEY_FIELDS,
        ("end_reason", "u1"),
        ("flow_id", "i8"),
        ("connection_id", "i8"),
        ("piece", "i8"),
        ("start_time", "i8"),
        ("end_time", "i8"),
        ("first_packet", "i8"),
        ("packets", "i8"),
    ],
    align=True,
)


BATCH_FLOWS, BATCH_PACKETS = 2**15, 2**19  # the most that are measured together, unless one flow is larger


class Timeouts(NamedTuple):
    idle: int
    active: int


class FlowBatch(NamedTuple):
    """Finished flows. Each is a contiguous, time-ordered slice of `packets`, which may hold others too."""

    flows: Array
    packets: Array
    copies: Array = np.empty(0, np.int64)  # the positions of copies that were dropped, each told once

    def sorted(self) -> "FlowBatch":
        """In order of `flow_id`."""
        return self._replace(flows=self.flows.take(np.argsort(self.flows["flow_id"])))


NO_FLOWS = FlowBatch(np.empty(0, FLOW), np.empty(0, PACKET))


def in_parts(batches: Iterable[FlowBatch], most_flows: int | None = None) -> Iterator[list[FlowBatch]]:
    """Groups of batches to measure together. Each group costs some milliseconds, so they are filled."""
    most_flows = min(most_flows or BATCH_FLOWS, BATCH_FLOWS)
    part: list[FlowBatch] = []
    flows = packets = 0
    for whole in batches:
        for batch in _divided(whole, most_flows - flows or most_flows, most_flows):
            if part and (
                flows + len(batch.flows) > most_flows or packets + len(batch.packets) > BATCH_PACKETS
            ):
                yield part
                part, flows, packets = [], 0, 0
            part.append(batch)
            flows, packets = flows + len(batch.flows), packets + len(batch.packets)
        del whole, batch
        if packets >= BATCH_PACKETS:  # nothing more fits, and a very long flow should not wait in memory
            yield part
            part, flows, packets = [], 0, 0
    if part:
        yield part


def _divided(batch: FlowBatch, first_flows: int, most_flows: int) -> Iterator[FlowBatch]:
    if len(batch.flows) <= first_flows:
        yield batch if len(batch.flows) else NO_FLOWS._replace(copies=batch.copies)
        return
    for number, flows in enumerate(np.split(batch.flows, range(first_flows, len(batch.flows), most_flows))):
        start, stop = flows["first_packet"][0], flows["first_packet"][-1] + flows["packets"][-1]
        flows["first_packet"] -= start
        yield FlowBatch(flows, batch.packets[start:stop], NO_FLOWS.copies if number else batch.copies)
