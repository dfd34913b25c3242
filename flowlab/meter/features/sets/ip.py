"""IP lengths and TTLs in each direction."""

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array, helper, kernel
from flowlab.meter.assemble.flows import BACKWARD, FORWARD, FlowBatch
from flowlab.meter.decode.records import wide
from flowlab.meter.features.sets.headers import columns_of, packets_of, row_type

_ROW = row_type("ip")


def measure(batch: FlowBatch, headers: Array) -> dict[str, pa.Array]:
    rows = np.empty(len(batch.flows), _ROW)
    _measure(batch, headers, rows)
    return columns_of(rows)


@kernel
def _measure(batch: FlowBatch, all_headers: Array, rows: Array) -> None:
    for index in range(len(rows)):
        flow, row = batch.flows[index], rows[index]
        packets, headers = packets_of(flow, batch, all_headers)
        lengths, ttls = _one_direction(packets, headers, FORWARD)
        row.fwd_ip_bytes, row.fwd_ip_len_min, row.fwd_ip_len_max = lengths
        row.fwd_ttl_first, row.fwd_ttl_min, row.fwd_ttl_max = ttls
        lengths, ttls = _one_direction(packets, headers, BACKWARD)
        row.bwd_ip_bytes, row.bwd_ip_len_min, row.bwd_ip_len_max = lengths
        row.bwd_ttl_first, row.bwd_ttl_min, row.bwd_ttl_max = ttls


@helper
def _one_direction(
    packets: Array, headers: Array, side: int
) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
    total = shortest = longest = first_ttl = least_ttl = most_ttl = 0
    for index in range(len(packets)):
        if packets[index].side == side:
            length, ttl = wide(headers[index].ip_length), wide(headers[index].ttl)
            if total == 0:
                shortest, first_ttl, least_ttl = length, ttl, ttl
            total, shortest, longest = total + length, min(shortest, length), max(longest, length)
            least_ttl, most_ttl = min(least_ttl, ttl), max(most_ttl, ttl)
    return (total, shortest, longest), (first_ttl, least_ttl, most_ttl)
