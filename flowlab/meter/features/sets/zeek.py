"""What Zeek would write in conn.log of a flow's packets, were it told to ignore checksums.

The rules are those of Zeek's TCP session adapter and reassembler, and of base/protocols/conn/main.zeek.
"""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel
from flowlab.meter.assemble.flows import FORWARD, FlowBatch
from flowlab.meter.decode.layers import ICMP, ICMPV6, TCP, UDP
from flowlab.meter.decode.records import ACK, SYN, wide
from flowlab.meter.features.results import Columns, numbers, strings, words
from flowlab.meter.features.sets import zeek_tcp as tcp
from flowlab.meter.features.sets.headers import packets_of
from flowlab.meter.features.sets.zeek_tcp import CLOSED, ESTABLISHED, INACTIVE, PARTIAL, RESET, Tracker
from flowlab.schema.columns import CONN_STATES
from flowlab.schema.settings import SECOND

_OTH, _S0, _S1, _S2, _S3, _SF, _SH, _SHR, _REJ, _RSTO, _RSTR, _RSTOS0, _RSTRH = range(len(CONN_STATES))
_S, _R, _D, _FLIP = b"SRD^"
_PAST_SYN = tuple(b"HAFGIQ")

# The `likely_server_ports` of Zeek's base/protocols and base/packet-protocols.
_IS_SERVER_PORT = np.zeros((2, 2**16), np.bool_)
_IS_SERVER_PORT[0, [21, 22, 25, 53, 79, 80, 81, 88, 135, 139, 143, 389, 443, 445, 465, 502, 563]] = True
_IS_SERVER_PORT[0, [585, 587, 614, 631, 636, 989, 990, 992, 993, 995, 1080, 1434, 1883, 2811, 3128]] = True
_IS_SERVER_PORT[0, [3268, 3306, 3389, 5222, 5223, 5269, 5432, 6379, 6666, 6667, 6668, 6669, 8000]] = True
_IS_SERVER_PORT[0, [8080, 8888, 20000]] = True
_IS_SERVER_PORT[1, [53, 67, 88, 123, 137, 161, 162, 389, 443, 514, 1812, 2123, 2152, 3389]] = True
_IS_SERVER_PORT[1, [3544, 4754, 4789, 5060, 5072, 5353, 5355, 6081, 20000]] = True
_FRAGMENT_HEADER = 8
_BROADCAST = 0xFFFF_FFFF_FFFF  # 255.255.255.255, as a key holds it


class _Verdicts(NamedTuple):
    states: Array
    history_sizes: Array
    histories: Array


def measure(batch: FlowBatch, headers: Array) -> Columns:
    count = len(batch.flows)
    states, sizes = np.empty((2, count), np.int32)
    out = _Verdicts(states, sizes, np.empty(count * tcp.LONGEST_HISTORY, np.uint8))
    columns = numbers("zeek", _measure, batch, headers, _IS_SERVER_PORT, tcp.new_tracker(), out)
    history = strings(out.histories, np.cumsum(sizes) - sizes, sizes)
    return {"conn_state": words(states, CONN_STATES), "history": history, **columns}


@kernel
def _measure(
    batch: FlowBatch, all_headers: Array, servers: Array, tracker: Tracker, out: _Verdicts, rows: Array
) -> None:
    filled, connection = 0, tracker.connection[0]
    for index in range(len(batch.flows)):
        flow, row = batch.flows[index], rows[index]
        packets, headers = packets_of(flow, batch, all_headers)
        tcp.begin(tracker, _originator(flow, packets[0], servers), wide(packets[0].side))
        out.states[index], end_time = _OTH, flow.end_time
        if flow.protocol == TCP:
            end_time = tcp.follow(tracker, packets, headers)
            out.states[index] = _tcp_state(tracker)
        elif flow.protocol == UDP:
            for packet in packets:
                tcp.note_once(tracker, wide(packet.side), _D)
        row.orig_direction, row.missed_bytes = connection.originator, connection.missed
        row.conn_duration = (end_time - flow.start_time) / SECOND
        _count(packets, headers, wide(flow.protocol), tracker, row)
        if flow.protocol == UDP:
            out.states[index] = _SHR if not row.orig_pkts else _SF if row.resp_pkts else _S0
        for at in range(connection.letters):
            out.histories[filled + at] = tracker.history[at]
        out.history_sizes[index], filled = connection.letters, filled + connection.letters


