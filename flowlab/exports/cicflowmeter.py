"""Our flows in the columns, units and definitions of the corrected CICFlowMeter (Engelen et al.).

The tool has changed since Liu et al. published its rows in 2022, so there are two layouts.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.dataset.labelled import stored_pack
from flowlab.dataset.manifest import Manifest
from flowlab.dataset.stored import read_part
from flowlab.kernels import arrow, arrow_views
from flowlab.kernels.compiled import Array
from flowlab.labels.language.pack import ATTEMPT_CATEGORIES
from flowlab.meter.decode.layers import ICMP, TCP, UDP
from flowlab.schema.protocols import WITH_PORTS

_IGMP = 2
_MICROSECONDS = 1e6
_SIDES = {"Fwd": "fwd", "Bwd": "bwd"}
_Cells = Iterator[tuple[str, Array | pa.ChunkedArray]]


class _Rows:
    """One part's columns, as CICFlowMeter would have seen the packets."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __getitem__(self, name: str) -> Array:
        return arrow_views.values(self.table[name].combine_chunks())

    @cached_property
    def has_ports(self) -> Array:
        return np.isin(self["protocol"], WITH_PORTS)

    def transport(self, name: str) -> Array:
        """It reads no ports, headers or payload of other protocols."""
        return np.where(self.has_ports, self[name], 0)

    def microseconds(self, name: str) -> Array:
        value: Array = self[name] * _MICROSECONDS
        return value if name.endswith(("_mean", "_std")) else _whole(value.round())


class MeterColumns:
    """Converts the parts of one dataset. Threads may share it."""

    def __init__(self, dataset: Path, manifest: Manifest, *, as_published: bool) -> None:
        if "cic" not in manifest.get("settings", {}).get("features", ()):
            raise FlowlabError(
                f"{dataset} lacks the columns that CICFlowMeter has. Build it from its captures with "
                "--features cic."
            )
        self._as_published = as_published
        self._long_connections = _long_connections(dataset, manifest)
        pack = stored_pack(dataset, manifest) if as_published else None
        numbers = {name: number for number, name in enumerate(ATTEMPT_CATEGORIES) if name != "unspecified"}
        self._categories = {
            rule.id: numbers.get(rule.attempted) for rule in (pack.rules if pack else ()) if rule.attempted
        }

    def convert(self, table: pa.Table, rows_before: int) -> pa.Table:
        rows, as_published = _Rows(table), self._as_published
        cells = [
            *([("id", np.arange(len(table)) + rows_before + 1)] if as_published else ()),
            *_identity(rows),
            *_volume_and_timing(rows),
            *_flags_and_lengths(rows),
            *_bulks_and_subflows(rows, as_published),
            *(_published_tail(rows) if as_published else _tail(rows)),
            self._connection_time(rows),
            ("Label", _labels(table)),
            *([("Attempted Category", self._category(table))] if as_published else ()),
        ]
        return pa.table(
            {title: arrow.from_numpy(cell) if isinstance(cell, np.ndarray) else cell for title, cell in cells}
        )

    def _connection_time(self, rows: _Rows) -> tuple[str, Array]:
        """Today the sum of the connection's flows so far; in 2022 the time since it began."""
        flow_ids, summed, elapsed = self._long_connections
        total, is_later = rows["end_time"] - rows["start_time"], rows["piece"] > 0
        places = np.searchsorted(flow_ids, rows["flow_id"][is_later])
        total[is_later] = (elapsed if self._as_published else summed)[places]
        total = _whole((total / 1000).round())
        if self._as_published:
            return "Total TCP Flow Time", total * (rows["protocol"] == TCP)
        return "Total Connection Flow Time", total * np.isin(rows["protocol"], (TCP, UDP))

    def _category(self, table: pa.Table) -> pa.ChunkedArray:
        places = pc.index_in(table["rule"], pa.array(self._categories, pa.string()))
        return pa.array([*self._categories.values(), -1], pa.int64()).take(
            places.fill_null(len(self._categories))
        )


