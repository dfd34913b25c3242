"""A model's predictions become the events of alerts and incidents, for `watch` and `predict` alike."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base.arrow import from_numpy
from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.learn.models.model import Model, top_features
from flowlab.live.eve import ALERT_COLUMNS, Event, alert_events, integers
from flowlab.live.event_log import json_lines
from flowlab.live.incidents import Incidents
from flowlab.meter.features.sets import community_id
from flowlab.schema.settings import END_OF_TIME

SUFFIXES = (".json", ".jsonl", ".ndjson", ".eve")  # of the files that `predict` fills with events

_NEEDED = ("src_ip", "dst_ip", "start_time")
_EXPLAINED_AT_ONCE = 32


class Predicted(NamedTuple):
    flows: pa.Table  # with the model's features
    predictions: pa.Table


class Raised(NamedTuple):
    events: list[Event]
    incident_ids: pa.Array  # of each flow; null where it raised no alert


def raise_alerts(scored: Predicted, model: Model, incidents: Incidents, explain: int, now: int) -> Raised:
    is_alert = scored.predictions["alert"].to_numpy()
    ids = np.zeros(len(is_alert), np.int64)
    events: list[Event] = []
    if len(rows := np.flatnonzero(is_alert)):
        flows, predictions = scored
        own = {name: flows[name] for name in ALERT_COLUMNS if name in flows.column_names}
        alerts = pa.table(dict(zip(predictions.column_names, predictions.columns, strict=True)) | own)
        rows = rows[np.lexsort([integers(alerts[name])[rows] for name in ("flow_id", "end_time")])]
        ids[rows], is_shown = incidents.group(_for_grouping(alerts, rows))
        shown = rows[is_shown]
        alerts, more = alerts.take(shown), {"incident_id": pa.array(ids[shown])}
        if explain and len(shown):
            more |= _explained(model, flows.take(shown), explain)
        if {"src_port", "dst_port", "protocol"} <= own.keys() and "community_id" not in own:
            more["community_id"] = community_id.of_rows(alerts, has_our_ports="piece" in alerts.column_names)
        for name, column in more.items():
            alerts = alerts.append_column(name, column)
        events = [*incidents.openings(now), *alert_events(alerts)]
    return Raised(events, from_numpy(ids, valid=is_alert))


def _explained(model: Model, flows: pa.Table, count: int) -> dict[str, pa.ChunkedArray]:
    """SHAP values cost far more than the rest of an alert, so the cores share them."""
    parts = [flows.slice(start, _EXPLAINED_AT_ONCE) for start in range(0, len(flows), _EXPLAINED_AT_ONCE)]
    tasks = (partial(top_features, model, part, np.ones(len(part), np.bool_), count) for part in parts)
    table = pa.concat_tables(map(pa.table, in_order(tasks, min(len(parts), job_count(None)))))
    return dict(zip(table.column_names, table.columns, strict=True))


def write_alerts(batches: Iterable[Predicted], model: Model, path: Path, *, explain: int, shown: int) -> None:
    """For flows that are all known, so the time is that of the latest so far."""
    incidents, now, count = Incidents(shown), 0, 0
    with path.open("wb") as file:
        for flows, predictions in batches:
            if len(flows):
                flows = _with_ids_and_ends(flows, count)
                now, count = max(now, int(integers(flows["end_time"]).max())), count + len(flows)
                raised = raise_alerts(Predicted(flows, predictions), model, incidents, explain, now)
                file.write(json_lines(raised.events))
        file.write(json_lines([*incidents.changes(now, END_OF_TIME)]))


def _with_ids_and_ends(flows: pa.Table, rows_before: int) -> pa.Table:
    """Another tool's flows may lack both. They are then numbered from 1, and end as they start."""
    for name in _NEEDED:
        if name not in flows.column_names or flows[name].null_count:
            raise FlowlabError(
                f"Events need every flow's {name}, which these lack. Write Parquet or CSV instead."
            )
    columns = dict(zip(flows.column_names, flows.columns, strict=True))
    if "flow_id" not in columns or columns["flow_id"].type != pa.int64() or columns["flow_id"].null_count:
        columns["flow_id"] = np.arange(len(flows)) + rows_before + 1
    columns["end_time"] = columns.get("end_time", flows["start_time"]).fill_null(flows["start_time"])
    return pa.table(columns)


def _for_grouping(alerts: pa.Table, rows: np.ndarray) -> pa.Table:
    names = ("flow_id", "predicted_family", "predicted_label", "src_ip", "dst_ip", "start_time", "end_time")
    columns = alerts.select(names).take(rows).columns
    kinds = (pa.int64(), *[pa.string()] * 4, pa.int64(), pa.int64())
    return pa.table([column.cast(kind) for column, kind in zip(columns, kinds, strict=True)], names=names)
