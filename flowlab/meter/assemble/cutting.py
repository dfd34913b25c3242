"""Where a conversation divides into flows, who the client is, and which connection each flow belongs to.

One key may be several conversations, in VLANs or overlays that use the same addresses. It remembers one
connection for each of them.
"""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined, pasted
from flowlab.meter.assemble.flows import ACTIVE, CAPTURE_END, IDLE, REUSED, Timeouts
from flowlab.meter.decode.layers import TCP
from flowlab.meter.decode.records import ACK, CROSSES_NETWORKS, FIN, RST, SYN, wide
from flowlab.schema.settings import CONNECTION_MEMORY

UNSEEN, ANY = -1, -2  # in place of a network: that side has sent nothing; networks make no difference
EVIDENCE_PACKETS = 256


class Networks(NamedTuple):
    """Where each side of a conversation sends."""

    a: int
    b: int
    is_alone: bool  # no other conversation shares the key


@helper
def evidence_length(packets: Array, timeouts: Timeouts) -> int:
    """How many packets tell which networks the first one's conversation uses."""
    for index in range(1, min(len(packets), EVIDENCE_PACKETS)):
        time = packets[index].time
        if time - packets[index - 1].time > timeouts.idle or time - packets[0].time > timeouts.active:
            return index
    return min(len(packets), EVIDENCE_PACKETS)


@helper
def pair_networks(evidence: Array) -> Networks:
    """Replies are sought in the first packet's own network, and else in one that has nothing but replies."""
    side, network = evidence[0].side, wide(evidence[0].network)
    is_alone, reply = True, UNSEEN
    for packet in evidence:
        if packet.marks & CROSSES_NETWORKS:  # a router between two networks shows it in both
            return Networks(ANY, ANY, True)
        if packet.side == side:
            is_alone = is_alone and packet.network == network
        elif packet.network != reply:
            is_alone = is_alone and reply == UNSEEN
            if packet.network == network or (reply == UNSEEN and not _sends(evidence, side, packet.network)):
                reply = wide(packet.network)
    if reply == UNSEEN and not is_alone:
        reply = network
    return Networks(reply, network, is_alone) if side else Networks(network, reply, is_alone)


@pasted
def _sends(packets: Array, side: int, network: int) -> bool:
    for packet in packets:  # noqa: SIM110
        if packet.side == side and packet.network == network:
            return True
    return False


@helper
def move_to_front(packets: Array, networks: Networks, spare: Array) -> None:
    """The conversation's packets stay in order. The others, behind them, do not."""
    count = 0
    for index in range(len(packets)):
        network = networks.b if packets[index].side else networks.a
        if network == ANY or network == packets[index].network:
            spare[0] = packets[index]
            packets[index] = packets[count]
            packets[count] = spare[0]
            count += 1


# What a flow or a connection has shown of TCP's life cycle.
_FIN_FROM_A, _FIN_FROM_B, _RESET, PAST_SYN, OPENING, _ANSWER = (1 << bit for bit in range(6))
_BOTH_FINS = _FIN_FROM_A | _FIN_FROM_B

OTHER_NETWORK = -1  # in place of a reason


class Cut(NamedTuple):
    """The first flow among some packets."""

    packets: int
    length: int  # up to its last packet, with those of other networks that lie between
    reason: int  # why the next packet is not in it; CAPTURE_END if there is none
    seen: int
    client: int  # its side, as far as this flow alone can tell
    networks: Networks  # those that its packets have


