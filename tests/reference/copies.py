"""Which packets are copies."""

from collections import defaultdict
from itertools import pairwise

NEAR, REACH = 500_000, 100_000_000


def originals(packets):
    """For each copy's number, the packet that it is a copy of."""
    alike, found = defaultdict(list), {}
    for packet in sorted(packets, key=lambda packet: (packet.time, packet.number)):
        alike[
            packet.protocol, packet.src, packet.dst, packet.length, packet.flags, packet.fingerprint
        ].append(packet)
    for sightings in alike.values():
        original = sightings[0]
        for index, packet in enumerate(sightings[1:], 1):
            most = 64 if packet.to_group else 8
            neighbours = sightings[max(index - most, 0) : index + most + 1]
            train = [each for each in neighbours if abs(each.time - packet.time) <= REACH]
            if _is_copy(packet, original, train, most):
                found[packet.number] = original
            else:
                original = packet
    return found


def _is_copy(packet, original, train, most):
    if packet.time - original.time > (NEAR if packet.place == original.place else REACH):
        return False
    if len(train) <= most:
        return True
    if (packet.place, packet.network) != (original.place, original.network):
        return len({(each.place, each.network) for each in train}) <= 8
    gaps, own = [later.time - earlier.time for earlier, later in pairwise(train)], train.index(packet) - 1
    return 2 * max(gaps[own % 2 :: 2]) + 2000 < min(gaps[1 - own % 2 :: 2])
