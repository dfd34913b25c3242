"""IP lengths and TTLs in each direction."""

from functools import partial

from flowlab.kernels.compiled import Array, kernel
from flowlab.meter.assemble.flows import BACKWARD, FORWARD, FlowBatch
from flowlab.meter.features.results import numbers
from flowlab.meter.features.sets.headers import packets_of, sent_by


@kernel
def _measure(batch: FlowBatch, all_headers: Array, rows: Array) -> None:
    for index in range(len(rows)):
        row, (packets, headers) = rows[index], packets_of(batch.flows[index], batch, all_headers)
        forward, backward = sent_by(FORWARD, packets, headers), sent_by(BACKWARD, packets, headers)
        row.fwd_ip_bytes, row.fwd_ip_len_min, row.fwd_ip_len_max = forward.lengths
        row.fwd_ttl_first, row.fwd_ttl_min, row.fwd_ttl_max = forward.ttls
        row.bwd_ip_bytes, row.bwd_ip_len_min, row.bwd_ip_len_max = backward.lengths
        row.bwd_ttl_first, row.bwd_ttl_min, row.bwd_ttl_max = backward.ttls


measure = partial(numbers, "ip", _measure)
