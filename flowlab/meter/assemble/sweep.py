"""Goes through some shards, and takes out the flows that no packet to come can change."""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, InFull, Record, helper, inlined, kernel, pasted
from flowlab.kernels.memory import Scratch
from flowlab.meter.assemble.bundles import Bundle, gathered, tails
from flowlab.meter.assemble.copies import REACH, Search, judge, may_repeat, search_among, survey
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
from flowlab.meter.assemble.proof import TALLY, Proof, proven_until
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.decode.records import COPY, PACKET, SYN, endpoints_of, set_endpoints, wide
from flowlab.schema.settings import END_OF_TIME

_tallies = Scratch(TALLY)
# For each key: the time before which its packets are settled, how many of its last ones are not, and how
# many are left in no flow.
_PROGRESS = np.dtype(
    [("settled", "i8"), ("unsettled", "u4"), ("left", "u4"), ("may_have_copies", "?")], align=True
)


class Sweep(NamedTuple):
    timeouts: Timeouts
    drops_copies: bool
    taps: int
    first_flow_id: int
    surveyed: int = END_OF_TIME  # packets before this time have all their repeats in
    stream_end: int = END_OF_TIME

    def up_to(self, horizon: int, stream_end: int) -> "Sweep":
        """No packet to come is earlier than `horizon`."""
        surveyed = END_OF_TIME if horizon == END_OF_TIME else horizon - 2 * REACH
        return self._replace(surveyed=surveyed, stream_end=stream_end)


class Conversations(NamedTuple):
    """What is left for a later sweep."""

    packets: Bundle
    connections: Bundle


class Swept(NamedTuple):
    batch: FlowBatch
    copies: int  # kept or dropped
    repeats: int  # that nothing proved to be copies
    tallies: Array
    due: Conversations | None  # with repeats that can be judged once all shards have been surveyed
    open: Conversations
    settled: int  # the open ones hold no flow that was over by then


def sweep_shards(
    packets: list[Bundle], connections: list[Bundle], sweep: Sweep, storage: Storage, proof: Proof | None
) -> Swept:
    """It empties the lists. With `proof`, they hold what an earlier round of this sweep left as due."""
    with storage.in_use():
        held, remembered = gathered([packets, connections], storage.working)
        search = search_among(held, sweep.taps)
    proven, repeats = proven_until(sweep.surveyed), 0
    if proof:
        repeats = judge(held, proven, search, proof._replace(totals=proof.totals.copy()))
        search.buckets.fill(-1)  # the survey starts from the first packet again

    progress, spare = storage.working(len(held.keys), _PROGRESS), np.empty(1, PACKET)
    rows = _tallies.take(len(held.records))
    most_flows, most_copies, row_count, is_mixed = _settle(
        held, remembered, progress, sweep, search, rows, spare
    )
    tallies = storage.lasting(row_count, TALLY)
    tallies.view(np.uint8)[:] = rows[:row_count].view(np.uint8)

    copies = storage.working(most_copies if sweep.drops_copies else 0, np.int64)
    batch = FlowBatch(storage.working(most_flows, FLOW), held.records, copies)
    kept = remembered._replace(
        counts=storage.working(len(held.keys), np.uint32),
        records=storage.working(len(remembered.records) + most_flows, CONNECTION),
    )
    flow_count, dropped, copies_kept = _cut(
        held, remembered, progress, sweep, batch, kept, spare, is_mixed or None
    )

    def left_of(is_chosen: Array) -> Conversations:
        return Conversations(
            tails(held, np.where(is_chosen, progress["left"], np.uint32(0)), storage.lasting),
            tails(kept, np.where(is_chosen, kept.counts, np.uint32(0)), storage.lasting),
        )

    is_due = progress["settled"] < _settled_before(proven)
    return Swept(
        FlowBatch(batch.flows[:flow_count], held.records, copies[:dropped]),
        dropped + copies_kept,
        repeats,
        tallies,
        left_of(is_due) if is_due.any() else None,
        left_of(~is_due),
        int(progress["settled"].min(initial=END_OF_TIME, where=~is_due)),
    )


@inlined
def _settled_before(unjudged: int) -> int:
    """A verdict looks back on the packets within reach, and may mark them."""
    return END_OF_TIME if unjudged == END_OF_TIME else unjudged - REACH


