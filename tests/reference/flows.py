"""Packets become flows and connections."""

from collections import defaultdict
from itertools import zip_longest

from dpkt.tcp import TH_ACK, TH_FIN, TH_RST, TH_SYN

from tests.reference import captures
from tests.reference.captures import SECOND
from tests.reference.features import features
from tests.reference.packets import TCP, decode


def rows(path, idle_timeout=30, active_timeout=120):
    """Every flow of a capture, in order of flow_id."""
    records = captures.read(path)
    idle, active = round(idle_timeout * SECOND), round(active_timeout * SECOND) or float("inf")
    last_time = max((record.time for record in records), default=0)
    found = []
    for packets in conversations(decode(records)):
        found += _rows_of_conversation(_cut(packets, idle, active), idle, active, last_time)
    return sorted(found, key=lambda row: row["flow_id"])


def conversations(packets):
    grouped = defaultdict(list)
    for packet in sorted(packets, key=lambda packet: (packet.time, packet.number)):
        ends = (packet.src, packet.dst)
        grouped[packet.protocol, ends if packet.one_way else frozenset(ends)].append(packet)
    return grouped.values()


def count_duplicates(path):
    count, last_seen = 0, {}
    for packet in sorted(decode(captures.read(path)), key=lambda packet: packet.time):
        key = (packet.protocol, packet.src, packet.dst, packet.length, packet.flags, packet.fingerprint)
        count += key in last_seen and packet.time - last_seen[key] <= 500_000
        last_seen[key] = packet.time
    return count


def _cut(packets, idle, active):
    flows = [[packets[0]]]
    for packet in packets[1:]:
        if _reason_to_cut(flows[-1], packet, idle, active):
            flows.append([])
        flows[-1].append(packet)
    return flows


def _reason_to_cut(flow, packet, idle, active):
    if packet.time - flow[-1].time > idle:
        return "idle"
    if packet.time - flow[0].time > active:
        return "active"
    if _is_opening(packet) and any(earlier.flags & (TH_FIN | TH_RST) for earlier in flow):
        return "reused"
    return None


def _rows_of_conversation(flows, idle, active, last_time):
    connection = []
    for flow, following in zip_longest(flows, flows[1:]):
        if not _continues(connection, flow, idle):
            connection, client = [], _client(flow)
        connection.append(flow)
        if _is_closed(flow):
            end_reason = "closed"
        elif following:
            end_reason = _reason_to_cut(flow, following[0], idle, active)
        else:
            end_reason = "idle" if last_time - flow[-1].time > idle else "capture_end"
        server = flow[0].dst if flow[0].src == client else flow[0].src
        yield {
            "flow_id": flow[0].number,
            "connection_id": connection[0][0].number,
            "piece": len(connection) - 1,
            "src_ip": client[0],
            "dst_ip": server[0],
            "start_time": flow[0].time,
            "end_time": flow[-1].time,
            "end_reason": end_reason,
            **features(flow, client, server),
        }


def _continues(connection, flow, idle):
    if not connection or any(map(_is_opening, flow)):
        return False
    past = [packet for piece in connection for packet in piece]
    gap = flow[0].time - past[-1].time
    is_alive = any(not packet.flags & TH_SYN for packet in past) and not _is_closed(past)
    return gap <= idle or (flow[0].protocol == TCP and is_alive and gap <= 15 * 60 * SECOND)


def _client(flow):
    openers = [packet.src for packet in flow if _is_opening(packet)]
    answered = [packet.dst for packet in flow if packet.flags & TH_SYN]
    return [*openers, *answered, flow[0].src][0]


def _is_opening(packet):
    return packet.flags & (TH_SYN | TH_ACK) == TH_SYN


def _is_closed(packets):
    finished = {packet.src for packet in packets if packet.flags & TH_FIN}
    return len(finished) == 2 or any(packet.flags & TH_RST for packet in packets)
