"""Follows the two ends of a TCP connection as Zeek does, and writes its `history`.

Sequence numbers count from an end's SYN, which is 0. An end without one is given one before its first byte.
"""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined
from flowlab.meter.decode.records import ACK, FIN, RST, SYN, wide
from flowlab.meter.features.sets.headers import ahead_of

INACTIVE, SYN_SENT, SYN_ACK_SENT, PARTIAL, ESTABLISHED, CLOSED, RESET = range(7)
LONGEST_HISTORY = 128

_A, _D, _F, _G, _H, _I, _Q, _R, _S, _T, _W, _X, _FLIP = b"ADFGHIQRSTWX^"
_LOWER_CASE = 0x20
_WILD_JUMP = 2**20  # the sequence number of a SYN or RST is not believed beyond this
_MOST_BLOCKS = 64

_END = np.dtype(
    [
        ("state", "i8"),
        ("previous_state", "i8"),
        ("start", "i8"),  # the SYN's number on the wire
        ("sent", "i8"),
        ("acknowledged", "i8"),
        ("fin", "i8"),  # the number after its FIN, or 0
        ("delivered", "i8"),  # how many bytes came without a hole, or were given up
        ("blocks", "i8"),  # how many runs of bytes wait behind a hole
        ("events", "i8", 26),  # for each letter, how often it applied
        ("latest", "i8", 26),  # and at which number
    ]
)
_CONNECTION = np.dtype([("originator", "i8"), ("letters", "i8"), ("missed", "i8")])


class Tracker(NamedTuple):
    connection: Array  # of one record
    ends: Array  # by side
    words: Array  # the same memory, to clear it
    blocks: Array  # by side: the start and stop of each
    history: Array


def new_tracker() -> Tracker:
    ends, blocks = np.zeros(2, _END), np.empty((2, _MOST_BLOCKS, 2), np.int64)
    return Tracker(
        np.zeros(1, _CONNECTION), ends, ends.view(np.int64), blocks, np.empty(LONGEST_HISTORY, "u1")
    )


@inlined
def begin(tracker: Tracker, originator: int, first_sender: int) -> None:
    connection = tracker.connection[0]
    connection.originator, connection.letters, connection.missed = originator, 0, 0
    tracker.words[:] = 0
    if originator != first_sender:
        _write(tracker, originator, _FLIP)


@inlined
def roles(tracker: Tracker) -> tuple[Record, Record]:
    originator = tracker.connection[0].originator
    return tracker.ends[originator], tracker.ends[1 - originator]


@helper
def size_of(end: Record, peer: Record) -> int:
    """The bytes that its sequence numbers span, less SYN and FIN."""
    was_aborted = end.state == RESET and end.previous_state == SYN_SENT and peer.state == INACTIVE
    if was_aborted and end.acknowledged > 1:
        return 0
    return max(wide(max(end.sent, end.acknowledged)) - (2 if end.fin else 1), 0)


@helper
def follow(tracker: Tracker, packets: Array, headers: Array) -> int:
    """Returns the time of the last packet before both ends had closed."""
    end_time = wide(packets[0].time)
    for index in range(len(packets)):
        if not (_is_done(tracker.ends[0]) and _is_done(tracker.ends[1])):
            end_time = packets[index].time
        _take(tracker, packets[index], headers[index])
    return end_time


@inlined
def _is_done(end: Record) -> bool:
    return bool(end.state == RESET or (end.state == CLOSED and end.blocks == 0))


@inlined
def _take(tracker: Tracker, packet: Record, header: Record) -> None:
    side, flags, length = wide(packet.side), wide(packet.flags), wide(packet.length)
    end, peer = tracker.ends[side], tracker.ends[1 - side]
    if packet.header == 0:  # a later fragment carries on from the packet before
        _receive(tracker, side, end.sent - 1, length)
        end.sent += length
        return
    span = (flags & SYN != 0) + (flags & FIN != 0) + (0 if flags & RST else length)
    _anchor(end, flags, wide(header.sequence), span)
    number = end.sent + ahead_of(header.sequence, end.start + end.sent)
    _note_flags(tracker, side, flags, number, length)
    if packet.window == 0 and not flags & RST and peer.state != CLOSED and end.state != RESET:
        _note_scaled(tracker, side, _W)
    if flags & FIN:
        end.fin = number + span
    acknowledged = _take_acknowledgement(peer, flags, wide(header.acknowledgement)) if flags & ACK else 0
    _take_sequence(tracker, side, flags, number + span, length)
    _change_states(tracker, side, flags, length)
    _give_up_before(tracker, 1 - side, (min(acknowledged, peer.fin - 1) if peer.fin else acknowledged) - 1)
    if length and not flags & RST and number >= 0 and not header.is_cut:
        _receive(tracker, side, number if flags & SYN else number - 1, length)


