"""Which packets are copies."""

from collections import defaultdict
from itertools import pairwise

from tests.reference.packets import TCP

NEAR, REACH = 500_000, 100_000_000


def originals(packets):
    """For each copy's number, the packet that it is a copy of."""
    alike, between, found = defaultdict(list), defaultdict(list), {}
    for packet in sorted(packets, key=lambda packet: (packet.time, packet.number)):
        alike[_likeness(packet)].append(packet)
        between[_ends(packet)].append(packet)
    for sightings in alike.values():
        original = sightings[0]
        for index, packet in enumerate(sightings[1:], 1):
            most = 64 if packet.to_group else 8
            neighbours = sightings[max(index - most, 0) : index + most + 1]
            train = [each for each in neighbours if abs(each.time - packet.time) <= REACH]
            is_burst = len(train) <= most and _is_burst(packet, original, between[_ends(packet)], alike)
            if _is_copy(packet, original, train, most) and not is_burst:
                found[packet.number] = original
            else:
                original = packet
    return found


def _likeness(packet):
    return packet.protocol, packet.src, packet.dst, packet.length, packet.flags, packet.fingerprint


def _ends(packet):
    return packet.protocol, frozenset((packet.src, packet.dst))


def _is_burst(packet, original, conversation, alike):
    def beside(one, others, seconds):
        here = (one.src, one.place, one.network)
        near = (each for each in others if abs(each.time - one.time) <= seconds)
        return [each for each in near if (each.src, each.place, each.network) == here]

    ip_id = packet.fingerprint[0]
    if packet.protocol != TCP or packet.length or ip_id or not beside(packet, [original], NEAR):
        return False
    if packet.time - original.time < 1000:
        return False
    at = conversation.index(packet)
    neighbours = beside(packet, conversation[max(at - 8, 0) : at + 9], REACH - NEAR)
    return any(beside(each, alike[_likeness(each)], NEAR) == [each] for each in neighbours)


def _is_copy(packet, original, train, most):
    if packet.time - original.time > (NEAR if packet.place == original.place else REACH):
        return False
    if len(train) <= most:
        return True
    if (packet.place, packet.network) != (original.place, original.network):
        return len({(each.place, each.network) for each in train}) <= 8
    gaps, own = [later.time - earlier.time for earlier, later in pairwise(train)], train.index(packet) - 1
    return 2 * max(gaps[own % 2 :: 2]) + 2000 < min(gaps[1 - own % 2 :: 2])
