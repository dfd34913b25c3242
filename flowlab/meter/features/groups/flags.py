"""Packets with each TCP flag set."""

from flowlab.kernels.compiled import Array, Record, inlined
from flowlab.meter.decode.records import ACK, CWR, ECE, FIN, PSH, RST, SYN, URG


@inlined
def measure(packets: Array, row: Record) -> None:
    fin = syn = rst = psh = ack = urg = ece = cwr = syn_ack = backward_urg = 0
    for packet in packets:
        flags = packet.flags
        psh += flags & PSH != 0
        ack += flags & ACK != 0
        if flags & ~(PSH | ACK):
            fin += flags & FIN != 0
            syn += flags & SYN != 0
            rst += flags & RST != 0
            urg += flags & URG != 0
            ece += flags & ECE != 0
            cwr += flags & CWR != 0
            syn_ack += flags & (SYN | ACK) == SYN | ACK
            backward_urg += (flags & URG != 0) * packet.side
    row.fin_flag_count, row.syn_flag_count, row.rst_flag_count, row.psh_flag_count = fin, syn, rst, psh
    row.ack_flag_count, row.urg_flag_count, row.ece_flag_count, row.cwe_flag_count = ack, urg, ece, cwr
    row.syn_ack_flag_count, row.bwd_urg_flag_count = syn_ack, backward_urg
