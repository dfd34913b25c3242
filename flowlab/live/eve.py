"""Flows, alerts and other events as Suricata's EVE records (its etc/schema.json), and their log.

What Suricata has no field for is under the key `flowlab`. Records are made a column at a time, as structs,
which msgspec fills and writes several times as fast as dicts.
"""

import os
import platform
import sys
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from io import FileIO
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.times import SECOND
from flowlab.kernels.compiled import Array
from flowlab.meter.assemble.flows import POSITION_BITS
from flowlab.schema.settings import FlowSettings

Event = Any  # one line of JSON: a dict, or a struct
_Columns = dict[str, Iterable[Any]]  # None leaves a field out, except in a flow's own row

_HOST = platform.node()
_NAMED = {1: "ICMP", 6: "TCP", 17: "UDP", 58: "IPv6-ICMP", 132: "SCTP"}
_ICMP, _TCP, _WITH_PORTS = (1, 58), 6, (6, 17, 132)
_TCP_FLAGS = ("fin", "syn", "rst", "psh", "ack", "urg", "ecn", "cwr")  # from the lowest bit up
_REASONS = {"active": "forced", "reused": "forced", "capture_end": "shutdown"}
_LOCAL_SIGNATURES = range(1_000_000, 2_000_000)
_SEVERITY = 2  # of 1, the gravest, to 3
_COUNTERS = {
    "pkts_toserver": "fwd_pkt_count",
    "pkts_toclient": "bwd_pkt_count",
    "bytes_toserver": "fwd_byte_count",
    "bytes_toclient": "bwd_byte_count",
}

FEATURE_SETS = ("community-id", "tcp-flags")  # what flow records need beyond the 71 features
# What an alert quotes of its flow, where the source has it.
ALERT_COLUMNS = (
    "flow_id", "community_id", "src_ip", "src_port", "dst_ip", "dst_port", "protocol", "start_time",
    "end_time", *_COUNTERS.values(),
)  # fmt: skip

json_lines = msgspec.json.Encoder().encode_lines


def event(kind: str, time_ns: int, details: dict[str, Any]) -> Event:
    return {"timestamp": timestamp(time_ns), "event_type": kind, kind: details, "host": _HOST}


def timestamp(time_ns: int) -> str:
    return f"{np.datetime64(time_ns // 1000, 'us')}+0000"


