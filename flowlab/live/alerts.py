"""A model's predictions become the events of alerts and incidents, for `watch` and `predict` alike."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.arrow import from_numpy
from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.base.progress import log
from flowlab.base.times import SECOND
from flowlab.context.contacts import is_turned
from flowlab.context.stage import is_backscatter
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.folder import MODEL, load_model
from flowlab.learn.models.model import Model, check_explainable, predictions, top_features
from flowlab.learn.scoring.drift import LARGE, Drift
from flowlab.live.eve import ALERT_COLUMNS, Event, alert_events, event, integers, json_lines
from flowlab.live.incidents import Incidents
from flowlab.meter.features.choice import choose
from flowlab.meter.features.sets import community_id
from flowlab.meter.options import FlowOptions
from flowlab.schema.settings import END_OF_TIME, FlowSettings

SUFFIXES = (".json", ".jsonl", ".ndjson", ".eve")  # of the files that `predict` fills with events

_NEEDED = ("src_ip", "dst_ip", "start_time")
_EXPLAINED_AT_ONCE = 32

DRIFT_PERIOD = 600 * SECOND  # of the capture's time
DRIFT_FLOWS = 1000  # fewer would seem to drift by chance
_DRIFT_SAMPLE = 512  # of each table
_FEATURES_NAMED = 10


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
        flows, said = scored
        own = {name: flows[name] for name in ALERT_COLUMNS if name in flows.column_names}
        alerts = pa.table(dict(zip(said.column_names, said.columns, strict=True)) | own)
        rows = rows[np.lexsort([integers(alerts[name])[rows] for name in ("flow_id", "end_time")])]
        ids[rows], is_shown = incidents.group(_for_grouping(alerts.take(rows)))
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
        for flows, said in batches:
            if len(flows):
                flows = _with_ids_and_ends(flows, count)
                now, count = max(now, int(integers(flows["end_time"]).max())), count + len(flows)
                raised = raise_alerts(Predicted(flows, said), model, incidents, explain, now)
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


def _for_grouping(alerts: pa.Table) -> pa.Table:
    evidence = alerts["evidence"] if "evidence" in alerts.column_names else pa.nulls(len(alerts))
    is_reversed = is_turned(alerts) ^ is_backscatter(evidence)
    hosts = [alerts[name].cast(pa.string()) for name in ("src_ip", "dst_ip")]
    columns = {
        "flow_id": alerts["flow_id"],
        "family": alerts["predicted_family"].cast(pa.string()),
        "label": alerts["predicted_label"].cast(pa.string()),
        "evidence": evidence.cast(pa.string()),
        "attacker": pc.if_else(is_reversed, *reversed(hosts)),
        "victim": pc.if_else(is_reversed, *hosts),
    }
    return pa.table(columns | {name: integers(alerts[name]) for name in ("start_time", "end_time")})


class WatchedModel:
    """Scores live flows with the model that is in a folder now, and notices when the traffic drifts from it.

    It never changes a threshold itself, since an attack could teach it to.
    """

    _drift: Drift
    _drift_since: int

    def __init__(self, folder: Path, explain: int) -> None:
        self._folder, self._explain = folder, explain
        self._version = _version_of(folder, MODEL)
        self._refused: object = None  # the version of all the files, as they may still be arriving
        self._use(load_model(folder))
        self.settings = _settings_of(self._model)  # of the meter, which a later model cannot change
        self.alerts = 0

    def raise_alerts(self, flows: pa.Table, incidents: Incidents, now: int) -> Raised:
        """The flows need their counts."""
        counted, flows = flows, self._as_learnt(flows)
        scored = Predicted(flows, predictions(self._model, flows, counted))
        raised = raise_alerts(scored, self._model, incidents, self._explain if self._can_explain else 0, now)
        self.alerts += len(flows) - raised.incident_ids.null_count
        self._sample(flows, now)
        return raised

    def changed_model(self, measured: FlowSettings, now: int) -> list[Event]:
        """Takes up a model that was tuned or trained anew, unless it needs other flows than `measured`."""
        version = _version_of(self._folder, MODEL)
        if version in (set(), self._version) or (files := _version_of(self._folder, "**/*")) == self._refused:
            return []
        try:
            model = load_model(self._folder)
            needed = _settings_of(model)
            lacks_features = {*needed.features} - {*measured.features}
            if lacks_features or replace(needed, features=measured.features) != measured:
                raise FlowlabError("It needs other timeouts or features. Start the watcher again to use it.")
            self._use(model)
        except (FlowlabError, OSError) as error:
            self._refused = files
            log.warning(f"The changed model in {self._folder} is not used. {error}")
            reason = str(error).encode(errors="replace").decode()
            return [event("model", now, {"state": "refused", "reason": reason})]
        self._version = version
        return [event("model", now, {"state": "loaded"})]

    def drift(self, now: int, *, is_last: bool = False) -> list[Event]:
        """An event for each period whose flows differ from the benign ones that the model learnt from."""
        if self._drift.flows < DRIFT_FLOWS or not (is_last or now - self._drift_since >= DRIFT_PERIOD):
            return []
        moved = {name: round(index, 3) for name, index in self._drift.indices().items() if index >= LARGE}
        details = {
            "flows_sampled": self._drift.flows,
            "features_moved": len(moved),
            "psi": dict(list(moved.items())[:_FEATURES_NAMED]),
        }
        self._drift = Drift(self._model.profiles["benign"])
        return [event("drift", now, details)] if moved else []

    def _use(self, model: Model) -> None:
        as_learnt = model.meaning.converter(model.detector.encoder, "What flowlab measures")
        self._model, self._as_learnt, self._can_explain = model, as_learnt, _is_explainable(model)
        self._drift = Drift(model.profiles["benign"])
        self._drift_since = 0

    def _sample(self, flows: pa.Table, now: int) -> None:
        self._drift_since = self._drift_since if self._drift.flows else now
        drawn = flows.take(np.arange(0, len(flows), -(-len(flows) // _DRIFT_SAMPLE)))
        self._drift.add(Matrix.of(drawn, self._model.detector.encoder.features), np.arange(len(drawn)))


def _settings_of(model: Model) -> FlowSettings:
    options = FlowOptions(**model.meaning.build_options())
    return options.settings(FlowSettings(features=choose(options.features, ())[0]))


def _is_explainable(model: Model) -> bool:
    try:
        check_explainable(model)
    except FlowlabError:
        log.info("Alerts name no top features, as this model is not a booster.")
        return False
    return True


def _version_of(folder: Path, pattern: str) -> set[tuple[int, int, int]]:
    """Empty while `train --force` is between the old folder and the new."""
    try:
        return {
            (each.st_ino, each.st_size, each.st_mtime_ns) for each in map(Path.stat, folder.glob(pattern))
        }
    except OSError:
        return set()