@inlined
def _anchor(end: Record, flags: int, sequence: int, span: int) -> None:
    """An end's first packet fixes its numbering, and a SYN may do so anew."""
    if not flags & SYN:
        if end.state == INACTIVE:
            end.start, end.sent, end.acknowledged = sequence - 1, 1, 0
        return
    is_repeat = end.state in (SYN_SENT, SYN_ACK_SENT) and ahead_of(sequence, end.start) == 0
    is_over = end.state == CLOSED or (end.state == RESET and end.previous_state != INACTIVE)
    if not is_repeat and not is_over:
        end.start, end.sent, end.acknowledged = sequence, span, 0


@inlined
def _take_acknowledgement(peer: Record, flags: int, wire_number: int) -> int:
    if peer.state == INACTIVE:
        peer.start, peer.sent, peer.acknowledged = wire_number - 1, 0, 0
        return 1
    step = ahead_of(wire_number, peer.start + peer.acknowledged)
    number = wide(peer.acknowledged) + step
    if step > 0 and not flags & RST and (wire_number != 0 or step <= _WILD_JUMP):
        peer.acknowledged = number
    return number


@inlined
def _take_sequence(tracker: Tracker, side: int, flags: int, stop: int, length: int) -> None:
    end = tracker.ends[side]
    if flags & (SYN | RST) and abs(stop - end.sent) > _WILD_JUMP:
        return
    if flags & FIN and end.sent == 1:  # only SYN and FIN were seen, of perhaps more than 2 GB
        end.sent = stop % 2**32
    elif end.state != RESET and stop > end.sent:
        end.sent = stop
    elif end.state != RESET and length:
        _note_scaled(tracker, side, _T)


@inlined
def _change_states(tracker: Tracker, side: int, flags: int, length: int) -> None:
    end, peer = tracker.ends[side], tracker.ends[1 - side]
    before = wide(end.state)
    if before == INACTIVE and (flags & SYN or not flags & (FIN | RST)):
        _set_state(end, _first_state(tracker, side, flags, length))
    elif before == PARTIAL and flags & (SYN | ACK) == SYN and peer.state == INACTIVE:
        _set_state(end, SYN_SENT)
    is_open = before in (PARTIAL, ESTABLISHED)
    if flags & FIN and before != RESET and not (is_open and flags & RST):
        _set_state(end, CLOSED)
        if is_open and peer.state == RESET and peer.previous_state == CLOSED:
            _set_state(peer, CLOSED)  # a RST between the two FINs does not spoil the close
    if flags & RST and not (before == CLOSED and peer.state == CLOSED):
        _set_state(end, RESET)


@helper
def _first_state(tracker: Tracker, side: int, flags: int, length: int) -> int:
    connection, peer = tracker.connection[0], tracker.ends[1 - side]
    if side == connection.originator and flags & SYN:
        return SYN_ACK_SENT if flags & ACK else SYN_SENT
    if flags & SYN:
        is_overtaken = peer.state == SYN_ACK_SENT and not flags & ACK  # by its own answer
        if is_overtaken:
            connection.originator = side
            _write(tracker, side, _FLIP)
        if is_overtaken or peer.state == SYN_SENT:
            _set_state(peer, ESTABLISHED)
        return ESTABLISHED
    if side != connection.originator and length == 0 and peer.state == SYN_SENT:
        return INACTIVE  # some servers acknowledge a SYN before they answer it
    return ESTABLISHED if flags & ACK and peer.state == ESTABLISHED else PARTIAL


@inlined
def _set_state(end: Record, state: int) -> None:
    if end.state != state:
        end.previous_state, end.state = end.state, state


