"""Payload lengths in each direction."""

from flowlab.assemble.flows import BACKWARD, FORWARD
from flowlab.base.compiled import Array, Record, inlined
from flowlab.features.statistics import Summary, Work, quartiles, summarise


@inlined
def measure(packets: Array, work: Work, row: Record) -> None:
    summary, (row.fwd_pkt_len_q25, row.fwd_pkt_len_q75) = _lengths(packets, FORWARD, work)
    row.fwd_pkt_len_mean, row.fwd_pkt_len_std, row.fwd_pkt_len_min, row.fwd_pkt_len_max = summary
    summary, (row.bwd_pkt_len_q25, row.bwd_pkt_len_q75) = _lengths(packets, BACKWARD, work)
    row.bwd_pkt_len_mean, row.bwd_pkt_len_std, row.bwd_pkt_len_min, row.bwd_pkt_len_max = summary


@inlined
def _lengths(packets: Array, side: int, work: Work) -> tuple[Summary, tuple[float, float]]:
    count = 0
    for packet in packets:
        work.values[count] = packet.length
        count += packet.side == side
    summary = summarise(work.values[:count])
    return summary, quartiles(work.values[:count], summary, work)
