"""Sorts a flow's packets by direction, in one pass, into the short series that most features start from."""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, pasted
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.assemble.storage import WorkSpace
from flowlab.meter.decode.records import wide

_spans, _lengths = WorkSpace(np.int64), WorkSpace(np.uint32)


class Work(NamedTuple):
    """Scratch space, each with room for any one flow's packets."""

    values: Array
    spare: Array
    lengths: Array


class Direction(NamedTuple):
    lengths: Array
    payload: int
    headers: int
    gaps: Array
    duration: int


class Directions(NamedTuple):
    forward: Direction
    backward: Direction
    gaps: Array  # between all the packets


def work_for(batch: FlowBatch) -> Work:
    room = int(batch.flows["packets"].max(initial=0))
    spans = _spans.take(2 * room)
    return Work(spans[:room], spans[room:], _lengths.take(room))


@pasted
def split(packets: Array, work: Work) -> Directions:
    """Forward packets fill the arrays from the front, backward ones from the end. There is no branch."""
    count, start = len(packets), packets[0].time
    front, back = 0, count - 1
    previous = last_forward = last_backward = start
    payload = headers = backward_payload = backward_headers = 0
    for index in range(count):
        packet = packets[index]
        time, length, header, side = packet.time, packet.length, packet.header, wide(packet.side)
        if_backward = -side  # all bits or none
        place = np.uint64(front + (back - front & if_backward))
        gap = time - last_forward + (last_forward - last_backward & if_backward)
        work.values[index], work.spare[place], work.lengths[place] = time - previous, gap, length
        front, back, previous = front + 1 - side, back - side, time
        last_forward += gap & ~if_backward
        last_backward += gap & if_backward
        payload, backward_payload = payload + length, backward_payload + (length & if_backward)
        headers, backward_headers = headers + header, backward_headers + (header & if_backward)
    # Each direction's first gap leads from the flow's start, and is none of its own.
    forward = Direction(
        work.lengths[:front],
        payload - backward_payload,
        headers - backward_headers,
        work.spare[1:front],
        last_forward - start - work.spare[0] if front else 0,
    )
    backward = Direction(
        work.lengths[front:count],
        backward_payload,
        backward_headers,
        work.spare[front : count - 1],
        last_backward - start - work.spare[count - 1] if front < count else 0,
    )
    return Directions(forward, backward, work.values[1:count])
