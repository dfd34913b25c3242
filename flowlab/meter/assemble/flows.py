"""What the assembler hands on."""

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
        ("first_packet", "i4"),
        ("packets", "i4"),
    ],
    align=True,
)


class FlowBatch(NamedTuple):
    """Finished flows. Each is a contiguous, time-ordered slice of `packets`."""

    flows: Array
    packets: Array


NO_FLOWS = FlowBatch(np.empty(0, FLOW), np.empty(0, PACKET))
