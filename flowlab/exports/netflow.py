"""Our flows in the columns of the University of Queensland's NetFlow datasets, versions 2 and 3."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base import arrow
from flowlab.exports.layout import Cells, Layout, class_names, endpoints, numbers, table_of
from flowlab.kernels.compiled import Array
from flowlab.meter.options import FlowOptions
from flowlab.schema.protocols import WITH_PORTS

_MILLISECOND = 10**6
_ENDS = ("IPV4_SRC_ADDR", "L4_SRC_PORT", "IPV4_DST_ADDR", "L4_DST_PORT")
_WAYS = {"in": "SRC_TO_DST", "out": "DST_TO_SRC"}


def _cells(table: pa.Table, version: int) -> Cells:
    rows = {name: numbers(table, name) for name in table.column_names if name.startswith("nf_")}
    start, end = numbers(table, "start_time"), numbers(table, "end_time")
    if version == 3:
        yield "FLOW_START_MILLISECONDS", start // _MILLISECOND
        yield "FLOW_END_MILLISECONDS", end // _MILLISECOND
    yield from endpoints(table, "nf_direction", WITH_PORTS, _ENDS)
    yield "PROTOCOL", table["protocol"]
    yield "L7_PROTO", pa.nulls(len(table), pa.float64())  # which only nDPI knows
    yield from _measures(rows, (end - start) // _MILLISECOND)
    if version == 3:
        for side, way in _WAYS.items():
            for theirs, ours in {"MIN": "min", "MAX": "max", "AVG": "mean", "STDDEV": "std"}.items():
                yield f"{way}_IAT_{theirs}", rows[f"nf_{side}_iat_{ours}"]
    yield "Label", table["is_attack"].cast(pa.int64())
    yield "Attack", pc.if_else(table["is_attack"], class_names(table), *arrow.from_strings(["Benign"]))


def _measures(rows: dict[str, Array], duration: Array) -> Cells:
    for side in _WAYS:
        yield f"{side.upper()}_BYTES", rows[f"nf_{side}_bytes"]
        yield f"{side.upper()}_PKTS", rows[f"nf_{side}_pkts"]
    yield "TCP_FLAGS", rows["nf_in_flags"] | rows["nf_out_flags"]
    yield "CLIENT_TCP_FLAGS", rows["nf_in_flags"]
    yield "SERVER_TCP_FLAGS", rows["nf_out_flags"]
    yield "FLOW_DURATION_MILLISECONDS", np.maximum(duration, 1)
    yield from ((f"DURATION_{side.upper()}", rows[f"nf_{side}_duration"]) for side in _WAYS)
    yield "MIN_TTL", rows["nf_ttl_min"]
    yield "MAX_TTL", rows["nf_ttl_max"]
    yield "LONGEST_FLOW_PKT", rows["nf_ip_len_max"]
    yield "SHORTEST_FLOW_PKT", rows["nf_ip_len_min"]
    yield "MIN_IP_PKT_LEN", np.where(rows["nf_out_pkts"] > 0, rows["nf_ip_len_min"], 0)
    yield "MAX_IP_PKT_LEN", rows["nf_ip_len_max"]
    # The published files have bytes a millisecond here, and of the opposite direction.
    divisor = np.where(duration > 0, duration, 100)
    yield "SRC_TO_DST_SECOND_BYTES", rows["nf_out_bytes"] // divisor
    yield "DST_TO_SRC_SECOND_BYTES", rows["nf_in_bytes"] // divisor
    for side in _WAYS:
        yield f"RETRANSMITTED_{side.upper()}_BYTES", rows[f"nf_{side}_retrans_bytes"]
        yield f"RETRANSMITTED_{side.upper()}_PKTS", rows[f"nf_{side}_retrans_pkts"]
    for side, way in _WAYS.items():
        yield f"{way}_AVG_THROUGHPUT", rows[f"nf_{side}_bytes"] * 8000 // (duration + 1)
    for least, most in pairwise(("UP", 128, 256, 512, 1024, 1514)):
        yield f"NUM_PKTS_{least}_TO_{most}_BYTES", rows[f"nf_pkts_to_{most}"]
    yield from ((f"TCP_WIN_MAX_{side.upper()}", rows[f"nf_{side}_win_max"]) for side in _WAYS)
    yield "ICMP_TYPE", rows["nf_icmp_type"]
    yield "ICMP_IPV4_TYPE", rows["nf_icmp_type"] >> 8
    yield "DNS_QUERY_ID", rows["nf_dns_id"]
    yield "DNS_QUERY_TYPE", rows["nf_dns_type"]
    yield "DNS_TTL_ANSWER", rows["nf_dns_lifetime"]
    yield "FTP_COMMAND_RET_CODE", np.zeros_like(duration)


def _layout(version: int) -> Layout:
    def convert(table: pa.Table, _rows_before: int) -> pa.Table:
        return table_of(_cells(table, version))

    metering = FlowOptions(idle_timeout=60, active_timeout=120, keep_duplicates=True)
    return Layout(f"netflow-v{version}", lambda _dataset, _zone: convert, "netflow", metering)


LAYOUTS = (_layout(3), _layout(2))