def flow_events(flows: pa.Table, settings: FlowSettings) -> list[Event]:
    """Each holds its whole row, and the timeouts, without which a reader cannot know what the row means."""
    row, head = {name: _values(flows[name]) for name in flows.column_names}, _head("flow", flows)
    states = [
        "closed" if reason == "closed" else "established" if answers else "new"
        for reason, answers in zip(row["end_reason"], row["bwd_pkt_count"], strict=True)
    ]
    flow = _counters(flows) | {
        "end": head["timestamp"],
        "age": ((integers(flows["end_time"]) - integers(flows["start_time"])) // SECOND).tolist(),
        "state": states,
        "reason": map(_REASONS.get, row["end_reason"], repeat("timeout")),
        "alerted": repeat(False),
    }
    timeouts = {name: repeat(getattr(settings, name)) for name in ("idle_timeout", "active_timeout")}
    rest: _Columns = {
        "flow": _records(flow),
        "tcp": map(_tcp, row["protocol"], row["fwd_tcp_flags"], row["bwd_tcp_flags"], states),
        "host": repeat(_HOST),
        "flowlab": _records({**row, **timeouts}, keeps_nulls=True),
    }
    return _records(head | rest)


def alert_events(alerts: pa.Table) -> list[Event]:
    """`alerts` has the flows' own columns, the predictions' and `incident_id`."""
    ours = list(map(_verdict, alerts.to_pylist()))
    rest: _Columns = {}
    if "capture" in alerts.column_names:  # of flowlab's own flows, the id is the place of the first packet
        rest["pcap_cnt"] = (integers(alerts["flow_id"]) % 2**POSITION_BITS + 1).tolist()
    rest |= {"alert": map(_alert, ours), "flow": _records(_counters(alerts))}
    return _records(_head("alert", alerts) | rest | {"host": repeat(_HOST), "flowlab": ours})


def integers(column: pa.ChunkedArray) -> Array:
    """Times become nanoseconds."""
    return np.asarray(column.cast(pa.int64()))


@cache
def _tcp(protocol: int, to_server: int, to_client: int, state: str) -> dict[str, Any] | None:
    flags = to_server | to_client
    record = {
        "tcp_flags": f"{flags:02x}",
        "tcp_flags_ts": f"{to_server:02x}",
        "tcp_flags_tc": f"{to_client:02x}",
        **{name: True for bit, name in enumerate(_TCP_FLAGS) if flags >> bit & 1},
        "state": state,
    }
    return record if protocol == _TCP else None


def _verdict(row: dict[str, Any]) -> dict[str, Any]:
    return {
        "incident_id": row["incident_id"],
        "family": row["predicted_family"],
        "label": row["predicted_label"],
        "confidence": row["confidence"],
        "attack_probability": row["attack_probability"],
        "top_features": dict(zip(row.get("top_features") or (), row.get("top_shap") or (), strict=True)),
        "evidence": row.get("evidence"),
    }


def _alert(verdict: dict[str, Any]) -> dict[str, Any]:
    family, label, evidence = verdict["family"], verdict["label"], verdict["evidence"]
    metadata = {
        "family": [family],
        "class": [label] if label else [],
        "confidence": [f"{verdict['confidence']:.3f}"],
        "top_features": list(verdict["top_features"]),
        "evidence": [evidence] if evidence else [],
    }
    name = label or family
    return {
        "action": "allowed",
        "gid": 1,
        "signature_id": _LOCAL_SIGNATURES[zlib.crc32(name.encode()) % len(_LOCAL_SIGNATURES)],
        "rev": 1,
        "signature": f"flowlab {name}",
        "category": family,
        "severity": _SEVERITY,
        "metadata": {key: values for key, values in metadata.items() if values},
    }


def _head(kind: str, flows: pa.Table) -> _Columns:
    def column(name: str) -> pa.ChunkedArray:
        is_there = name in flows.column_names
        return flows[name] if is_there else pa.chunked_array([pa.nulls(len(flows), pa.int64())])

    def of_protocols(name: str, protocols: Sequence[int]) -> list[Any]:
        return _values(pc.if_else(pc.is_in(column("protocol"), pa.array(protocols)), column(name), None))

    return {
        "timestamp": _in_microseconds(flows["end_time"]),
        "flow_id": _values(flows["flow_id"]),
        "event_type": repeat(kind),
        "src_ip": _values(flows["src_ip"]),
        "src_port": of_protocols("src_port", _WITH_PORTS),
        "dest_ip": _values(flows["dst_ip"]),
        "dest_port": of_protocols("dst_port", _WITH_PORTS),
        "proto": map(_protocol_name, _values(column("protocol"))),
        "icmp_type": of_protocols("src_port", _ICMP),
        "community_id": _values(column("community_id")),
    }


@cache
def _protocol_name(protocol: int | None) -> str | None:
    return None if protocol is None else _NAMED.get(protocol) or f"{protocol:03d}"


def _counters(flows: pa.Table) -> _Columns:
    counters: _Columns = {
        theirs: _values(flows[ours].cast(pa.int64(), safe=False))
        for theirs, ours in _COUNTERS.items()
        if ours in flows.column_names
    }
    return counters | {"start": _in_microseconds(flows["start_time"])}


def _records(columns: _Columns, *, keeps_nulls: bool = False) -> list[Any]:
    return list(map(_struct(tuple(columns), keeps_nulls), *columns.values()))


@cache
def _struct(names: tuple[str, ...], keeps_nulls: bool) -> type:
    fields = [(name, Any, None) for name in names]
    return msgspec.defstruct("Record", fields, omit_defaults=not keeps_nulls, gc=False)


def _values(column: pa.ChunkedArray) -> list[Any]:
    """Several times as fast as `to_pylist`, and it keeps nanoseconds."""
    if pa.types.is_timestamp(column.type):
        column = _iso(column, "ns", "Z")
    elif pa.types.is_dictionary(column.type):
        column = column.cast(pa.string())
    is_number = pa.types.is_primitive(column.type)
    is_plain = pa.types.is_string(column.type) or (is_number and not column.null_count)
    values: list[Any] = column.to_numpy().tolist() if is_plain else column.to_pylist()
    return values


def _in_microseconds(times: pa.ChunkedArray) -> list[str]:
    return _values(_iso(times, "us", "+0000"))


def _iso(times: pa.ChunkedArray, unit: str, zone: str) -> pa.ChunkedArray:
    text = times.cast(pa.timestamp(unit), safe=False).cast(pa.string())
    return pc.binary_join_element_wise(pc.binary_replace_slice(text, 10, 11, "T"), zone, "")


class EventLog:
    """Appends to a file, and starts it anew when logrotate has moved it. With no path, writes to stdout."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._file: FileIO = _opened(path) if path else FileIO(sys.stdout.fileno(), "wb", closefd=False)

    def write(self, events: Sequence[Event]) -> bool:
        """Returns whether anybody is still reading."""
        if not events:
            return True
        if self._path and self._was_moved(self._path):
            self._file.close()
            self._file = _opened(self._path)
        lines = memoryview(json_lines(events))
        try:
            while lines:
                lines = lines[self._file.write(lines) :]
        except BrokenPipeError:
            return False
        except OSError as error:
            error.filename = str(self._path or "stdout")
            raise
        return True

    def close(self) -> None:
        self._file.close()

    def _was_moved(self, path: Path) -> bool:
        with suppress(FileNotFoundError):
            return not os.path.samestat(path.stat(), os.fstat(self._file.fileno()))
        return True


def _opened(path: Path) -> FileIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    last_byte = _check_holds_events(path) if path.is_file() and path.stat().st_size else b"\n"
    file = FileIO(path, "ab")
    if last_byte != b"\n":  # a killed run left half a line
        file.write(b"\n")
    return file


def _check_holds_events(path: Path) -> bytes:
    """Returns the file's last byte."""
    with path.open("rb") as file:
        if not file.read(1024).lstrip(b"\0").startswith(b'{"timestamp"'):
            raise FlowlabError(
                f"{path} is not an EVE log, so events cannot be added to it. Choose another --out."
            )
        file.seek(-1, os.SEEK_END)
        return file.read(1)
