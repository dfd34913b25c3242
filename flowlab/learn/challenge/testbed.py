"""Flows in memory, and a way to train on some of them and count the alerts on others."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from flowlab.base.progress import log
from flowlab.context.stage import Stage
from flowlab.context.window import has_counts
from flowlab.kernels.compiled import Array
from flowlab.learn.challenge.results import Rates
from flowlab.learn.data.examples import Data, Examples
from flowlab.learn.data.intake import table_of
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.parts import Parts
from flowlab.learn.data.splits import FlowIndex, Split
from flowlab.learn.models.model import stage_columns
from flowlab.learn.scoring.assessment import share, stage_shares
from flowlab.sources.counted import with_counts

MOST_FLOWS = 200_000  # a challenge trains some thirty times

Alerts = Callable[[Matrix], Array]  # which of these flows alert
Fit = Callable[[Examples[Matrix], Examples[Matrix]], Alerts]  # from training and validation flows


class Fitted(NamedTuple):
    alerts: Alerts
    stage: Stage | None = None


class TrialFlows:
    """A source's labelled flows, or a weighted sample that holds every flow of the rare classes."""

    def __init__(self, parts: Parts, among: Array | None = None) -> None:
        self.parts, self.flows = parts, parts.overview(MOST_FLOWS, among)
        self.examples, self.index = self.flows.examples(), self.flows.index()
        self.usual = self.split("grouped")
        source, self._counted = with_counts(parts.intake.source), None  # counted before any sampling
        if parts.recipe.stage and has_counts(source.column_names):
            self._counted = table_of(source, self.flows.rows, stage_columns(source))

    def split(self, method: str, index: FlowIndex | None = None) -> Split:
        parts = self.parts
        return parts.intake.split(
            self.index if index is None else index, method, parts.recipe.shares, parts.seed
        )

    def holding_out(self, held: Array) -> Split:
        """The flows of other connections are split as usual, and those that would be tested train."""
        connections = self.index.connections
        rest = np.flatnonzero(~np.isin(connections, connections[held]))
        if not len(rest):
            return Split(rest, rest, np.flatnonzero(held))
        inner = self.split("grouped", self.index.only(rest))
        train = np.sort(np.concatenate([inner.train, inner.test]))
        return Split(rest[train], rest[inner.validation], np.flatnonzero(held))

    def taken(self, rows: Array, features: list[str] | None = None) -> Examples[Matrix]:
        flows = self.examples.only(rows)
        return flows if features is None else flows.having(flows.data.select(features))

    def fitted(self, fit: Fit, split: Split, features: list[str] | None = None) -> Fitted:
        alerts = fit(self.taken(split.train, features), self.taken(split.validation, features))
        if self._counted is None:
            return Fitted(alerts)
        rows = np.concatenate([split.train, split.validation])
        return Fitted(alerts, Stage.learnt([(self._counted.take(rows), self.examples.truth[rows])]))

    def tested(self, fitted: Fitted, rows: Array) -> Examples[Array]:
        """With a column for the model's alerts, and one for the stage's unless it is off."""
        flows = self.taken(rows)
        alerts = [np.asarray(fitted.alerts(flows.data), np.bool_)]
        if fitted.stage and self._counted is not None:
            alerts.append(fitted.stage.signs(self._counted.take(rows)) > 0)
        return flows.having(np.column_stack(alerts))


class Steps:
    """Says which fit of a challenge begins, and how long the rest should take."""

    def __init__(self, total: int) -> None:
        self._total, self._done, self._start = total, 0, time.monotonic()

    def begin(self, doing: str) -> None:
        notice = f"Step {self._done + 1} of {self._total}: {doing}."
        if self._done:
            seconds = (time.monotonic() - self._start) / self._done * (self._total - self._done)
            left = f"{math.ceil(seconds)} s" if seconds < 90 else f"{seconds / 60:,.0f} minutes"
            notice += f" About {left} left."
        log.info(notice)
        self._done += 1


def families(flows: Examples[Data]) -> Array:
    return np.asarray(flows.classes.tier("family").of_class[flows.truth])


def rates(alerts: Examples[Array]) -> Rates:
    family = families(alerts)
    flows, alerting = (
        np.bincount(family, each, 1) for each in (alerts.weights, alerts.weights * alerts.data.any(axis=1))
    )
    benign, attacks, false_alarms, caught = flows[0], flows[1:].sum(), alerting[0], alerting[1:].sum()
    mistakes, present = false_alarms + attacks - caught, 1 + np.flatnonzero(flows[1:])
    by_model, *by_stage = alerts.data.T
    right = np.array([caught, benign - false_alarms])
    return {
        "attacks": int(attacks),
        "benign": int(benign),
        "detection_rate": share(caught, attacks),
        "family_mean": share((alerting[present] / flows[present]).sum(), len(present)),
        "false_alarm_rate": share(false_alarms, benign),
        "macro_f1": float(np.mean(2 * right / (2 * right + mistakes))) if attacks and benign else None,
        "stage": stage_shares(by_model, by_stage[0], alerts) if by_stage else None,
    }
