"""Synthetic flows, as rows."""

import pyarrow as pa

from flowlab.context.counting import Counted

SECOND = 10**9
START = 1_600_000_000 * SECOND
ANSWERED = {"fwd_pkt_count": 8, "bwd_pkt_count": 7, "fwd_byte_count": 300, "bwd_byte_count": 900}


def flow(src_ip, dst_ip, dst_port, at=0.0, seconds=0.0, **changes):
    """An unanswered SYN, unless it is changed."""
    start = START + round(at * SECOND)
    return {
        "src_ip": src_ip, "dst_ip": dst_ip, "protocol": 6, "src_port": 40000, "dst_port": dst_port,
        "start_time": start, "end_time": start + round(seconds * SECOND), "piece": 0,
        "fwd_pkt_count": 1, "bwd_pkt_count": 0, "fwd_byte_count": 0, "bwd_byte_count": 0,
        "syn_flag_count": 1, "rst_flag_count": 0,
    } | changes  # fmt: skip


def host(number):
    return f"198.18.{number // 250}.{number % 250 + 1}"


def table_of(rows):
    table = pa.Table.from_pylist(rows)
    for name in ("start_time", "end_time"):
        table = table.set_column(
            table.column_names.index(name), name, table[name].cast(pa.timestamp("ns", "UTC"))
        )
    return table


def counted(rows):
    return Counted([table := table_of(rows)]).added_to(table, 0)
