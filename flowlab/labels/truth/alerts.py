"""A detector's alerts as rows of truth: Suricata's EVE log, or Zeek's notices."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.times import EARLIEST, LATEST
from flowlab.kernels.compiled import Array
from flowlab.labels.language.values import MAX_TEXT, parse_name
from flowlab.labels.truth.exact import TupleTable
from flowlab.labels.truth.ground_truth import read_tuples
from flowlab.labels.truth.rows import MAX_KINDS, RowCollector
from flowlab.schema.classes import ANY_ATTACK
from flowlab.schema.protocols import WITH_PORTS, protocol_number
from flowlab.tables.cells import MISSING
from flowlab.tables.sheets import Sheet, sheet_batches, sheet_header

_ICMP, _ICMPV6 = 1, 58

# Our name for each column, and the detector's.
_SURICATA = {
    "src_ip": "src_ip",
    "src_port": "src_port",
    "dst_ip": "dest_ip",
    "dst_port": "dest_port",
    "protocol": "proto",
    "time": "timestamp",
    "label": "alert_signature",
    "family": "alert_category",
    "severity": "alert_severity",
    "event": "event_type",
    **{name: name for name in ("flow_id", "flow_start", "flow_end", "flow_alerted")},
}
_ZEEK = {
    "src_ip": "id_orig_h",
    "src_port": "id_orig_p",
    "dst_ip": "id_resp_h",
    "dst_port": "id_resp_p",
    "protocol": "proto",
    "time": "ts",
    "label": "note",
    "host": "src",
}


class Alerts(NamedTuple):
    table: TupleTable
    hosts: list[str]  # those that an alert blames without naming a connection


def is_alert_log(header: Collection[str]) -> bool:
    is_eve = {"event_type", "timestamp"} <= {*header} and not {"label", "end_time"} & {*header}
    return is_eve or ({"ts", "note"} <= {*header} and bool({"msg", "id_orig_h", "actions"} & {*header}))


def read_alerts(path: Path, zone: tzinfo | None) -> Alerts:
    """An alert lasts as long as the detector's flow, as far as the log tells."""
    detector, titles = ("Suricata", _SURICATA) if "event_type" in sheet_header(path) else ("Zeek", _ZEEK)
    rows, names = RowCollector(path), _ClassNames()
    hosts: dict[str, None] = {}
    flow_ids, ended_ids, flow_ends, total = [], [], [], 0
    for sheet in _sheets(path, titles):
        ended = _only(sheet, _is(sheet, "event", "flow") & _is(sheet, "flow_alerted", "true"))
        if len(ended.rows):
            ended_ids.append(_flow_ids(ended))
            flow_ends.append(ended.times("flow_end", zone)[:, 1])
        sheet = _only(sheet, _is(sheet, "event", "alert")) if detector == "Suricata" else sheet
        total += len(sheet.rows)
        lacks_tuple = _lacks_tuple(sheet)
        blamed = _only(sheet, lacks_tuple & ~_is(sheet, "host", *MISSING))
        hosts |= dict.fromkeys(blamed.columns["host"].to_pylist())
        if len((sheet := _only(sheet, ~lacks_tuple)).rows):
            _add(rows, sheet, names, zone)
            flow_ids.append(_flow_ids(sheet))
    if not len(rows):
        raise FlowlabError(
            f"{path} has no alert that names a connection, so it would call every flow benign."
        )
    if total > len(rows):
        log.warning(f"{total - len(rows):,} alerts in {path.name} name no connection, and label none.")
    table = replace(rows.table(), by_overlap=True, opinion=detector)
    if ended_ids:
        _extend(table.ends, *map(np.concatenate, (flow_ids, ended_ids, flow_ends)))
    return Alerts(table, list(hosts))


def _sheets(path: Path, titles: dict[str, str]) -> Iterator[Sheet]:
    """With every column under our name, and empty where the log lacks it."""
    for sheet in sheet_batches(path, set(titles.values())):
        empty = pa.chunked_array([pa.repeat("", len(sheet.rows))])
        columns = {name: sheet.columns.get(titles.get(name, ""), empty) for name in _SURICATA | _ZEEK}
        yield sheet._replace(columns=columns)


