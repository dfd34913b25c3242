"""The rule that turns scores into alerts, and how labelled flows choose it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.models.scores import Scored, Scores
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.search import Curve, cheapest, within_budget

GLOBAL = "global"  # one threshold on P(attack)
PER_CLASS = "per-class"  # a threshold on P(attack) for each class that a flow can be routed to
ANY_CLASS = "any-class"  # the threshold paper's Algorithm 1: alert if any P(class) reaches its threshold

FOLDS = 5


@dataclass(frozen=True)
class Policy:
    kind: str
    thresholds: tuple[float, ...]  # one, or one for each attack class

    @property
    def floor(self) -> float:
        """No flow with a lower P(attack) can alert."""
        return min(self.thresholds)

    def alerts(self, scores: Scores) -> Array:
        if self.kind == ANY_CLASS:
            reached = [scores.of_class(code) >= least for code, least in enumerate(self.thresholds, 1)]
            return np.asarray(np.any(reached, axis=0))
        if self.kind == PER_CLASS:
            return scores.attack >= np.take(self.thresholds, scores.route - 1)
        return scores.attack >= self.thresholds[0]


class Trial(NamedTuple):
    """How a kind of policy did on the flows that chose between the kinds."""

    cost: float
    missed_cost: float
    false_alarms: int


class Tuning(NamedTuple):
    policy: Policy
    trials: dict[str, Trial]
    best_global: float


def tune(flows: Scored, classes: Classes, costs: Costs) -> Tuning:
    """Per-class thresholds always fit these flows best, so they must also win under cross-validation.

    To win is to save more than one standard error.
    """
    alerts = {kind: _cross_validated(kind, flows, classes, costs) for kind in (GLOBAL, PER_CLASS)}
    trials = {kind: trial(each, flows.truth, classes, costs) for kind, each in alerts.items()}
    savings = np.subtract(*(costs.of_mistakes(each, flows.truth, classes) for each in alerts.values()))
    affordable = True
    if (budget := costs.allowed_false_alarms(flows.truth)) is not None:
        savings = savings[flows.truth > 0]
        affordable = trials[PER_CLASS].false_alarms <= max(budget, trials[GLOBAL].false_alarms)
    wins = affordable and savings.sum() > np.linalg.norm(savings)
    overall = best_policy(GLOBAL, flows, classes, costs)
    return Tuning(best_policy(PER_CLASS, flows, classes, costs) if wins else overall, trials, overall.floor)


def best_policy(kind: str, flows: Scored, classes: Classes, costs: Costs) -> Policy:
    """The best there is on these flows.

    Each flow has one route, so the total cost is a sum over routes and the joint optimum is exact.
    """
    [overall] = _search([gate_curve(flows, classes, costs)], [costs.elkan], flows, costs)
    if kind == GLOBAL:
        return Policy(GLOBAL, (overall,))
    routes = [flows.only(flows.scores.route == code) for code in range(1, flows.scores.width)]
    curves = [gate_curve(route, classes, costs) for route in routes]
    # Where the flows leave a choice, stay by the global threshold, and below it for a dearer class.
    anchors = overall * np.minimum(1, costs.fn_cost / costs.of_miss(classes)[1 : flows.scores.width])
    return Policy(PER_CLASS, tuple(_search(curves, anchors.tolist(), flows, costs)))


def gate_curve(flows: Scored, classes: Classes, costs: Costs) -> Curve:
    return Curve.of(flows.scores.attack, flows.truth == 0, costs.of_miss(classes)[flows.truth])


def trial(alerts: Array, truth: Array, classes: Classes, costs: Costs) -> Trial:
    mistakes = costs.of_mistakes(alerts, truth, classes)
    return Trial(float(mistakes.sum()), float(mistakes[truth > 0].sum()), int(alerts[truth == 0].sum()))


def _search(curves: list[Curve], anchors: list[float], flows: Scored, costs: Costs) -> list[float]:
    if (budget := costs.allowed_false_alarms(flows.truth)) is not None:
        return within_budget(curves, budget, anchors)
    return [cheapest(curve, costs.fp_cost, anchor) for curve, anchor in zip(curves, anchors, strict=True)]


def _cross_validated(kind: str, flows: Scored, classes: Classes, costs: Costs) -> Array:
    """Each flow's alert, under thresholds tuned without its fold."""
    folds = np.unique(flows.groups, return_inverse=True)[1] % FOLDS
    alerts = np.zeros(len(folds), np.bool_)
    for fold in range(FOLDS):
        held = folds == fold
        alerts[held] = best_policy(kind, flows.only(~held), classes, costs).alerts(flows.scores[held])
    return alerts
