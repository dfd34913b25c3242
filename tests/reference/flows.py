"""Packets become flows and connections."""

from collections import defaultdict

from dpkt.tcp import TH_ACK, TH_FIN, TH_RST, TH_SYN

from tests.reference import captures
from tests.reference.captures import SECOND
from tests.reference.copies import originals, verdicts
from tests.reference.features import features
from tests.reference.packets import TCP, decode


def rows(path, idle_timeout=30, active_timeout=120, keep_duplicates=False):
    """Every flow of a capture, in order of flow_id."""
    records = captures.read(path)
    idle, active = round(idle_timeout * SECOND), round(active_timeout * SECOND) or float("inf")
    last_time = max((record.time for record in records), default=0)
    packets = list(decode(records))
    copies = originals(packets)
    copied = ((packet, copies[packet.number]) for packet in packets if packet.number in copies)
    routed = {original.number for copy, original in copied if copy.network != original.network}
    found = []
    for same_key in by_key(packet for packet in packets if keep_duplicates or packet.number not in copies):
        found += _rows_of_key(same_key, routed, idle, active, last_time)
    return sorted(found, key=lambda row: row["flow_id"])


def by_key(packets):
    grouped = defaultdict(list)
    for packet in sorted(packets, key=lambda packet: (packet.time, packet.number)):
        ends = (packet.src, packet.dst)
        grouped[packet.protocol, ends if packet.one_way else frozenset(ends)].append(packet)
    return grouped.values()


def count_duplicates(path):
    return len(originals([*decode(captures.read(path))]))


def count_unproven(path):
    return [*verdicts([*decode(captures.read(path))]).values()].count(None)


def _rows_of_key(packets, routed, idle, active, last_time):
    connections = []  # each is a client and a list of flows
    while packets:
        connections = [each for each in connections if _is_remembered(each[1], packets[0].time, idle)]
        conversation, is_alone = _first_conversation(packets, routed, idle, active)
        flow, reason = _first_flow(conversation, idle, active)
        taken = {packet.number for packet in flow}
        packets = [packet for packet in packets if packet.number not in taken]
        before = _connection_before(connections, flow, routed, is_alone)
        if before and not any(map(_is_opening, flow)):
            client, connection = before
        else:
            client, connection = _client(flow), []
            place = next((n for n, each in enumerate(connections) if each is before), len(connections))
            connections[place : place + 1] = [(client, connection)]
        connection.append(flow)
        reason = reason or ("idle" if last_time - flow[-1].time > idle else "capture_end")
        server = flow[0].dst if flow[0].src == client else flow[0].src
        yield {
            "flow_id": flow[0].number,
            "connection_id": connection[0][0].number,
            "piece": len(connection) - 1,
            "src_ip": client[0],
            "dst_ip": server[0],
            "start_time": flow[0].time,
            "end_time": flow[-1].time,
            "end_reason": "closed" if _is_closed(flow) else reason,
            **features(flow, client, server),
        }


def _first_conversation(packets, routed, idle, active):
    """The packets in the first one's networks, and whether the evidence shows no other conversation."""
    first, evidence = packets[0], packets[:1]
    for packet in packets[1:256]:
        if packet.time - evidence[-1].time > idle or packet.time - first.time > active:
            break
        evidence.append(packet)
    if any(packet.number in routed for packet in evidence):
        return packets, True
    sent = [packet.network for packet in evidence if packet.src == first.src]
    replies = [packet.network for packet in evidence if packet.src != first.src]
    is_alone = len(set(sent)) == 1 and len(set(replies)) <= 1
    if first.network in replies:
        back = first.network
    else:
        candidates = (
            [packet.network for packet in packets if packet.src != first.src] if is_alone else replies
        )
        back = next((network for network in candidates if network not in sent), first.network)
    return [
        each for each in packets if each.network == (first.network if each.src == first.src else back)
    ], is_alone


def _first_flow(packets, idle, active):
    flow = packets[:1]
    for packet in packets[1:]:
        if reason := _reason_to_cut(flow, packet, idle, active):
            return flow, reason
        flow.append(packet)
    return flow, None


def _reason_to_cut(flow, packet, idle, active):
    if packet.time - flow[-1].time > idle:
        return "idle"
    if packet.time - flow[0].time > active:
        return "active"
    if _is_opening(packet) and any(earlier.flags & (TH_FIN | TH_RST) for earlier in flow):
        return "reused"
    return None


def _is_remembered(connection, time, idle):
    past = [packet for piece in connection for packet in piece]
    gap = time - past[-1].time
    is_alive = any(not packet.flags & TH_SYN for packet in past) and not _is_closed(past)
    return gap <= idle or (past[0].protocol == TCP and is_alive and gap <= 15 * 60 * SECOND)


def _connection_before(connections, flow, routed, is_alone):
    """The one that shares a network with the flow, or else one that has only sent the other way."""
    sharing, agreeing = [], []
    for each in connections:
        past = [packet for piece in each[1] for packet in piece]
        theirs, ours = ({packet.src: packet.network for packet in packets} for packets in (past, flow))
        if any(packet.number in routed for packet in past + flow):
            sharing.append(each)
        elif all(theirs.get(sender, network) == network for sender, network in ours.items()):
            (sharing if {*theirs.values()} & {*ours.values()} else agreeing).append(each)
    return next(iter(sharing + agreeing * is_alone), None)


def _client(flow):
    openers = [packet.src for packet in flow if _is_opening(packet)]
    answered = [packet.dst for packet in flow if packet.flags & TH_SYN]
    return [*openers, *answered, flow[0].src][0]


def _is_opening(packet):
    return packet.flags & (TH_SYN | TH_ACK) == TH_SYN


def _is_closed(packets):
    finished = {packet.src for packet in packets if packet.flags & TH_FIN}
    return len(finished) == 2 or any(packet.flags & TH_RST for packet in packets)
