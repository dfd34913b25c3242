"""Scores live flows with the model that is in a folder now, and notices when the traffic drifts from it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.folder import MODEL, load_model
from flowlab.learn.models.model import Model, check_explainable, predictions
from flowlab.learn.scoring.drift import LARGE, Drift
from flowlab.live.alerts import Predicted, Raised, raise_alerts
from flowlab.live.eve import Event, event
from flowlab.live.incidents import Incidents
from flowlab.meter.features.choice import choose
from flowlab.meter.options import FlowOptions
from flowlab.schema.settings import SECOND, FlowSettings

DRIFT_PERIOD = 600 * SECOND  # of the capture's time
DRIFT_FLOWS = 1000  # fewer would seem to drift by chance
_DRIFT_SAMPLE = 512  # of each table
_FEATURES_NAMED = 10


class Detection:
    """It never changes a threshold itself, since an attack could teach it to."""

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
        flows = self._as_learnt(flows)
        scored = Predicted(flows, predictions(self._model, flows))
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
