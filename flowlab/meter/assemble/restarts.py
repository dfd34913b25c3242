"""Where release 0.1.0 took time to have gone back for good, and ended all open flows.

Only `extract` needs this, to find the packets of that release's datasets.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from flowlab.kernels.compiled import Array, helper, kernel
from flowlab.meter.decode.records import NO_PACKETS, Packets
from flowlab.schema.settings import REORDER_WINDOW

# Its clock was the running maximum of the median of each block of packets. A run of late packets at least
# a block long restarted it, unless the run leapt forward again within the look-ahead.
_BLOCK, _LOOK_AHEAD = 64, 4096
_CLOCK = np.dtype([("now", "i8"), ("filled", "i8"), ("in_late_run", "i8"), ("block", "i8", _BLOCK)])


def with_restarts(batches: Iterable[Packets]) -> Iterator[Packets | None]:
    """The same packets, with None at each restart."""
    clock, waiting = np.zeros(1, _CLOCK), NO_PACKETS
    for packets in batches:
        waiting = waiting.then(packets)
        decidable = max(len(waiting.keys) - _LOOK_AHEAD, 0)
        yield from _divided(clock, waiting, decidable)
        waiting = waiting.part(decidable)
    yield from _divided(clock, waiting, len(waiting.keys))


def _divided(clock: Array, packets: Packets, count: int) -> Iterator[Packets | None]:
    while count:
        taken = _follow(clock, packets.records, count)
        yield packets.part(0, taken)
        packets, count = packets.part(taken), count - taken
        if count:
            clock["now"] = clock["filled"] = 0
            yield None


@kernel
def _follow(clocks: Array, packets: Array, count: int) -> int:
    clock = clocks[0]
    for index in range(count):
        time = packets[index].time
        is_late = clock.now - time > REORDER_WINDOW
        if is_late and not clock.in_late_run and _goes_back_for_good(packets[index:], clock.now):
            return index
        clock.in_late_run = is_late
        place = clock.filled
        while place > 0 and clock.block[place - 1] > time:
            clock.block[place] = clock.block[place - 1]
            place -= 1
        clock.block[place] = time
        clock.filled += 1
        if clock.filled == _BLOCK:
            clock.now, clock.filled = max(clock.now, clock.block[_BLOCK // 2 - 1]), 0
    return count


@helper
def _goes_back_for_good(packets: Array, now: int) -> bool:
    length = 1
    while length < min(len(packets), _LOOK_AHEAD) and now - packets[length].time > REORDER_WINDOW:
        length += 1
    if length == _LOOK_AHEAD or length == len(packets):
        return length >= _BLOCK
    leap = packets[length].time - packets[length - 1].time
    usual_gap = (packets[length - 1].time - packets[0].time) // length
    return length >= _BLOCK and not (leap > REORDER_WINDOW and leap // 8 > usual_gap)