@helper
def _originator(flow: Record, first: Record, servers: Array) -> int:
    """The first packet's sender, unless its port shows it to be the server."""
    sender, flags = wide(first.side), wide(first.flags)
    source, target = (flow.a_port, flow.b_port) if sender == FORWARD else (flow.b_port, flow.a_port)
    is_broadcast = flow.version == 4 and (flow.b_low if sender == FORWARD else flow.a_low) == _BROADCAST
    if flow.protocol not in (TCP, UDP) or flags & (SYN | ACK) == SYN or is_broadcast:
        return sender
    is_server = servers[0 if flow.protocol == TCP else 1]
    # Between two servers' ports the lower wins, but a SYN with ACK may be a scan.
    is_lower = flow.protocol == TCP and not flags & SYN and source < target
    return 1 - sender if is_server[source] and (is_lower or not is_server[target]) else sender


@inlined
def _count(packets: Array, headers: Array, protocol: int, tracker: Tracker, row: Record) -> None:
    """Zeek puts fragments together, so a later one adds only its payload, and none IPv6's fragment header."""
    for index in range(len(packets)):
        packet = packets[index]
        has_sizes = protocol in (TCP, UDP, ICMP, ICMPV6)
        is_fragment, payload = has_sizes and packet.header == 0, wide(packet.length) if has_sizes else 0
        size = payload if is_fragment else wide(headers[index].ip_length)
        if headers[index].has_fragment_header and not is_fragment:
            size -= _FRAGMENT_HEADER
        if packet.side == row.orig_direction:
            row.orig_pkts += not is_fragment
            row.orig_bytes, row.orig_ip_bytes = row.orig_bytes + payload, row.orig_ip_bytes + size
        else:
            row.resp_pkts += not is_fragment
            row.resp_bytes, row.resp_ip_bytes = row.resp_bytes + payload, row.resp_ip_bytes + size
    if protocol == TCP:
        originator, responder = tcp.roles(tracker)
        row.orig_bytes = tcp.size_of(originator, responder)
        row.resp_bytes = tcp.size_of(responder, originator)


@inlined
def _tcp_state(tracker: Tracker) -> int:
    originator, responder = tcp.roles(tracker)
    first, second = wide(originator.state), wide(responder.state)
    has_opened, has_answered = first not in (INACTIVE, PARTIAL), second not in (INACTIVE, PARTIAL)
    if second == RESET:
        is_empty = tcp.size_of(originator, responder) + tcp.size_of(responder, originator) == 0
        if first in (tcp.SYN_SENT, tcp.SYN_ACK_SENT) or (first == RESET and is_empty):
            return _REJ
        return _RSTR if has_opened else _RSTRH
    if first == RESET:
        history = tracker.history[: tracker.connection[0].letters]
        return _RSTO if has_answered else _RSTOS0 if _is_syn_then_reset(history) else _OTH
    if first == CLOSED:
        return _SF if second == CLOSED else _S2 if has_answered else _SH
    if second == CLOSED:
        return _S3 if has_opened else _SHR
    if first == tcp.SYN_SENT and second == INACTIVE:
        return _S0
    return _S1 if first == ESTABLISHED and second == ESTABLISHED else _OTH


@helper
def _is_syn_then_reset(history: Array) -> bool:
    letters = history[1:] if history[0] == _FLIP else history
    for letter in letters:
        if letter == _R or letter in _PAST_SYN:
            return bool(letter == _R and letters[0] == _S)
    return False