@inlined
def _receive(tracker: Tracker, side: int, start: int, length: int) -> None:
    """`start` counts bytes of payload. Past the most blocks, the latest one swallows the hole."""
    end, blocks = tracker.ends[side], tracker.blocks[side]
    if start <= end.delivered:
        end.delivered = max(end.delivered, start + length)
        if end.blocks:
            _deliver_blocks(end, blocks)
    elif end.blocks == _MOST_BLOCKS or (end.blocks and blocks[end.blocks - 1, 1] == start):
        blocks[end.blocks - 1, 1] = max(blocks[end.blocks - 1, 1], start + length)
    else:
        blocks[end.blocks, 0], blocks[end.blocks, 1] = start, start + length
        end.blocks += 1


@helper
def _deliver_blocks(end: Record, blocks: Array) -> None:
    index = 0
    while index < end.blocks:
        if blocks[index, 0] > end.delivered:
            index += 1
            continue
        end.delivered, end.blocks = max(end.delivered, blocks[index, 1]), end.blocks - 1
        blocks[index, 0], blocks[index, 1], index = blocks[end.blocks, 0], blocks[end.blocks, 1], 0


@inlined
def _give_up_before(tracker: Tracker, side: int, limit: int) -> None:
    """Bytes that are acknowledged and were never seen are a gap, if the connection is a regular one."""
    end, blocks = tracker.ends[side], tracker.blocks[side]
    while end.delivered < limit:
        stop = limit
        for index in range(end.blocks):
            stop = min(stop, blocks[index, 0])
        if _is_regular(end) and _is_regular(tracker.ends[1 - side]):
            tracker.connection[0].missed += stop - end.delivered
            _note_scaled(tracker, side, _G)
        end.delivered = stop
        _deliver_blocks(end, blocks)


@inlined
def _is_regular(end: Record) -> bool:
    return bool(end.state == ESTABLISHED or (end.state == CLOSED and end.previous_state == ESTABLISHED))


@inlined
def _note_flags(tracker: Tracker, side: int, flags: int, number: int, length: int) -> None:
    control = flags & (SYN | FIN | RST)
    if control == SYN:
        _note_each_number(tracker, side, _S, _H if flags & ACK else _S, number)
    elif control == FIN:
        _note_each_number(tracker, side, _F, _F, number + length)
    elif control == RST:
        _note_each_number(tracker, side, _R, _R, number)
    elif control:
        note_once(tracker, side, _I if flags & FIN and flags & RST else _Q)
    elif length or flags & ACK:
        connection = tracker.connection[0]
        if connection.letters == 1 and tracker.history[0] == _H:  # so that was no scan, but a server's answer
            connection.originator = 1 - connection.originator
            connection.letters, tracker.history[0], tracker.history[1] = 2, _FLIP, _H | _LOWER_CASE
        note_once(tracker, side, _D if length else _A)


@inlined
def note_once(tracker: Tracker, side: int, letter: int) -> None:
    if _count(tracker, side, letter) == 1:
        _write(tracker, side, letter)


@helper
def _note_each_number(tracker: Tracker, side: int, kind: int, letter: int, number: int) -> None:
    latest = tracker.ends[side].latest
    if _count(tracker, side, kind) == 1 or latest[kind - _A] != number:
        _write(tracker, side, letter)
    latest[kind - _A] = number


@helper
def _note_scaled(tracker: Tracker, side: int, letter: int) -> None:
    """At the first time, the tenth, the hundredth and so on."""
    times = _count(tracker, side, letter)
    while times % 10 == 0:
        times //= 10
    if times == 1:
        _write(tracker, side, letter)


@inlined
def _count(tracker: Tracker, side: int, letter: int) -> int:
    events = tracker.ends[side].events
    events[letter - _A] += 1
    return wide(events[letter - _A])


@helper
def _write(tracker: Tracker, side: int, letter: int) -> None:
    connection = tracker.connection[0]
    letter = letter if side == connection.originator else letter | _LOWER_CASE
    if connection.letters < LONGEST_HISTORY:
        connection.letters += 1
        is_full = connection.letters == LONGEST_HISTORY
        tracker.history[connection.letters - 1] = _X if is_full else letter  # Zeek's mark of a limit
