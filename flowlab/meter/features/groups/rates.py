"""Volume over duration."""

from flowlab.kernels.compiled import Record, inlined


@inlined
def measure(row: Record) -> None:
    row.bytes_per_s, row.pkts_per_s = _rate(row.byte_count, row), _rate(row.pkt_count, row)
    row.fwd_pkts_per_s, row.bwd_pkts_per_s = _rate(row.fwd_pkt_count, row), _rate(row.bwd_pkt_count, row)
    row.fwd_bytes_per_s = _rate(row.fwd_byte_count, row)


@inlined
def _rate(amount: int, row: Record) -> float:
    return float(amount / row.duration) if row.duration else 0.0
