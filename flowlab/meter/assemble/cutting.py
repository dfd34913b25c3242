"""Where a conversation divides into flows, which connection each belongs to, and who the client is."""

from typing import NamedTuple

from flowlab.kernels.compiled import Array, Record, helper, inlined
from flowlab.meter.assemble.conversations import NONE
from flowlab.meter.assemble.flows import ACTIVE, CAPTURE_END, IDLE, REUSED
from flowlab.meter.decode.layers import TCP
from flowlab.meter.decode.records import ACK, FIN, RST, SYN
from flowlab.schema.settings import CONNECTION_MEMORY

# What a flow or a connection has shown of TCP's life cycle.
_FIN_FROM_A, _FIN_FROM_B, _RESET, _PAST_SYN, _OPENING, _ANSWER = (1 << bit for bit in range(6))
_BOTH_FINS = _FIN_FROM_A | _FIN_FROM_B


class Timeouts(NamedTuple):
    idle: int
    active: int


class Cut(NamedTuple):
    """The first flow among some packets."""

    packets: int
    reason: int  # why the next packet is not in it; CAPTURE_END if there is none
    seen: int
    client: int  # its side, as far as this flow alone can tell


@inlined
def first_flow(packets: Array, timeouts: Timeouts) -> Cut:
    start = previous = packets[0].time
    seen, client = 0, packets[0].side + 0
    for index in range(len(packets)):
        packet = packets[index]
        if packet.time - previous > timeouts.idle:
            return Cut(index, IDLE, seen, client)
        if packet.time - start > timeouts.active:
            return Cut(index, ACTIVE, seen, client)
        previous = packet.time
        if not packet.flags & SYN:
            seen |= _PAST_SYN
        elif packet.flags & ACK:
            client = client if seen & (_OPENING | _ANSWER) else 1 - packet.side
            seen |= _ANSWER
        elif seen & (_BOTH_FINS | _RESET):
            return Cut(index, REUSED, seen, client)
        else:
            client = client if seen & _OPENING else packet.side + 0
            seen |= _OPENING
        if packet.flags & (FIN | RST):
            seen |= (_FIN_FROM_A << packet.side if packet.flags & FIN else 0) | (
                _RESET if packet.flags & RST else 0
            )
    return Cut(len(packets), CAPTURE_END, seen, client)


@inlined
def is_closed(seen: int) -> bool:
    return seen & _RESET != 0 or seen & _BOTH_FINS == _BOTH_FINS


@inlined
def connection_memory(conversation: Record, timeouts: Timeouts) -> int:
    """How long a silence the conversation's latest connection outlasts."""
    is_alive = (
        conversation.protocol == TCP and conversation.seen & _PAST_SYN and not is_closed(conversation.seen)
    )
    return max(CONNECTION_MEMORY, timeouts.idle) if is_alive else timeouts.idle


@helper
def join_connection(conversation: Record, flow: Record, cut: Cut, timeouts: Timeouts) -> int:
    """Give the flow its connection and piece, and return its client's side."""
    is_remembered = conversation.piece != NONE
    gap = abs(flow.start_time - conversation.connection_end)
    if is_remembered and not cut.seen & _OPENING and gap <= connection_memory(conversation, timeouts):
        conversation.piece += 1
        conversation.seen |= cut.seen
        conversation.connection_end = max(conversation.connection_end, flow.end_time)
        flow.connection_id, flow.piece = conversation.connection_id, conversation.piece
        return int(conversation.client)
    flow.connection_id, flow.piece = flow.flow_id, 0
    if not is_remembered or flow.end_time >= conversation.connection_end:  # a stray must not displace it
        conversation.connection_id, conversation.piece = flow.flow_id, 0
        conversation.client, conversation.seen, conversation.connection_end = (
            cut.client,
            cut.seen,
            flow.end_time,
        )
    return cut.client