def _is(sheet: Sheet, column: str, *texts: str) -> Array:
    holds, codes = sheet.parsed(column, lambda text: text in texts or text.lower() in texts)
    return np.asarray(np.array(holds, np.bool_)[codes])


def _lacks_tuple(sheet: Sheet) -> Array:
    """As an alert on a fragment, on a host or on an unknown protocol does."""
    numbers, codes = sheet.parsed("protocol", _protocol)
    protocols = np.array(numbers, np.int64)[codes]
    no_host, no_port = (
        _is(sheet, f"src_{part}", *MISSING) | _is(sheet, f"dst_{part}", *MISSING) for part in ("ip", "port")
    )
    return np.asarray(no_host | (protocols < 0) | (no_port & np.isin(protocols, WITH_PORTS)))


def _protocol(text: str) -> int:
    try:
        return protocol_number(text)
    except ValueError:
        return -1


def _only(sheet: Sheet, keep: Array) -> Sheet:
    columns = {name: column.filter(keep) for name, column in sheet.columns.items()}
    return sheet._replace(columns=columns, rows=sheet.rows[keep])


class _ClassNames:
    """A signature is a class, and its category the family. Past the limit, new ones go by their category."""

    def __init__(self) -> None:
        self._families: dict[str, str] = {}

    def of(self, signature: str, category: str) -> tuple[str, str]:
        category = category or signature.partition("::")[0] or ANY_ATTACK
        is_kept = signature and (signature in self._families or len(self._families) < MAX_KINDS * 3 // 4)
        label = signature if is_kept else category
        return label, self._families.setdefault(label, category)


def _add(rows: RowCollector, sheet: Sheet, names: _ClassNames, zone: tzinfo | None) -> None:
    with sheet.naming_rows():
        tuples = read_tuples(sheet, protocol_number)
    is_ipv6 = tuples.src[:, 1] >> np.uint64(32) != 0xFFFF
    tuples.protocol[(tuples.protocol == _ICMP) & is_ipv6] = _ICMPV6  # Zeek has one name for both
    (signatures, signature_codes), (categories, category_codes) = (
        sheet.parsed(name, lambda text: parse_name(text[:MAX_TEXT])) for name in ("label", "family")
    )
    pairs, codes = np.unique(np.column_stack([signature_codes, category_codes]), axis=0, return_inverse=True)
    labels, families = zip(
        *(names.of(signatures[one], categories[other]) for one, other in pairs), strict=True
    )
    severities = sheet.parsed("severity", lambda text: int(text) if text.isdecimal() else 0)
    codes = codes.ravel()
    kinds = rows.kinds_of(sheet.rows, (labels, codes), (families, codes), ([None], codes * 0), severities)
    firsts, lasts = sheet.times("time", zone).T
    if (untimed := firsts == EARLIEST).any():
        raise FlowlabError(f"{sheet.file}, row {sheet.rows[untimed.argmax()]}: the alert has no time.")
    began = sheet.times("flow_start", zone)[:, 0]
    rows.add(
        tuples, (np.where(began == EARLIEST, firsts, np.minimum(began, firsts)), lasts), kinds, sheet.rows
    )


def _flow_ids(sheet: Sheet) -> Array:
    ids, codes = sheet.parsed("flow_id", lambda text: int(text) % 2**63 if text.isdecimal() else -1)
    return np.asarray(np.array(ids, np.int64)[codes])


def _extend(ends: Array, flow_ids: Array, ended_ids: Array, flow_ends: Array) -> None:
    order = np.argsort(ended_ids)
    records = order.take(np.searchsorted(ended_ids[order], flow_ids), mode="clip")
    has_record = (ended_ids[records] == flow_ids) & (flow_ids >= 0) & (flow_ends[records] < LATEST)
    np.maximum(ends, flow_ends[records], out=ends, where=has_record)
