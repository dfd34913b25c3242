"""Goes through the conversations and takes out the flows that no packet to come can change."""

from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.meter.assemble.conversations import NONE, Pool, hold, is_forgotten, prefetch_held, release
from flowlab.meter.assemble.cutting import (
    Cut,
    Timeouts,
    connection_memory,
    first_flow,
    is_closed,
    join_connection,
)
from flowlab.meter.assemble.flows import CAPTURE_END, CLOSED, IDLE, FlowBatch
from flowlab.meter.assemble.order import (
    DUPLICATE_WINDOW,
    DuplicateSearch,
    mark_duplicates,
    sort_by_time,
    without_duplicates,
)
from flowlab.meter.decode.records import endpoints_of, set_endpoints

SWEEP = np.dtype(
    [
        ("horizon", "i8"),  # only late packets can still come before this time
        ("stream_end", "i8"),
        ("next", "i8"),  # conversation to look at
        ("flows", "i8"),  # in the batch so far
        ("packets", "i8"),
        ("is_giants_turn", "i8"),  # the batch is the next conversation's own
        ("in_place", "i8"),  # of that one's packets, those that the batch holds already
        ("giants", "i8"),
        ("put_back", "i8"),
        ("forgotten", "i8"),
        ("duplicates", "i8"),
    ]
)
END_OF_TIME = 2**63 - 1
_PREFETCH_DISTANCE = 2


class SweepSettings(NamedTuple):
    timeouts: Timeouts
    drop_duplicates: bool
    first_flow_id: int
    batch_flows: int
    batch_packets: int  # a conversation that holds as many is a giant, and begins a batch of its own


@kernel
def sweep_on(
    sweeps: Array,
    conversations: Array,
    pool: Pool,
    policy: SweepSettings,
    batch: FlowBatch,
    search: DuplicateSearch,
) -> bool:
    """Carry the sweep on until it is through, the batch is full or a giant is due. Returns whether one is."""
    sweep = sweeps[0]
    while sweep.next < len(conversations) and sweep.flows < policy.batch_flows:
        conversation = conversations[sweep.next]
        if sweep.next + _PREFETCH_DISTANCE < len(conversations):
            soon = conversations[sweep.next + _PREFETCH_DISTANCE]
            if _is_due(soon, sweep.horizon, policy.timeouts):
                prefetch_held(soon, pool)
        if _is_due(conversation, sweep.horizon, policy.timeouts):
            if conversation.held >= policy.batch_packets and not sweep.is_giants_turn:
                return True
            if sweep.packets + conversation.held >= len(batch.packets):  # sorting needs one to spare
                return False
            _take_flows(sweep, conversation, pool, policy, batch, search)
        if conversation.held == 0 and conversation.piece != NONE:
            silence = sweep.horizon - conversation.connection_end
            if silence > connection_memory(conversation, policy.timeouts):
                conversation.piece = NONE
        sweep.forgotten += is_forgotten(conversation)
        sweep.giants += conversation.held >= policy.batch_packets
        sweep.next += 1
    return False


@inlined
def _is_due(conversation: Record, horizon: int, timeouts: Timeouts) -> bool:
    if conversation.held == 0:
        return False
    is_over_age = min(conversation.latest, horizon) - conversation.earliest > timeouts.active
    return bool(is_over_age or horizon - conversation.latest > timeouts.idle or horizon == END_OF_TIME)


@inlined
def _take_flows(
    sweep: Record,
    conversation: Record,
    pool: Pool,
    policy: SweepSettings,
    batch: FlowBatch,
    search: DuplicateSearch,
) -> None:
    end = sweep.packets + conversation.held
    packets = batch.packets[sweep.packets : end]
    release(conversation, pool, packets[sweep.in_place :])
    conversation.held, sweep.in_place, sweep.is_giants_turn = 0, 0, False
    if len(packets) > 1:
        sort_by_time(packets, batch.packets[end:])
        duplicates = mark_duplicates(packets, sweep.horizon, search)
        sweep.duplicates += duplicates
        if duplicates and policy.drop_duplicates:
            packets = packets[: without_duplicates(packets)]
    while len(packets):
        cut = first_flow(packets, policy.timeouts)
        if not _is_settled(packets, cut, sweep.horizon, policy.timeouts):
            break
        _emit(sweep, conversation, packets[: cut.packets], cut, policy, batch.flows[sweep.flows])
        packets = packets[cut.packets :]
    for index in range(len(packets)):
        hold(conversation, packets[index], pool)
    sweep.put_back += len(packets)


@inlined
def _is_settled(packets: Array, cut: Cut, horizon: int, timeouts: Timeouts) -> bool:
    """Whether the flow is beyond the reach of packets to come, and of copies of its own."""
    settled = horizon - DUPLICATE_WINDOW
    is_followed = cut.packets < len(packets) and packets[cut.packets].time < settled
    return bool(
        is_followed or settled - packets[cut.packets - 1].time > timeouts.idle or horizon == END_OF_TIME
    )


@inlined
def _emit(
    sweep: Record, conversation: Record, packets: Array, cut: Cut, policy: SweepSettings, flow: Record
) -> None:
    flow.flow_id = policy.first_flow_id + packets[0].position
    flow.start_time, flow.end_time = packets[0].time, packets[len(packets) - 1].time
    flow.first_packet, flow.packets = sweep.packets, len(packets)
    went_idle = cut.reason == CAPTURE_END and sweep.stream_end - flow.end_time > policy.timeouts.idle
    flow.end_reason = CLOSED if is_closed(cut.seen) else IDLE if went_idle else cut.reason
    flow.protocol, flow.version = conversation.protocol, conversation.version
    is_client_b = join_connection(conversation, flow, cut, policy.timeouts) == 1
    a, b = endpoints_of(conversation)
    set_endpoints(flow, a, b, is_client_b)
    if is_client_b:
        for packet in packets:
            packet.side ^= 1
    sweep.flows += 1
    sweep.packets += len(packets)
