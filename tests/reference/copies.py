"""Which packets are copies, in one file."""

from collections import Counter, defaultdict
from typing import NamedTuple

from dpkt.tcp import TH_SYN

from tests.reference.captures import SECOND

REACH, AT_ONCE, SLOT = SECOND // 10, SECOND // 100, 10 * SECOND


class Witness(NamedTuple):
    packet: object
    sightings: int


def verdicts(packets):
    """For each repeat's number, the packet that it is a copy of, or None if it stays."""
    conversations, before, after = defaultdict(list), {}, {}
    for packet in sorted(packets, key=lambda packet: (packet.time, packet.number)):
        earlier = conversations[packet.protocol, frozenset((packet.src, packet.dst))]
        for other in reversed(earlier):
            if packet.time - other.time > REACH:
                break
            if _are_alike(other, packet):
                before[packet.number], after[other.number] = other, packet
                break
        earlier.append(packet)

    witnesses, telling = defaultdict(list), set()
    for packet in packets:
        sightings = 0 if packet.number in before else _sightings(packet, after)
        if sightings == 1 or (sightings and (packet.ip_id or packet.flags & TH_SYN or _is_data(packet))):
            witnesses[packet.time // SLOT].append(Witness(packet, sightings))
            telling.add(packet.number)

    found, answers = {}, {}
    for conversation in conversations.values():
        for place, packet in enumerate(conversation):
            if packet.number not in before:
                continue
            original, sighting = before[packet.number], 2
            while found.get(original.number):
                original, sighting = before[original.number], sighting + 1
            neighbours = conversation[max(place - 16, 0) : place + 17]
            question = packet.src[0], packet.dst[0], packet.to_group, packet.time // SLOT
            if question not in answers:
                answers[question] = _times_recorded(packet, witnesses)
            times, is_own = answers[question]
            is_expected = sighting <= times and (is_own or _fits(packet, times, before, after))
            is_proven = is_expected or (original.number in telling and _counts_up(packet, neighbours))
            found[packet.number] = original if is_proven and packet.time - original.time <= REACH else None
    return found


def originals(packets):
    return {number: original for number, original in verdicts(packets).items() if original}


def _are_alike(earlier, later):
    if (earlier.network != later.network and earlier.station == later.station) and (
        later.time - earlier.time > AT_ONCE
    ):
        return False
    return all(
        getattr(earlier, name) == getattr(later, name) for name in ("src", "length", "flags", "fingerprint")
    )


def _is_data(packet):
    return packet.flags and packet.length


def _sightings(first, after):
    """0 for a flood."""
    run = [first]
    while run[-1].number in after:
        run.append(after[run[-1].number])
    is_short = len(run) <= (64 if first.to_group else 8) and run[-1].time - first.time <= REACH
    return len(run) if is_short else 0


def _fits(packet, times, before, after):
    first = packet
    while first.number in before:
        first = before[first.number]
    sightings = _sightings(first, after)
    return sightings and (packet.to_group or sightings % times == 0)


def _counts_up(packet, neighbours):
    steps = [
        (other.ip_id - packet.ip_id + 2**15) % 2**16 - 2**15
        for other in neighbours
        if other.src == packet.src and other.ip_id and -REACH <= other.time - packet.time <= SLOT
    ]
    return packet.ip_id and any(steps) and all(abs(step) <= 1024 for step in steps)


def _times_recorded(packet, witnesses):
    own = packet.time // SLOT
    slots = [*sorted(slot for slot in witnesses if own - 90 < slot < own)[-2:], own, own + 1]
    everybodys = [witness for slot in slots for witness in witnesses.get(slot, ())]
    of_its_kind = [each for each in everybodys if each.packet.to_group == packet.to_group]
    senders = [each for each in everybodys if each.packet.src[0] == packet.src[0]]
    pairs = [each for each in senders if each.packet.dst[0] == packet.dst[0] and each in of_its_kind]
    for scope in (pairs, of_its_kind, senders, everybodys):
        counts = Counter(each.sightings for each in scope)
        singles = counts.pop(1, 0)
        counts = {times: count for times, count in counts.items() if _serials_vary(scope, times)}
        is_own = scope is pairs or scope is senders
        is_majority_enough = is_own or (scope is of_its_kind and packet.to_group)
        if sum(counts.values()) > singles and (is_majority_enough or not singles):
            return max(sorted(counts), key=counts.get), is_own
        if singles and is_own:
            break
    return 1, True


def _serials_vary(witnesses, times):
    packets = [each.packet for each in witnesses if each.sightings == times]
    return len({each.ip_id if each.ip_id and not _is_data(each) else each.numbers for each in packets}) > 1
