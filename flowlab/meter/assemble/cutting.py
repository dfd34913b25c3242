"""Where a conversation divides into flows, and who the client is."""

from typing import NamedTuple

from flowlab.kernels.compiled import Array, inlined
from flowlab.meter.assemble.flows import ACTIVE, CAPTURE_END, IDLE, REUSED, Timeouts
from flowlab.meter.assemble.networks import ANY, UNSEEN, Networks
from flowlab.meter.decode.records import ACK, FIN, RST, SYN, wide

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
