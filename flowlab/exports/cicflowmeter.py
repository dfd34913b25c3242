"""Our flows in the columns, units and definitions of the corrected CICFlowMeter (Engelen et al.).

The tool has changed since Liu et al. published its rows in 2022, so there are two sets of definitions.
"""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base import arrow
from flowlab.exports.connection_starts import ConnectionStarts, RememberedStarts, stored_starts
from flowlab.exports.layout import Cells, Convert, Layout, class_names, numbers, table_of
from flowlab.kernels.compiled import Array
from flowlab.labels.language.pack import ATTEMPT_CATEGORIES
from flowlab.meter.decode.layers import ICMP, TCP, UDP
from flowlab.meter.options import FlowOptions
from flowlab.schema.columns import FEATURE_NAMES, IDENTIFIERS, LABEL_COLUMNS
from flowlab.schema.protocols import WITH_PORTS
from flowlab.sources.opened import Dataset
from flowlab.tables.files import MemoryTable
from flowlab.tables.flow_table import FlowTable
from flowlab.tables.options import NO_OPTIONS
from flowlab.truth.packs import stored_pack

_IGMP = 2
_MICROSECONDS = 1e6
# A dataset of format 1 lacks these, so its first packets are taken as forward and without RST.
_NEWER_COLUMNS = ("first_pkt_direction", "first_pkt_rst")
_SIDES = {"Fwd": "fwd", "Bwd": "bwd"}

# It has no idle timeout, but a silence this long outlasts the active one.
TIMEOUTS = FlowOptions(idle_timeout=120, active_timeout=120)
# It counts every copy of a packet, so its published files and their models do.
_AS_THAT_TOOL = replace(TIMEOUTS, keep_duplicates=True)


class _Rows:
    """One part's columns, as CICFlowMeter would have seen the packets."""

    def __init__(self, table: pa.Table, as_published: bool) -> None:
        self.table, self.as_published = table, as_published

    def __getitem__(self, name: str) -> Array:
        if name in _NEWER_COLUMNS and name not in self.table.column_names:
            return np.zeros(len(self.table), np.int64)
        return numbers(self.table, name)

    @cached_property
    def has_ports(self) -> Array:
        return np.isin(self["protocol"], (TCP, UDP) if self.as_published else WITH_PORTS)

    def transport(self, name: str) -> Array:
        """It reads no ports, headers or payload of other protocols."""
        return np.where(self.has_ports, self[name], 0)

    def began(self, side: str) -> Array:
        """Whether the flow's first packet went this way."""
        return np.asarray(self["first_pkt_direction"] == (side == "bwd"))

    def least_header(self, side: str) -> Array:
        """Only a flow's first packet lifts this minimum from 0."""
        return np.where(self.began(side), self.transport(f"{side}_header_min"), 0)

    def microseconds(self, name: str) -> Array:
        value: Array = self[name] * _MICROSECONDS
        return value if name.endswith(("_mean", "_std")) else _whole(value.round())


def corrected(dataset: Dataset, _zone: str | None = None) -> Convert:
    starts = stored_starts(dataset)
    return lambda table, _rows_before: table_of(_cells(_Rows(table, as_published=False), starts))


def _files_of_2022(dataset: Dataset, _zone: str | None) -> Convert:
    starts, pack = stored_starts(dataset), stored_pack(dataset.folder, dataset.manifest)
    codes = {name: number for number, name in enumerate(ATTEMPT_CATEGORIES) if name != "unspecified"}
    known = {
        rule.id: codes[rule.attempted] for rule in (pack.rules if pack else ()) if rule.attempted in codes
    }
    rules, categories = pa.array(known, pa.string()), pa.array(known.values(), pa.int64())

    def convert(table: pa.Table, rows_before: int) -> pa.Table:
        """-1 means no attempt, so an attempt of no known category is null, as in a corpus."""
        of_rule = categories.take(pc.index_in(table["rule"], rules))
        category = pc.if_else(table["attempted"].fill_null(False), of_rule, -1)
        ids, rows = np.arange(len(table)) + rows_before + 1, _Rows(table, as_published=True)
        return table_of([("id", ids), *_cells(rows, starts), ("Attempted Category", category)])

    return convert


LAYOUTS = (
    Layout("cicflowmeter", corrected, "cic", TIMEOUTS, FEATURE_NAMES),
    Layout("cicflowmeter-2022", _files_of_2022, "cic", _AS_THAT_TOOL, FEATURE_NAMES),
)


