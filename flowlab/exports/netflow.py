"""Our flows in the columns of the University of Queensland's NetFlow datasets, versions 2 and 3."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.exports.layout import Layout, class_names
from flowlab.kernels.compiled import Array
from flowlab.meter.options import FlowOptions
from flowlab.schema.protocols import WITH_PORTS

_MILLISECOND = 10**6
_WAYS = {"in": "SRC_TO_DST", "out": "DST_TO_SRC"}
_Cells = Iterator[tuple[str, Array | pa.Array | pa.ChunkedArray]]


def _convert(table: pa.Table, _rows_before: int, *, version: int) -> pa.Table:
    rows = {name: table[name].to_numpy() for name in table.column_names if name.startswith("nf_")}
    start, end = (table[name].cast(pa.int64()).to_numpy() for name in ("start_time", "end_time"))
    times = {"FLOW_START_MILLISECONDS": start // _MILLISECOND, "FLOW_END_MILLISECONDS": end // _MILLISECOND}
    gaps = {
        f"{way}_IAT_{theirs}": rows[f"nf_{side}_iat_{ours}"]
        for side, way in _WAYS.items()
        for theirs, ours in {"MIN": "min", "MAX": "max", "AVG": "mean", "STDDEV": "std"}.items()
    }
    common = dict([*_key(table), *_measures(rows, (end - start) // _MILLISECOND)])
    is_benign = pc.invert(table["is_attack"])
    labels = {
        "Label": table["is_attack"].cast(pa.int64()),
        "Attack": pc.if_else(is_benign, "Benign", class_names(table, "")),
    }
    return pa.table(times | common | gaps | labels if version == 3 else common | labels)


def _key(table: pa.Table) -> _Cells:
    is_turned, has_ports = (
        pc.equal(table["nf_direction"], 1),
        pc.is_in(table["protocol"], pa.array(WITH_PORTS)),
    )
    for ours, other in (("src", "dst"), ("dst", "src")):
        ports = pc.if_else(is_turned, table[f"{other}_port"], table[f"{ours}_port"])
        yield f"IPV4_{ours.upper()}_ADDR", pc.if_else(is_turned, table[f"{other}_ip"], table[f"{ours}_ip"])
        yield f"L4_{ours.upper()}_PORT", pc.if_else(has_ports, ports, 0)
    yield "PROTOCOL", table["protocol"]
    yield "L7_PROTO", pa.nulls(len(table), pa.float64())  # which only nDPI knows


def _measures(rows: dict[str, Array], duration: Array) -> _Cells:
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
    convert = partial(_convert, version=version)
    metering = FlowOptions(idle_timeout=60, active_timeout=120, keep_duplicates=True)
    return Layout(f"netflow-v{version}", lambda _dataset: convert, ("netflow",), metering)


LAYOUTS = (_layout(3), _layout(2))
