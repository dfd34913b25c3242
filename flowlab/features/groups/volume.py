"""Packets and payload bytes."""

from flowlab.base.compiled import Array, Record, inlined


@inlined
def measure(packets: Array, row: Record) -> None:
    payload = backward_payload = backward_packets = 0
    for packet in packets:
        payload += packet.length
        backward_payload += packet.length * packet.side
        backward_packets += packet.side
    row.pkt_count, row.byte_count = len(packets), payload
    row.bwd_pkt_count, row.bwd_byte_count = backward_packets, backward_payload
    row.fwd_pkt_count, row.fwd_byte_count = len(packets) - backward_packets, payload - backward_payload