class MeterFeatures:
    """Converts flows as they are measured, for a model that was trained on CICFlowMeter's files.

    The flows need `FEATURES` and `OPTIONS`, and must come in the order in which they were measured.
    """

    FEATURES = ("cic",)
    OPTIONS: ClassVar = {name: value for name, value in asdict(_AS_THAT_TOOL).items() if value}

    def __init__(self, *, as_published: bool) -> None:
        self._as_published, self._starts = as_published, RememberedStarts()
        self._theirs: FlowTable | None = None

    def convert(self, table: pa.Table) -> pa.Table:
        """The features as `flowlab.read` gives them from that tool's files, and our identifiers."""
        rows = _Rows(table, self._as_published)
        written = MemoryTable(table_of([*_numbers(rows), *_features(rows, self._starts)]))
        self._theirs = self._theirs or FlowTable(written, NO_OPTIONS)
        read = self._theirs.converted(written.table)
        ours = [name for name in table.column_names if name in IDENTIFIERS or name in LABEL_COLUMNS]
        return pa.table(
            {name: table[name] for name in ours} | {name: read[name] for name in read.column_names}
        )


def _numbers(rows: _Rows) -> Cells:
    is_known = rows.has_ports | np.isin(rows["protocol"], (ICMP,) if rows.as_published else (ICMP, _IGMP))
    yield "Src Port", rows.transport("src_port")
    yield "Dst Port", rows.transport("dst_port")
    yield "Protocol", np.where(is_known, rows["protocol"], 0)


def _cells(rows: _Rows, starts: ConnectionStarts) -> Cells:
    ends = {"Src IP": rows.table["src_ip"], "Dst IP": rows.table["dst_ip"]}
    ends |= {title: arrow.from_numpy(values) for title, values in _numbers(rows)}
    words = (each.cast(pa.string()) for each in ends.values())
    yield "Flow ID", pc.binary_join_element_wise(*words, *arrow.from_strings(["-"]))
    for title in ("Src IP", "Src Port", "Dst IP", "Dst Port", "Protocol"):
        yield title, ends[title]
    yield "Timestamp", arrow.from_numpy(rows["start_time"] // 1000, pa.timestamp("us"))
    yield from _features(rows, starts)
    yield "Label", class_names(rows.table, "NeedManualLabel")


def _features(rows: _Rows, starts: ConnectionStarts) -> Cells:
    yield from _volume_and_timing(rows)
    yield from _flags_and_lengths(rows)
    yield from _bulks_and_subflows(rows)
    yield from _openings(rows)
    yield from _times(rows, "Active", "burst")
    yield from _times(rows, "Idle", "idle")
    for field in ("Code", "Type"):
        yield f"ICMP {field}", np.where(rows["protocol"] == ICMP, rows[f"icmp_{field.lower()}"], -1)
    elapsed = _whole(((rows["end_time"] - starts(rows.table)) / 1000).round())
    if rows.as_published:
        yield "Total TCP Flow Time", np.where(rows["protocol"] == TCP, elapsed, 0)
    else:
        yield from _both("{} TCP Retrans. Count", rows.__getitem__, "{}_retrans_count")
        yield "Total TCP Retrans. Count", rows["fwd_retrans_count"] + rows["bwd_retrans_count"]
        yield "Total Connection Flow Time", np.where(np.isin(rows["protocol"], (TCP, UDP)), elapsed, 0)


def _volume_and_timing(rows: _Rows) -> Cells:
    yield "Flow Duration", rows.microseconds("duration")
    yield "Total Fwd Packet", rows["fwd_pkt_count"]
    yield "Total Bwd packets", rows["bwd_pkt_count"]
    yield from _both("Total Length of {} Packet", rows.transport, "{}_byte_count")
    for title, side in _SIDES.items():
        for statistic in ("Max", "Min", "Mean", "Std"):
            yield f"{title} Packet Length {statistic}", rows.transport(f"{side}_pkt_len_{statistic.lower()}")
    # Without a duration, it now writes -1. In 2022 it divided by zero.
    no_byte_rate = np.where(rows.transport("byte_count"), np.inf, np.nan) if rows.as_published else -1
    no_packet_rate = np.inf if rows.as_published else -1
    yield "Flow Bytes/s", np.where(rows["duration"], rows.transport("bytes_per_s"), no_byte_rate)
    yield "Flow Packets/s", np.where(rows["duration"], rows["pkts_per_s"], no_packet_rate)
    yield from _times(rows, "Flow IAT", "flow_iat")
    for title, side in _SIDES.items():
        yield f"{title} IAT Total", rows.microseconds(f"{side}_iat_total")
        yield from _times(rows, f"{title} IAT", f"{side}_iat")


def _flags_and_lengths(rows: _Rows) -> Cells:
    """In 2022 a first packet's RST counted for neither direction, and header lengths had 16 bits."""
    for flag in ("PSH", "URG", "RST"):
        for title, side in _SIDES.items():
            count = rows[f"{side}_{flag.lower()}_flag_count"]
            if flag == "RST" and rows.as_published:
                count = count - np.where(rows.began(side), rows["first_pkt_rst"], 0)
            yield f"{title} {flag} Flags", count
    for title, total in _both("{} Header Length", rows.transport, "{}_header_bytes"):
        yield title, _whole(total.astype(np.int16)) if rows.as_published else total
    yield from _both("{} Packets/s", rows.__getitem__, "{}_pkts_per_s")
    for statistic in ("Min", "Max", "Mean", "Std"):
        yield f"Packet Length {statistic}", rows.transport(f"pkt_len_{statistic.lower()}")
    yield "Packet Length Variance", rows.transport("pkt_len_std") ** 2
    for flag in ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "CWR", "ECE"):
        yield f"{flag} Flag Count", rows[f"{flag.lower().replace('cwr', 'cwe')}_flag_count"]
    yield "Down/Up Ratio", _ratio(rows["bwd_pkt_count"], rows["fwd_pkt_count"])
    yield "Average Packet Size", rows.transport("pkt_len_mean")
    yield from _both("{} Segment Size Avg", rows.transport, "{}_pkt_len_mean")


