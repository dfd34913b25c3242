"""One key may be several conversations, in VLANs or overlays that use the same addresses."""

from typing import NamedTuple

from flowlab.kernels.compiled import Array, Record, helper, inlined
from flowlab.meter.assemble.flows import Timeouts
from flowlab.meter.decode.records import CROSSES_NETWORKS, wide

UNSEEN, ANY = -1, -2  # in place of a network: that side has sent nothing; networks make no difference
EVIDENCE_PACKETS = 256


class Networks(NamedTuple):
    """Where each side of a conversation sends."""

    a: int
    b: int
    is_alone: bool  # no other conversation shares the key


@inlined
def network_of(networks: Networks, side: int) -> int:
    return networks.b if side else networks.a


@inlined
def with_network(networks: Networks, side: int, network: int) -> Networks:
    a, b = (networks.a, network) if side else (network, networks.b)
    return Networks(wide(a), wide(b), networks.is_alone)


@inlined
def belongs(packet: Record, networks: Networks) -> bool:
    network = network_of(networks, packet.side)
    return bool(network == ANY or network == packet.network)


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
    both = Networks(network, network, is_alone)
    return both if reply == UNSEEN and not is_alone else with_network(both, 1 - side, reply)


@inlined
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
        if belongs(packets[index], networks):
            spare[0] = packets[index]
            packets[index] = packets[count]
            packets[count] = spare[0]
            count += 1