@inlined
def first_flow(packets: Array, timeouts: Timeouts, networks: Networks, stops_at_others: bool) -> Cut:
    start = previous = packets[0].time
    seen, client, reason = 0, wide(packets[0].side), CAPTURE_END
    count = length = from_b = 0
    a, b = networks.a, networks.b
    for index in range(len(packets)):
        packet = packets[index]
        side, flags = wide(packet.side), wide(packet.flags)
        if packet.time - previous > timeouts.idle:
            reason = IDLE
            break
        network = a + (b - a) * side
        is_foreign = network != packet.network and network >= 0
        if is_foreign and stops_at_others:
            reason = OTHER_NETWORK
            break
        if is_foreign:
            continue
        if packet.time - start > timeouts.active:
            reason = ACTIVE
            break
        if not flags & SYN:
            seen |= PAST_SYN
        elif flags & ACK:
            client = client if seen & (OPENING | _ANSWER) else 1 - side
            seen |= _ANSWER
        elif seen & (_BOTH_FINS | _RESET):
            reason = REUSED
            break
        else:
            client = client if seen & OPENING else side
            seen |= OPENING
        if flags & (FIN | RST):
            seen |= (_FIN_FROM_A << side if flags & FIN else 0) | (_RESET if flags & RST else 0)
        if network == UNSEEN:
            a, b = (a, wide(packet.network)) if side else (wide(packet.network), b)
        previous, count, length, from_b = packet.time, count + 1, index + 1, from_b + side
    if a != ANY:
        a, b = a if from_b < count else UNSEEN, b if from_b else UNSEEN
    return Cut(count, length, reason, seen, client, Networks(a, b, networks.is_alone))


@inlined
def is_closed(seen: int) -> bool:
    return seen & _RESET != 0 or seen & _BOTH_FINS == _BOTH_FINS


CONNECTION = np.dtype(
    [
        ("id", "i8"),
        ("end", "i8"),
        ("memory", "i8"),  # how long a silence it outlasts
        ("piece", "i4"),  # of its latest flow
        ("a_network", "i4"),
        ("b_network", "i4"),
        ("client", "u1"),  # its side
        ("seen", "u1"),
    ],
    align=True,
)


@inlined
def forget_before(connections: Array, time: int) -> int:
    """Keep, at the front, those that a flow starting at this time could continue. Returns how many."""
    kept = 0
    for index in range(len(connections)):
        if time - connections[index].end <= connections[index].memory:
            connections[kept] = connections[index]
            kept += 1
    return kept


@inlined
def are_all_in(connections: Array, network: int) -> bool:
    for connection in connections:
        if not (_agree(connection.a_network, network) and _agree(connection.b_network, network)):
            return False
    return True


@helper
def join_connection(
    connections: Array, count: int, flow: Record, cut: Cut, timeouts: Timeouts
) -> tuple[int, int]:
    """Give the flow its connection and piece. Returns its client's side, and the new `count`."""
    found = _find(connections[:count], cut.networks)
    connection = connections[found]
    is_remembered = found < count
    flow.connection_id, flow.piece = flow.flow_id, 0
    if (
        is_remembered
        and not cut.seen & OPENING
        and abs(flow.start_time - connection.end) <= connection.memory
    ):
        connection.piece += 1
        connection.seen |= cut.seen
        connection.end = max(connection.end, flow.end_time)
        flow.connection_id, flow.piece = connection.id, connection.piece
    elif is_remembered and flow.end_time < connection.end:  # a stray from a pipe must not displace it
        return cut.client, count
    else:
        connection.id, connection.piece, connection.end = flow.flow_id, 0, flow.end_time
        connection.client, connection.seen = cut.client, cut.seen
        connection.a_network = connection.b_network = UNSEEN
    if cut.networks.a != UNSEEN:
        connection.a_network = cut.networks.a
    if cut.networks.b != UNSEEN:
        connection.b_network = cut.networks.b
    is_alive = flow.protocol == TCP and connection.seen & PAST_SYN and not is_closed(connection.seen)
    connection.memory = max(CONNECTION_MEMORY, timeouts.idle) if is_alive else timeouts.idle
    return wide(connection.client), max(count, found + 1)


@pasted
def _find(connections: Array, networks: Networks) -> int:
    """One that shares a network with the flow; else one that has only sent the other way; else the end."""
    found = len(connections)
    for index in range(len(connections)):
        a, b = connections[index].a_network, connections[index].b_network
        if _agree(a, networks.a) and _agree(b, networks.b):
            if _is_among(a, networks) or _is_among(b, networks):
                return index
            if networks.is_alone:
                found = min(found, index)
    return found


@inlined
def _agree(one: int, other: int) -> bool:
    return one == other or one < 0 or other < 0


@inlined
def _is_among(network: int, networks: Networks) -> bool:
    return network != UNSEEN and (network == ANY or network == networks.a or network == networks.b)
