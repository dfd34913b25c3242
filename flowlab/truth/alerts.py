"""A detector's alerts as the truth: Suricata's EVE log, or Zeek's notices."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowlab.base.progress import log
from flowlab.base.times import EARLIEST, LATEST, MINUTE, SECOND, format_time
from flowlab.base.wording import counted
from flowlab.kernels.compiled import Array
from flowlab.labels.language.values import MAX_TEXT, parse_name
from flowlab.labels.rows.index import Tuples, vlan_key
from flowlab.schema.classes import ANY_ATTACK
from flowlab.schema.protocols import NUMBERS, WITH_PORTS, protocol_or_none
from flowlab.tables.cells import MISSING
from flowlab.tables.formats import SURICATA, ZEEK
from flowlab.tables.options import ReadOptions
from flowlab.tables.sheets import Sheet, sheet_batches, sheet_header
from flowlab.truth.headers import TUPLE
from flowlab.truth.packs import Draft, Entries, of_table
from flowlab.truth.rows import MAX_KINDS, RowBatch, integers, read_tuples, table_of

_DAY = 24 * 60 * MINUTE
# The tunnels that flowlab opens: IP in IP, 6in4 and GRE, and over UDP, GTP-U, VXLAN and Geneve.
_TUNNEL_PROTOCOLS, _UDP, _TUNNEL_PORTS = (4, 41, 47), 17, (2152, 4789, 6081)
_MOST_SPANS = 30  # so that a condition stays within its limit

# Our name for each column, and the detector's.
_SURICATA = {
    **{name: SURICATA.columns[name] for name in TUPLE},
    "time": "timestamp",
    "label": "alert_signature",
    "family": "alert_category",
    "severity": "alert_severity",
    "event": "event_type",
    **{name: name for name in ("vlan", "flow_id", "flow_start", "flow_end", "flow_alerted")},
}
_ZEEK = {
    **{name: ZEEK.columns[name] for name in TUPLE},
    "protocol": "proto",
    "time": "ts",
    "label": "note",
    "host": "src",
}


def is_alert_log(header: Collection[str]) -> bool:
    is_eve = {"event_type", "timestamp"} <= {*header} and not {"label", "end_time"} & {*header}
    return is_eve or ({"ts", "note"} <= {*header} and bool({"msg", "id_orig_h", "actions"} & {*header}))


def of_alerts(path: Path, options: ReadOptions) -> Draft:
    """A detector says nothing of what it finds harmless, so near the time of its alerts that is benign."""
    alerts = _AlertLog(path, options)
    table = replace(table_of(path, alerts.batches()), by_overlap=True, opinion=alerts.detector)
    table = replace(table, has_vlans=bool(table.tuples.vlans.any()))
    alerts.extend_to_their_flows(table.ends)
    if nameless := alerts.count - len(table):
        log.warning(f"{counted(nameless, 'alert')} in {path.name} without a connection can label none.")
    title = f"The opinion of {table.opinion}, from {counted(len(table), 'alert')}"
    reason = f"{table.opinion} raised an alert on it. That is an opinion, and may be wrong."
    draft = of_table("alerts", table, title, reason)
    first, last = int(table.starts.min()) - _DAY, int(table.ends.max()) + _DAY
    draft.head["covers"] = {"start": format_time(first), "end": format_time(last)}
    if alerts.hosts:
        reason = "An alert blames this host, and does not say for which connections."
        draft.rules.append(
            {"id": "blamed-host", "label": "unknown", "src": [*alerts.hosts], "reason": reason}
        )
    if len(times := np.unique(np.concatenate(alerts.times_of_tunnels))):
        draft.rules.append(_within_tunnels(times))
    return draft


class _AlertLog:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._options = path, options
        self.detector = "Suricata" if "event_type" in sheet_header(path) else "Zeek"
        self.count = 0
        self.hosts: dict[str, None] = {}  # those that an alert blames without naming a connection
        self.times_of_tunnels: list[Array] = []
        self._families: dict[str, str] = {}
        self._flow_ids: list[Array] = []  # of each row
        self._ended: list[tuple[Array, Array]] = []  # the ids and ends in Suricata's flow records

    def batches(self) -> Iterator[RowBatch]:
        for sheet in _sheets(self._path, _SURICATA if self.detector == "Suricata" else _ZEEK):
            ended = _only(sheet, _is(sheet, "event", "flow") & _is(sheet, "flow_alerted", "true"))
            if len(ended.rows):
                self._ended.append((_flow_ids(ended), ended.times("flow_end", self._options)[:, 1]))
            alerts = _only(sheet, _is(sheet, "event", "alert")) if self.detector == "Suricata" else sheet
            self.count += len(alerts.rows)
            lacks_tuple = _lacks_tuple(alerts)
            blamed = _only(alerts, lacks_tuple & ~_is(alerts, "host", *MISSING))
            self.hosts |= dict.fromkeys(blamed.columns["host"].to_pylist())
            if not lacks_tuple.all():
                yield self._batch(_only(alerts, ~lacks_tuple))

    def extend_to_their_flows(self, ends: Array) -> None:
        """An alert lasts as long as the detector's flow, as far as the log tells."""
        if not self._ended:
            return
        flow_ids = np.concatenate(self._flow_ids)
        ended_ids, flow_ends = map(np.concatenate, zip(*self._ended, strict=True))
        order = np.argsort(ended_ids)
        records = order.take(np.searchsorted(ended_ids[order], flow_ids), mode="clip")
        has_record = (ended_ids[records] == flow_ids) & (flow_ids >= 0) & (flow_ends[records] < LATEST)
        np.maximum(ends, flow_ends[records], out=ends, where=has_record)

    def _batch(self, sheet: Sheet) -> RowBatch:
        tuples = read_tuples(sheet)._replace(vlans=_vlans(sheet))
        is_ipv6 = tuples.src[:, 1] >> np.uint64(32) != 0xFFFF
        tuples.protocol[(tuples.protocol == NUMBERS["icmp"]) & is_ipv6] = NUMBERS["icmp6"]  # one name in Zeek
        (signatures, signature_codes), (categories, category_codes) = (
            sheet.parsed(name, lambda text: parse_name(text[:MAX_TEXT])) for name in ("label", "family")
        )
        pairs, codes = np.unique(
            np.column_stack([signature_codes, category_codes]), axis=0, return_inverse=True
        )
        labels, families = zip(*(self._class_of(signatures[a], categories[b]) for a, b in pairs), strict=True)
        severities = sheet.parsed("severity", lambda text: int(text) if text.isdecimal() else 0)
        codes = codes.ravel()
        said = (labels, codes), (families, codes), ([None], np.zeros_like(codes)), severities

        firsts, lasts = sheet.times("time", self._options).T
        sheet.refuse(firsts == EARLIEST, "the alert has no time.")
        began = sheet.times("flow_start", self._options)[:, 0]
        self._flow_ids.append(_flow_ids(sheet))
        self.times_of_tunnels.append(firsts[_is_tunnel(tuples)])
        starts = np.where(began == EARLIEST, firsts, np.minimum(began, firsts))
        return RowBatch(tuples, starts, lasts, sheet.rows, said)

    def _class_of(self, signature: str, category: str) -> tuple[str, str]:
        """A signature is a class, and its category the family. Past the limit, new ones go by category."""
        category = category or signature.partition("::")[0] or ANY_ATTACK
        is_kept = signature and (signature in self._families or len(self._families) < MAX_KINDS * 3 // 4)
        label = signature if is_kept else category
        return label, self._families.setdefault(label, category)


def _is_tunnel(tuples: Tuples) -> Array:
    has_port = np.isin(tuples.src_port, _TUNNEL_PORTS) | np.isin(tuples.dst_port, _TUNNEL_PORTS)
    return np.asarray(np.isin(tuples.protocol, _TUNNEL_PROTOCOLS) | (has_port & (tuples.protocol == _UDP)))


def _within_tunnels(times: Array) -> Entries:
    """Flows are those inside a tunnel, so an alert on the tunnel may mean any flow that was running."""
    gaps = np.diff(times)
    widest = np.sort(np.argsort(gaps, kind="stable")[::-1][: _MOST_SPANS - 1])
    spans = np.split(times, widest[gaps[widest] > 2 * SECOND] + 1)
    where = " or ".join(
        f"(start_time <= '{format_time(span[-1] + SECOND)}' "
        f"and end_time >= '{format_time(span[0] - SECOND)}')"
        for span in spans
    )
    reason = "An alert names a tunnel, and this flow may have been in it."
    return {"id": "in-tunnel", "label": "unknown", "where": where, "reason": reason}


def _vlans(sheet: Sheet) -> Array:
    """From lists such as [10,20]."""
    ids, codes = sheet.parsed("vlan", lambda text: [*map(int, re.findall(r"\d{1,4}", text)), 0, 0][:2])
    return vlan_key(*np.array(ids)[codes].T)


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
    numbers, codes = sheet.parsed("protocol", protocol_or_none)
    protocols = np.array([-1 if number is None else number for number in numbers], np.int64)[codes]
    no_host, no_port = (
        _is(sheet, f"src_{part}", *MISSING) | _is(sheet, f"dst_{part}", *MISSING) for part in ("ip", "port")
    )
    return np.asarray(no_host | (protocols < 0) | (no_port & np.isin(protocols, WITH_PORTS)))


def _only(sheet: Sheet, keep: Array) -> Sheet:
    columns = {name: column.filter(keep) for name, column in sheet.columns.items()}
    return sheet._replace(columns=columns, rows=sheet.rows[keep])


def _flow_ids(sheet: Sheet) -> Array:
    return integers(sheet, "flow_id", lambda text: int(text) % 2**63 if text.isdecimal() else -1)