def _long_connections(dataset: Path, manifest: Manifest) -> tuple[Array, Array, Array]:
    """For the flows of connections that have several: sorted ids, summed durations and time elapsed."""

    def parts(*names: str) -> Iterator[pa.Table]:
        return (read_part(dataset, part, ("connection_id", "piece", *names)) for part in manifest["parts"])

    later = pa.concat_tables(table.filter(pc.greater(table["piece"], 0)) for table in parts())
    is_long = pc.field("connection_id").isin(later["connection_id"].unique())
    table = pa.concat_tables(table.filter(is_long) for table in parts("flow_id", "start_time", "end_time"))
    rows = _Rows(table.sort_by([("connection_id", "ascending"), ("piece", "ascending")]))
    heads = np.searchsorted(rows["connection_id"], rows["connection_id"])
    durations = rows["end_time"] - rows["start_time"]
    running, order = np.cumsum(durations), np.argsort(rows["flow_id"])
    summed, elapsed = running - (running - durations)[heads], rows["end_time"] - rows["start_time"][heads]
    return rows["flow_id"][order], summed[order], elapsed[order]


def _identity(rows: _Rows) -> _Cells:
    source, destination = rows.table["src_ip"], rows.table["dst_ip"]
    protocol = rows["protocol"] * (rows.has_ports | np.isin(rows["protocol"], (ICMP, _IGMP)))
    numbers = rows.transport("src_port"), rows.transport("dst_port"), protocol
    words = (arrow.from_numpy(each).cast(pa.string()) for each in numbers)
    yield "Flow ID", pc.binary_join_element_wise(source, destination, *words, "-")
    yield from (
        ("Src IP", source),
        ("Src Port", numbers[0]),
        ("Dst IP", destination),
        ("Dst Port", numbers[1]),
    )
    yield "Protocol", protocol
    yield "Timestamp", arrow.from_numpy(rows["start_time"] // 1000, pa.timestamp("us"))


def _volume_and_timing(rows: _Rows) -> _Cells:
    yield "Flow Duration", rows.microseconds("duration")
    yield "Total Fwd Packet", rows["fwd_pkt_count"]
    yield "Total Bwd packets", rows["bwd_pkt_count"]
    for title, side in _SIDES.items():
        yield f"Total Length of {title} Packet", rows.transport(f"{side}_byte_count")
    for title, side in _SIDES.items():
        for statistic in ("Max", "Min", "Mean", "Std"):
            yield f"{title} Packet Length {statistic}", rows.transport(f"{side}_pkt_len_{statistic.lower()}")
    yield "Flow Bytes/s", np.where(rows["duration"], rows.transport("bytes_per_s"), -1)
    yield "Flow Packets/s", np.where(rows["duration"], rows["pkts_per_s"], -1)
    yield from _times(rows, "Flow IAT", "flow_iat")
    for title, side in _SIDES.items():
        yield f"{title} IAT Total", rows.microseconds(f"{side}_iat_total")
        yield from _times(rows, f"{title} IAT", f"{side}_iat")


def _flags_and_lengths(rows: _Rows) -> _Cells:
    for flag in ("PSH", "URG", "RST"):
        for title, side in _SIDES.items():
            yield f"{title} {flag} Flags", rows[f"{side}_{flag.lower()}_flag_count"]
    yield from (
        (f"{title} Header Length", rows.transport(f"{side}_header_bytes")) for title, side in _SIDES.items()
    )
    yield from ((f"{title} Packets/s", rows[f"{side}_pkts_per_s"]) for title, side in _SIDES.items())
    for statistic in ("Min", "Max", "Mean", "Std"):
        yield f"Packet Length {statistic}", rows.transport(f"pkt_len_{statistic.lower()}")
    yield "Packet Length Variance", rows.transport("pkt_len_std") ** 2
    for flag in ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "CWR", "ECE"):
        yield f"{flag} Flag Count", rows[f"{flag.lower().replace('cwr', 'cwe')}_flag_count"]
    yield "Down/Up Ratio", _ratio(rows["bwd_pkt_count"], rows["fwd_pkt_count"])
    yield "Average Packet Size", rows.transport("pkt_len_mean")
    yield from (
        (f"{title} Segment Size Avg", rows.transport(f"{side}_pkt_len_mean"))
        for title, side in _SIDES.items()
    )


