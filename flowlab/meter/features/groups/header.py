"""Protocol, ports and transport headers."""

from flowlab.kernels.compiled import Record, inlined
from flowlab.meter.features.directions import Directions


@inlined
def measure(key: Record, flow: Directions, row: Record) -> None:
    row.protocol, row.src_port, row.dst_port = key.protocol, key.a_port, key.b_port
    row.fwd_header_bytes, row.bwd_header_bytes = flow.forward.headers, flow.backward.headers