def _bulks_and_subflows(rows: _Rows) -> Cells:
    """In 2022 these were whole numbers, and every packet counted as a subflow."""

    def per(amount: Array, divisor: Array) -> Array:
        return _whole(_ratio(amount, divisor)) if rows.as_published else _ratio(amount, divisor)

    for title, side in _SIDES.items():
        payload, bulks = rows.transport(f"{side}_bulk_bytes"), rows[f"{side}_bulk_count"]
        yield f"{title} Bytes/Bulk Avg", per(payload, bulks)
        yield f"{title} Packet/Bulk Avg", per(rows.transport(f"{side}_bulk_pkts"), bulks)
        yield f"{title} Bulk Rate Avg", per(payload, rows[f"{side}_bulk_duration"])
    subflows = rows["pkt_count"] if rows.as_published else rows["subflow_count"] - 1
    for title, side in _SIDES.items():
        yield f"Subflow {title} Packets", per(rows[f"{side}_pkt_count"], subflows)
        yield f"Subflow {title} Bytes", per(rows.transport(f"{side}_byte_count"), subflows)


def _openings(rows: _Rows) -> Cells:
    """In 2022 each reply overwrote the backward window, and a flow's first packet was no data packet."""
    yield "FWD Init Win Bytes", np.where(rows.began("fwd"), rows["fwd_init_win_bytes"], 0)
    yield "Bwd Init Win Bytes", rows["bwd_last_win_bytes" if rows.as_published else "bwd_init_win_bytes"]
    if rows.as_published:
        missed = (rows.transport("first_pkt_len") > 0) & rows.began("fwd")
        yield "Fwd Act Data Pkts", rows.transport("fwd_data_pkt_count") - missed
        yield "Fwd Seg Size Min", rows.least_header("fwd")
    else:
        yield from _both("{} Act Data Pkts", rows.transport, "{}_data_pkt_count")
        yield from _both("{} Seg Size Min", rows.least_header, "{}")


def _both(title: str, read: Callable[[str], Array], name: str) -> Cells:
    """A column for each direction, whose name takes the place of {}."""
    return ((title.format(theirs), read(name.format(ours))) for theirs, ours in _SIDES.items())


def _times(rows: _Rows, title: str, name: str) -> Cells:
    for statistic in ("Mean", "Std", "Max", "Min"):
        yield f"{title} {statistic}", rows.microseconds(f"{name}_{statistic.lower()}")


def _ratio(amount: Array, divisor: Array) -> Array:
    ratio: Array = np.divide(amount, divisor, out=np.zeros(len(amount)), where=divisor != 0)
    return ratio


def _whole(values: Array) -> Array:
    return values.astype(np.int64)