def _bulks_and_subflows(rows: _Rows, as_published: bool) -> _Cells:
    """In 2022 these were whole numbers, and every packet counted as a subflow."""

    def per(amount: Array, divisor: Array) -> Array:
        return _whole(_ratio(amount, divisor)) if as_published else _ratio(amount, divisor)

    for title, side in _SIDES.items():
        payload, bulks = rows.transport(f"{side}_bulk_bytes"), rows[f"{side}_bulk_count"]
        yield f"{title} Bytes/Bulk Avg", per(payload, bulks)
        yield f"{title} Packet/Bulk Avg", per(rows.transport(f"{side}_bulk_pkts"), bulks)
        yield f"{title} Bulk Rate Avg", per(payload, rows[f"{side}_bulk_duration"])
    subflows = rows["pkt_count"] if as_published else rows["subflow_count"] - 1
    for title, side in _SIDES.items():
        yield f"Subflow {title} Packets", per(rows[f"{side}_pkt_count"], subflows)
        yield f"Subflow {title} Bytes", per(rows.transport(f"{side}_byte_count"), subflows)


def _tail(rows: _Rows) -> _Cells:
    yield "FWD Init Win Bytes", rows["fwd_init_win_bytes"]
    yield "Bwd Init Win Bytes", rows["bwd_init_win_bytes"]
    yield from (
        (f"{title} Act Data Pkts", rows.transport(f"{side}_data_pkt_count")) for title, side in _SIDES.items()
    )
    yield from (
        (f"{title} Seg Size Min", rows.transport(f"{side}_header_min")) for title, side in _SIDES.items()
    )
    yield from _activity_and_icmp(rows)
    yield from (
        (f"{title} TCP Retrans. Count", rows[f"{side}_retrans_count"]) for title, side in _SIDES.items()
    )
    yield "Total TCP Retrans. Count", rows["fwd_retrans_count"] + rows["bwd_retrans_count"]


def _published_tail(rows: _Rows) -> _Cells:
    """In 2022 each reply overwrote the backward window, and a flow's first packet was no data packet."""
    yield "FWD Init Win Bytes", rows["fwd_init_win_bytes"]
    yield "Bwd Init Win Bytes", rows["bwd_last_win_bytes"]
    yield "Fwd Act Data Pkts", rows.transport("fwd_data_pkt_count") - (rows.transport("first_pkt_len") > 0)
    yield "Fwd Seg Size Min", rows.transport("fwd_header_min")
    yield from _activity_and_icmp(rows)


def _activity_and_icmp(rows: _Rows) -> _Cells:
    yield from _times(rows, "Active", "burst")
    yield from _times(rows, "Idle", "idle")
    for field in ("Code", "Type"):
        yield f"ICMP {field}", np.where(rows["protocol"] == ICMP, rows[f"icmp_{field.lower()}"], -1)


def _times(rows: _Rows, title: str, name: str) -> _Cells:
    for statistic in ("Mean", "Std", "Max", "Min"):
        yield f"{title} {statistic}", rows.microseconds(f"{name}_{statistic.lower()}")


def _labels(table: pa.Table) -> pa.ChunkedArray:
    is_attempt = pc.and_(table["attempted"], table["is_attack"]).fill_null(False)
    labels = pc.binary_join_element_wise(table["label"], pc.if_else(is_attempt, " - Attempted", ""), "")
    return labels.fill_null("NeedManualLabel")


def _ratio(amount: Array, divisor: Array) -> Array:
    ratio: Array = np.divide(amount, divisor, out=np.zeros(len(amount)), where=divisor != 0)
    return ratio


def _whole(values: Array) -> Array:
    return values.astype(np.int64)
