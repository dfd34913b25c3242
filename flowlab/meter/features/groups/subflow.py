"""Volume per subflow."""

from flowlab.kernels.compiled import Array, Record, inlined
from flowlab.schema.settings import SECOND

SUBFLOW_GAP = SECOND


@inlined
def measure(packets: Array, row: Record) -> None:
    subflows = count_subflows(packets) if row.flow_iat_max > SUBFLOW_GAP / SECOND else 1
    row.fwd_subflow_pkts, row.fwd_subflow_bytes = row.fwd_pkt_count / subflows, row.fwd_byte_count / subflows
    row.bwd_subflow_pkts, row.bwd_subflow_bytes = row.bwd_pkt_count / subflows, row.bwd_byte_count / subflows


@inlined
def count_subflows(packets: Array) -> int:
    subflows = 1
    for index in range(len(packets) - 1):
        subflows += packets[index + 1].time - packets[index].time > SUBFLOW_GAP
    return subflows