@kernel
def _settle(
    held: Bundle,
    remembered: Bundle,
    progress: Array,
    sweep: Sweep,
    search: Search,
    tallies: Array,
    spare: Array,
) -> tuple[int, int, int, bool]:
    """Sort and survey each key's packets.

    Returns the most flows and copies among the settled ones, the rows of tallies, and whether any key has
    several networks.
    """
    shortest = max(min(sweep.timeouts.idle, sweep.timeouts.active), 1)
    end = connections_end = most_flows = most_copies = rows = mixed_keys = 0
    for number in range(len(held.keys)):
        start, end = end, end + wide(held.counts[number])
        connections_start, connections_end = (
            connections_end,
            connections_end + wide(remembered.counts[number]),
        )
        packets = held.records[start:end]
        if start == end:
            progress[number].settled, progress[number].unsettled = _settled_before(sweep.surveyed), 0
            continue
        previous, network = -1, wide(packets[0].network)
        openings = strangers = marks = may_be_unsorted = 0
        for packet in packets:
            may_be_unsorted |= packet.time <= previous
            openings += packet.flags & SYN != 0
            strangers |= packet.network ^ network
            previous, marks = packet.time, marks | packet.marks
        if may_be_unsorted:
            sort_by_time(packets, sweep.taps, spare)
        is_searched = may_repeat(packets)
        rows, unjudged = survey(
            packets, held.keys[number], start, sweep.surveyed, is_searched, search, tallies, rows
        )

        settled, count = _settled_before(unjudged), len(packets)
        while count and packets[count - 1].time >= settled and settled != END_OF_TIME:
            count -= 1
        progress[number].settled, progress[number].unsettled = settled, len(packets) - count
        span = packets[len(packets) - 1].time - packets[0].time
        timeouts = span // shortest if span >= shortest else 0
        most_flows += count if strangers else min(count, 1 + openings + min(timeouts, count))
        progress[number].may_have_copies = is_searched or marks & COPY != 0
        most_copies += count if progress[number].may_have_copies else 0
        mixed_keys += strangers != 0 or not are_all_in(
            remembered.records[connections_start:connections_end], network
        )
    return most_flows, most_copies, rows, mixed_keys > 0


@kernel
def _cut(
    held: Bundle,
    remembered: Bundle,
    progress: Array,
    sweep: Sweep,
    batch: FlowBatch,
    kept: Bundle,
    spare: Array,
    in_full: InFull,
) -> tuple[int, int, int]:
    """Fill the batch, and `kept` with connections. Returns how many flows, dropped copies and kept copies."""
    end = connections_read = connections_kept = flows = copies = copies_kept = 0
    for number in range(len(held.keys)):
        start, end = end, end + wide(held.counts[number])
        stop, settled = end - wide(progress[number].unsettled), progress[number].settled
        if len(batch.copies) and progress[number].may_have_copies:
            dropped = _drop_copies(held.records[start:stop], batch.copies[copies:])
            start, copies = start + dropped, copies + dropped
        connections, count = kept.records[connections_kept:], wide(remembered.counts[number])
        for index in range(count):
            connections[index] = remembered.records[connections_read + index]
        connections_read += count

        while start < stop:
            packets = held.records[start:stop]
            count = forget_before(connections[:count], packets[0].time)
            cut = _next_flow(packets, connections[:count], sweep.timeouts, settled, in_full)
            if not cut.packets:
                break
            if in_full is not None and cut.length > cut.packets:
                move_to_front(packets[: cut.length], cut.networks, spare)
                sort_by_time(packets[cut.packets : cut.length], sweep.taps, spare)
            flow, packets = batch.flows[flows], packets[: cut.packets]
            flow.first_packet = start
            _describe(flow, held.keys[number], packets, cut, sweep)
            client, count = join_connection(connections, count, flow, cut, sweep.timeouts)
            copies_kept += _orient(flow, held.keys[number], packets, client, sweep)
            start, flows = start + cut.packets, flows + 1

        progress[number].left = end - start
        next_start = held.records[start].time if start < stop else settled
        count = 0 if settled == END_OF_TIME else forget_before(connections[:count], next_start)
        kept.counts[number], connections_kept = count, connections_kept + count
    return flows, copies, copies_kept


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
def _next_flow(packets: Array, connections: Array, timeouts: Timeouts, settled: int, in_full: InFull) -> Cut:
    """The first flow among settled packets. It has no packets if those to come could still change it."""
    network = wide(packets[0].network)
    cut = first_flow(packets, timeouts, Networks(network, network, True), True)
    is_known = True
    if in_full is not None and (cut.reason == OTHER_NETWORK or not are_all_in(connections, network)):
        cut, is_known = _flow_among_networks(packets, timeouts, settled)
    is_over = cut.reason != CAPTURE_END or _is_silent(packets[cut.length - 1].time, settled, timeouts)
    return Cut(
        cut.packets if is_known and is_over else 0, cut.length, cut.reason, cut.seen, cut.client, cut.networks
    )


@helper
def _flow_among_networks(packets: Array, timeouts: Timeouts, settled: int) -> tuple[Cut, bool]:
    """Also whether all the evidence on its networks is in."""
    length = evidence_length(packets, timeouts)
    is_known = length < len(packets) or _is_silent(packets[length - 1].time, settled, timeouts)
    return first_flow(packets, timeouts, pair_networks(packets[:length]), False), is_known


@inlined
def _is_silent(since: int, settled: int, timeouts: Timeouts) -> bool:
    return settled == END_OF_TIME or settled - since > timeouts.idle


@pasted
def _describe(flow: Record, key: Record, packets: Array, cut: Cut, sweep: Sweep) -> None:
    flow.flow_id, flow.packets = sweep.first_flow_id + packets[0].position, len(packets)
    flow.start_time, flow.end_time = packets[0].time, packets[len(packets) - 1].time
    went_idle = cut.reason == CAPTURE_END and sweep.stream_end - flow.end_time > sweep.timeouts.idle
    flow.end_reason = CLOSED if is_closed(cut.seen) else IDLE if went_idle else cut.reason
    flow.protocol, flow.version = key.protocol, key.version


@pasted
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
