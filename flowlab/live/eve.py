"""Flows, alerts and other events as Suricata's EVE records (its etc/schema.json).

What Suricata has no field for is under the key `flowlab`.
"""

import platform
import zlib
from typing import Any

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array
from flowlab.meter.assemble.flows import POSITION_BITS
from flowlab.schema.settings import SECOND, FlowSettings

Event = dict[str, Any]  # one line of JSON
Row = dict[str, Any]

_HOST = platform.node()
_PROTOCOLS = {1: "ICMP", 6: "TCP", 17: "UDP", 58: "IPv6-ICMP", 132: "SCTP"}
_ICMP, _TCP = (1, 58), 6
_TCP_FLAGS = ("fin", "syn", "rst", "psh", "ack", "urg", "ecn", "cwr")  # from the lowest bit up
_REASONS = {"active": "forced", "reused": "forced", "capture_end": "shutdown"}
_LOCAL_SIGNATURES = range(1_000_000, 2_000_000)
_SEVERITY = 2  # of 1, the gravest, to 3

FEATURE_SETS = ("community-id", "tcp-flags")  # what flow records need beyond the 71 features
# What an alert quotes of its flow, where the source has it.
ALERT_COLUMNS = (
    "flow_id", "community_id", "src_ip", "src_port", "dst_ip", "dst_port", "protocol", "start_time",
    "end_time", "fwd_pkt_count", "bwd_pkt_count", "fwd_byte_count", "bwd_byte_count",
)  # fmt: skip


def event(kind: str, time_ns: int, details: dict[str, Any]) -> Event:
    return {"timestamp": timestamp(time_ns), "event_type": kind, kind: details, "host": _HOST}


def timestamp(time_ns: int) -> str:
    return f"{np.datetime64(time_ns // 1000, 'us')}+0000"


def flow_events(flows: pa.Table, settings: FlowSettings) -> list[Event]:
    """Each holds its whole row, and the timeouts, without which a reader cannot know what the row means."""
    timeouts = {"idle_timeout": settings.idle_timeout, "active_timeout": settings.active_timeout}
    ages = (integers(flows["end_time"]) - integers(flows["start_time"])) // SECOND
    return [_flow_event(row, age, timeouts) for row, age in zip(_rows(flows), ages.tolist(), strict=True)]


def alert_events(alerts: pa.Table) -> list[Event]:
    """`alerts` has the flows' own columns, the predictions' and `incident_id`."""
    return [_alert_event(row) for row in _rows(alerts)]


def _flow_event(row: Row, age: int, timeouts: dict[str, float]) -> Event:
    to_server, to_client = row["fwd_tcp_flags"], row["bwd_tcp_flags"]
    is_closed = row["end_reason"] == "closed"
    state = "closed" if is_closed else "established" if row["bwd_pkt_count"] else "new"
    record = _head("flow", row)
    record["flow"] = _counters(row) | {
        "end": record["timestamp"],
        "age": age,
        "state": state,
        "reason": _REASONS.get(row["end_reason"], "timeout"),
        "alerted": False,
    }
    if row["protocol"] == _TCP:
        flags = to_server | to_client
        record["tcp"] = {
            "tcp_flags": f"{flags:02x}",
            "tcp_flags_ts": f"{to_server:02x}",
            "tcp_flags_tc": f"{to_client:02x}",
            **{name: True for bit, name in enumerate(_TCP_FLAGS) if flags >> bit & 1},
            "state": state,
        }
    return record | {"host": _HOST, "flowlab": row | timeouts}


def _alert_event(row: Row) -> Event:
    family, label = row["predicted_family"], row["predicted_label"]
    top_features = dict(zip(row.get("top_features") or (), row.get("top_shap") or (), strict=True))
    metadata = {
        "family": [family],
        "class": [label] if label else [],
        "confidence": [f"{row['confidence']:.3f}"],
        "top_features": list(top_features),
    }
    name = label or family
    alert = {
        "action": "allowed",
        "gid": 1,
        "signature_id": _LOCAL_SIGNATURES[zlib.crc32(name.encode()) % len(_LOCAL_SIGNATURES)],
        "rev": 1,
        "signature": f"flowlab {name}",
        "category": family,
        "severity": _SEVERITY,
        "metadata": {key: values for key, values in metadata.items() if values},
    }
    ours = {
        "incident_id": row["incident_id"],
        "family": family,
        "label": label,
        "confidence": row["confidence"],
        "attack_probability": row["attack_probability"],
        "top_features": top_features,
    }
    # Of flowlab's own flows, the id is the place of the first packet.
    place = {"pcap_cnt": row["flow_id"] % 2**POSITION_BITS + 1} if "capture" in row else {}
    return (
        _head("alert", row) | place | {"alert": alert, "flow": _counters(row), "host": _HOST, "flowlab": ours}
    )


def _head(kind: str, row: Row) -> Event:
    protocol = row.get("protocol")
    has_ports = protocol in _PROTOCOLS and protocol not in _ICMP
    head = {
        "timestamp": _in_microseconds(row["end_time"]),
        "flow_id": row["flow_id"],
        "event_type": kind,
        "src_ip": row["src_ip"],
        "src_port": row.get("src_port") if has_ports else None,
        "dest_ip": row["dst_ip"],
        "dest_port": row.get("dst_port") if has_ports else None,
        "proto": None if protocol is None else _PROTOCOLS.get(protocol) or f"{protocol:03d}",
        "icmp_type": row.get("src_port") if protocol in _ICMP else None,
        "community_id": row.get("community_id"),
    }
    return {name: value for name, value in head.items() if value is not None}


def _counters(row: Row) -> Event:
    counters = {
        "pkts_toserver": row.get("fwd_pkt_count"),
        "pkts_toclient": row.get("bwd_pkt_count"),
        "bytes_toserver": row.get("fwd_byte_count"),
        "bytes_toclient": row.get("bwd_byte_count"),
    }
    known = {name: int(value) for name, value in counters.items() if value is not None}
    return known | {"start": _in_microseconds(row["start_time"])}


def _rows(table: pa.Table) -> list[Row]:
    """Several times as fast as `Table.to_pylist`, and it keeps nanoseconds."""
    names = table.column_names
    return [
        dict(zip(names, values, strict=True)) for values in zip(*map(_values, table.columns), strict=True)
    ]


def _values(column: pa.ChunkedArray) -> list[Any]:
    values: list[Any]
    if pa.types.is_timestamp(column.type):
        values = np.datetime_as_string(integers(column).view("M8[ns]"), timezone="UTC").tolist()
    elif pa.types.is_primitive(column.type) and not column.null_count:
        values = column.to_numpy().tolist()
    else:
        values = column.to_pylist()
    return values


def integers(column: pa.ChunkedArray) -> Array:
    """Times become nanoseconds."""
    return np.asarray(column.cast(pa.int64()))


def _in_microseconds(iso_time: str) -> str:
    return iso_time.removesuffix("Z")[:-3] + "+0000"
