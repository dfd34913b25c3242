"""The clock by which flows expire. It follows from packet times alone, and a few strays cannot move it.

It is the running maximum of the median of each block of 64 packets.
"""

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel
from flowlab.meter.capture.span import STRAY_DISTANCE
from flowlab.schema.settings import REORDER_WINDOW

BLOCK = 64
# A run of late packets that is at least a block long means that time went back for good,
# unless it leaps forward again within this many packets.
LOOK_AHEAD = 4096

COUNTERS = ("late", "backward_jumps", "forward_jumps", "clock_restarts")
CLOCK = np.dtype(
    [
        ("now", "i8"),
        ("previous", "i8"),  # the last packet's time; negative before the first
        ("filled", "i8"),  # of the current block
        *((name, "i8") for name in COUNTERS),
        ("in_late_run", "?"),
    ],
    align=True,
)

RAN_ON, WENT_BACK, UNDECIDED = range(3)


@kernel
def follow(clocks: Array, block: Array, packets: Array, limit: int, is_final: bool) -> tuple[int, int]:
    """Take up to `limit` packets, looking at later ones if need be. Returns how many, and why no more."""
    clock = clocks[0]
    for index in range(limit):
        time = packets[index].time
        is_late = clock.now - time > REORDER_WINDOW
        if is_late and not clock.in_late_run:
            verdict = _judge_late_run(packets[index:], clock.now, is_final)
            if verdict != RAN_ON:
                return index, verdict
        clock.in_late_run = is_late
        clock.late += is_late
        if clock.previous >= 0:
            clock.backward_jumps += clock.previous - time > REORDER_WINDOW
            clock.forward_jumps += time - clock.previous >= STRAY_DISTANCE
        clock.previous = time
        _tick(clock, block, time)
    return limit, RAN_ON


@inlined
def _tick(clock: Record, block: Array, time: int) -> None:
    # The block is kept sorted, which costs nothing while packets are in order.
    place = clock.filled
    while place > 0 and block[place - 1] > time:
        block[place] = block[place - 1]
        place -= 1
    block[place] = time
    clock.filled += 1
    if clock.filled == BLOCK:
        clock.now, clock.filled = max(clock.now, block[BLOCK // 2 - 1]), 0


@helper
def _judge_late_run(packets: Array, now: int, is_final: bool) -> int:
    length = 1
    while length < min(len(packets), LOOK_AHEAD) and now - packets[length].time > REORDER_WINDOW:
        length += 1
    if length == LOOK_AHEAD:
        return WENT_BACK
    if length == len(packets):
        return UNDECIDED if not is_final else WENT_BACK if length >= BLOCK else RAN_ON
    leap = packets[length].time - packets[length - 1].time
    usual_gap = (packets[length - 1].time - packets[0].time) // length
    leaps_forward = leap > REORDER_WINDOW and leap // 8 > usual_gap
    return RAN_ON if length < BLOCK or leaps_forward else WENT_BACK
