"""Goes through some shards, and takes out the flows that no packet to come can change."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, helper, inlined, kernel
from flowlab.meter.assemble.bundles import Bundle, gathered, tails
from flowlab.meter.assemble.copies import REACH, Search, mark_copies, search_among
from flowlab.meter.assemble.cutting import (
    CONNECTION,
    OTHER_NETWORK,
    Cut,
    Networks,
    are_all_in,
    evidence_length,
    first_flow,
    forget_before,
    is_closed,
    join_connection,
    move_to_front,
    pair_networks,
)
from flowlab.meter.assemble.flows import CAPTURE_END, CLOSED, FLOW, IDLE, FlowBatch, Timeouts
from flowlab.meter.assemble.order import sort_by_time
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.decode.records import COPY, PACKET, SYN, endpoints_of, set_endpoints, wide
from flowlab.schema.settings import END_OF_TIME


class Sweep(NamedTuple):
    timeouts: Timeouts
    drops_copies: bool
    taps: int
    first_flow_id: int
    horizon: int = END_OF_TIME  # no packet to come is earlier
    stream_end: int = END_OF_TIME


class Swept(NamedTuple):
    batch: FlowBatch
    copies_kept: int
    packets: Bundle  # what is left for a later sweep
    connections: Bundle


class _Keys(NamedTuple):
    """For each key, how many of its last packets are..."""

    left: Array  # ...neither dropped nor in a flow
    unsettled: Array  # ...still open to copies, or needed to judge them


def sweep_shards(
    packets: Sequence[Bundle], connections: Sequence[Bundle], sweep: Sweep, storage: Storage
) -> Swept:
    with storage.in_use():
        held, remembered = gathered([packets, connections], storage.working)
    keys = _Keys(*storage.working(2 * len(held.keys), np.uint32).reshape(2, -1))
    search = search_among(len(held.records))
    spare = np.empty(1, PACKET)
    most_flows, copy_count = _settle(held, keys, sweep, search, spare)
    copies = storage.working(copy_count * sweep.drops_copies, np.int64)
    flows = storage.working(most_flows, FLOW)
    still_remembered = remembered._replace(
        counts=storage.working(len(held.keys), np.uint32),
        records=storage.working(len(remembered.records) + most_flows, CONNECTION),
    )
    flow_count, copies_kept = _cut(
        held, remembered, keys, sweep, FlowBatch(flows, held.records, copies), still_remembered, spare
    )
    return Swept(
        FlowBatch(flows[:flow_count], held.records, copies),
        copies_kept,
        tails(held, keys.left, storage.lasting),
        tails(still_remembered, still_remembered.counts, storage.lasting),
    )


@inlined
def _settled(sweep: Sweep) -> int:
    """Earlier packets have been judged, and so has every packet whose verdict rests on them."""
    return END_OF_TIME if sweep.horizon == END_OF_TIME else sweep.horizon - 2 * REACH


@inlined
def _is_before(time: int, limit: int) -> bool:
    return time < limit or limit == END_OF_TIME


@kernel
def _settle(held: Bundle, keys: _Keys, sweep: Sweep, search: Search, spare: Array) -> tuple[int, int]:
    """Sort and judge each key's packets. Returns the most flows, and the copies, among the settled ones."""
    settled, shortest = _settled(sweep), max(min(sweep.timeouts.idle, sweep.timeouts.active), 1)
    judged = END_OF_TIME if settled == END_OF_TIME else settled + REACH
    end = most_flows = copies = 0
    for number in range(len(held.keys)):
        start, end = end, end + wide(held.counts[number])
        packets = held.records[start:end]
        if len(packets) > 1:
            sort_by_time(packets, sweep.taps, spare)
            mark_copies(packets, start, judged, search)
        count = openings = strangers = 0
        for packet in packets:
            if not _is_before(packet.time, settled):
                break
            count, openings = count + 1, openings + (packet.flags & SYN != 0)
            strangers, copies = (
                strangers + (packet.network != packets[0].network),
                copies + (packet.marks & COPY != 0),
            )
        keys.left[number], keys.unsettled[number] = len(packets), len(packets) - count
        if count:
            timeouts = (packets[count - 1].time - packets[0].time) // shortest
            most_flows += count if strangers else min(count, 1 + openings + min(timeouts, count))
    return most_flows, copies


