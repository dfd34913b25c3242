"""Payload lengths in each direction."""

from flowlab.kernels.compiled import Record, inlined
from flowlab.meter.features.directions import Direction, Directions
from flowlab.meter.features.statistics import Summary, quartile, summarise


@inlined
def measure(flow: Directions, row: Record) -> None:
    summary, row.fwd_pkt_len_q25, row.fwd_pkt_len_q75 = _of(flow.forward)
    row.fwd_pkt_len_mean, row.fwd_pkt_len_std, row.fwd_pkt_len_min, row.fwd_pkt_len_max = summary
    summary, row.bwd_pkt_len_q25, row.bwd_pkt_len_q75 = _of(flow.backward)
    row.bwd_pkt_len_mean, row.bwd_pkt_len_std, row.bwd_pkt_len_min, row.bwd_pkt_len_max = summary


@inlined
def _of(direction: Direction) -> tuple[Summary, float, float]:
    summary = summarise(direction.lengths, direction.payload)
    return summary, quartile(direction.lengths, summary, 1), quartile(direction.lengths, summary, 3)
