"""Protocol, ports and transport headers."""

from flowlab.base.compiled import Array, Record, inlined


@inlined
def measure(flow: Record, packets: Array, row: Record) -> None:
    row.protocol, row.src_port, row.dst_port = flow.protocol, flow.a_port, flow.b_port
    total = backward = 0
    for packet in packets:
        total += packet.header
        backward += packet.header * packet.side
    row.fwd_header_bytes, row.bwd_header_bytes = total - backward, backward
