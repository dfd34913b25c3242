"""Which connection each flow belongs to. A key remembers one for each of its conversations."""

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined
from flowlab.meter.assemble.cutting import OPENING, PAST_SYN, Cut, is_closed
from flowlab.meter.assemble.flows import Timeouts
from flowlab.meter.assemble.networks import ANY, UNSEEN, Networks
from flowlab.meter.decode.layers import TCP
from flowlab.meter.decode.records import wide
from flowlab.schema.settings import CONNECTION_MEMORY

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


@inlined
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