@kernel
def _cut(
    held: Bundle, remembered: Bundle, keys: _Keys, sweep: Sweep, batch: FlowBatch, kept: Bundle, spare: Array
) -> tuple[int, int]:
    """Fill the batch, and `kept` with connections. Returns the number of flows, and of copies in them."""
    end = connections_read = connections_kept = flows = copies = copies_kept = 0
    for number in range(len(held.keys)):
        start, end = end, end + wide(held.counts[number])
        stop = end - wide(keys.unsettled[number])
        if len(batch.copies):
            dropped = _drop_copies(held.records[start:stop], batch.copies[copies:])
            start, copies = start + dropped, copies + dropped
        connections, count = kept.records[connections_kept:], wide(remembered.counts[number])
        for index in range(count):
            connections[index] = remembered.records[connections_read + index]
        connections_read += count

        while start < stop:
            packets = held.records[start:stop]
            count = forget_before(connections[:count], packets[0].time)
            cut = _next_flow(packets, connections[:count], sweep)
            if not cut.packets:
                break
            if cut.length > cut.packets:
                move_to_front(packets[: cut.length], cut.networks, spare)
                sort_by_time(packets[cut.packets : cut.length], sweep.taps, spare)
            flow, packets = batch.flows[flows], packets[: cut.packets]
            flow.first_packet = start
            _describe(flow, held.keys[number], packets, cut, sweep)
            client, count = join_connection(connections, count, flow, cut, sweep.timeouts)
            copies_kept += _orient(flow, held.keys[number], packets, client, sweep)
            start, flows = start + cut.packets, flows + 1

        keys.left[number] = end - start
        next_start = held.records[start].time if start < stop else _settled(sweep)
        count = 0 if sweep.horizon == END_OF_TIME else forget_before(connections[:count], next_start)
        kept.counts[number], connections_kept = count, connections_kept + count
    return flows, copies_kept


@helper
def _drop_copies(packets: Array, positions: Array) -> int:
    """List the copies, and move the other packets to the end. Returns how many copies there were."""
    dropped = 0
    for index in range(len(packets) - 1, -1, -1):
        if packets[index].marks & COPY:
            positions[dropped] = packets[index].position
            dropped += 1
        elif dropped:
            packets[index + dropped] = packets[index]
    return dropped


@inlined
def _next_flow(packets: Array, connections: Array, sweep: Sweep) -> Cut:
    """The first flow among settled packets. It has no packets if those to come could still change it."""
    network = wide(packets[0].network)
    cut = first_flow(packets, sweep.timeouts, Networks(network, network, True), True)
    is_known = True
    if cut.reason == OTHER_NETWORK or not are_all_in(connections, network):
        cut, is_known = _flow_among_networks(packets, sweep)
    is_over = cut.reason != CAPTURE_END or _is_silent(packets[cut.length - 1].time, sweep)
    return Cut(
        cut.packets if is_known and is_over else 0, cut.length, cut.reason, cut.seen, cut.client, cut.networks
    )


@helper
def _flow_among_networks(packets: Array, sweep: Sweep) -> tuple[Cut, bool]:
    """Also whether all the evidence on its networks is in."""
    length = evidence_length(packets, sweep.timeouts)
    is_known = length < len(packets) or _is_silent(packets[length - 1].time, sweep)
    return first_flow(packets, sweep.timeouts, pair_networks(packets[:length]), False), is_known


@inlined
def _is_silent(since: int, sweep: Sweep) -> bool:
    return sweep.horizon == END_OF_TIME or _settled(sweep) - since > sweep.timeouts.idle


@inlined
def _describe(flow: Record, key: Record, packets: Array, cut: Cut, sweep: Sweep) -> None:
    flow.flow_id, flow.packets = sweep.first_flow_id + packets[0].position, len(packets)
    flow.start_time, flow.end_time = packets[0].time, packets[len(packets) - 1].time
    went_idle = cut.reason == CAPTURE_END and sweep.stream_end - flow.end_time > sweep.timeouts.idle
    flow.end_reason = CLOSED if is_closed(cut.seen) else IDLE if went_idle else cut.reason
    flow.protocol, flow.version = key.protocol, key.version


@inlined
def _orient(flow: Record, key: Record, packets: Array, client: int, sweep: Sweep) -> int:
    """Make the client endpoint a. Returns how many of the packets are copies."""
    a, b = endpoints_of(key)
    set_endpoints(flow, a, b, client == 1)
    copies = 0
    if client or not sweep.drops_copies:
        for packet in packets:
            packet.side ^= client
            copies += packet.marks & COPY != 0
    return copies
