"""The thresholds that turn scores into alerts, and how labelled flows choose them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.models.novelty import STRONG_SUSPICION
from flowlab.learn.models.scores import FOLDS, Scored, Scores
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.search import Curve, cheapest, lowest_within, within_budget

GLOBAL = "global"  # one threshold on P(attack)
PER_CLASS = "per-class"  # a threshold on P(attack) for each class that a flow can be routed to
ANY_CLASS = "any-class"  # the threshold paper's Algorithm 1: alert if any P(class) reaches its threshold

_SUSPICION_SHARES = (1, 0.75, 0.5, 0.25, 0)  # of a budget
_MARGIN = 1.25  # the next sample of benign flows is as likely as not to hold a more suspicious one
_GIVEN_UP = 0.001  # the share of known attacks, by cost, that looking for unseen ones may lose


@dataclass(frozen=True)
class Policy:
    kind: str
    thresholds: tuple[float, ...]  # one, or one for each attack class
    suspicion: float | None = None  # a flow this unlike benign traffic alerts too

    @property
    def floor(self) -> float:
        """No flow with a lower P(attack) reaches one of `thresholds`."""
        return min(self.thresholds)

    def alerts(self, scores: Scores) -> Array:
        if self.kind == ANY_CLASS:
            reached = [scores.of_class(code) >= least for code, least in enumerate(self.thresholds, 1)]
            alerts = np.asarray(np.any(reached, axis=0))
        elif self.kind == PER_CLASS:
            alerts = scores.attack >= np.take(self.thresholds, scores.route - 1)
        else:
            alerts = scores.attack >= self.thresholds[0]
        if self.suspicion is not None and scores.suspicion is not None:
            alerts |= scores.suspicion >= self.suspicion
        return alerts


class PolicyCost(NamedTuple):
    """How a kind of policy did on the flows that chose between the kinds."""

    cost: float
    missed_cost: float
    false_alarms: int


class Tuning(NamedTuple):
    policy: Policy
    trials: dict[str, PolicyCost]
    best_global: float


def tune(flows: Scored, classes: Classes, costs: Costs) -> Tuning:
    """The thresholds on P(attack), and the one on suspicion if the scores have that.

    No label says what an unseen attack costs. So without a budget, suspicion may alert on no benign flow.
    With one, it gets as much as it can have without losing known attacks, and whatever they leave.
    """
    budget = costs.allowed_false_alarms(flows)
    if flows.scores.suspicion is None:
        return _tune_known(flows, classes, costs)
    if budget is None:
        strict = max(_MARGIN * least_suspicion(flows, 0), STRONG_SUSPICION)
        return _with_suspicion(_tune_known(flows, classes, costs), strict)
    rest, left = _after_suspicion(flows, classes, costs, budget)
    tuning = _tune_known(rest, classes, costs.within(left, rest))
    spent = budget - left
    trials = {
        kind: PolicyCost(each.cost + spent * costs.fp_cost, each.missed_cost, each.false_alarms + spent)
        for kind, each in tuning.trials.items()
    }
    alerts = tuning.policy.alerts(flows.scores)
    unspent = budget - flows.count(alerts & (flows.truth == 0))
    return _with_suspicion(tuning._replace(trials=trials), least_suspicion(flows.only(~alerts), unspent))


def least_suspicion(flows: Scored, false_alarms: int) -> float:
    """The threshold that at most this many of the benign flows reach."""
    benign = flows.only(flows.truth == 0)
    assert benign.scores.suspicion is not None
    return lowest_within(benign.scores.suspicion, benign.counts, false_alarms)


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
    miss_cost = costs.of_miss(classes)[flows.truth] * flows.counts
    return Curve.of(flows.scores.attack, flows.counts * (flows.truth == 0), miss_cost)


def trial(alerts: Array, flows: Scored, classes: Classes, costs: Costs) -> PolicyCost:
    mistakes, attacks = costs.of_mistakes(alerts, flows.truth, classes) * flows.counts, flows.truth > 0
    return PolicyCost(float(mistakes.sum()), float(mistakes[attacks].sum()), flows.count(alerts & ~attacks))


def _with_suspicion(tuning: Tuning, threshold: float) -> Tuning:
    return tuning._replace(policy=replace(tuning.policy, suspicion=threshold))


def _after_suspicion(flows: Scored, classes: Classes, costs: Costs, budget: int) -> tuple[Scored, int]:
    """The flows that suspicion leaves quiet, and the false alarms that it leaves of the budget."""
    assert flows.scores.suspicion is not None
    choices = []
    for share in _SUSPICION_SHARES:
        alerts = flows.scores.suspicion >= least_suspicion(flows, int(share * budget))
        left = budget - flows.count(alerts & (flows.truth == 0))
        choices.append((_least_missed(flows.only(~alerts), classes, costs, left), alerts, left))
    at_stake = costs.of_miss(classes)[flows.truth] @ flows.counts
    bearable = min(missed for missed, _, _ in choices) + _GIVEN_UP * at_stake
    return next((flows.only(~alerts), left) for missed, alerts, left in choices if missed <= bearable)


def _tune_known(flows: Scored, classes: Classes, costs: Costs) -> Tuning:
    """Per-class thresholds always fit these flows best, so they must also win under cross-validation.

    To win is to save more than one standard error, after paying for any false alarms beyond the budget.
    """
    alerts = {kind: _cross_validated(kind, flows, classes, costs) for kind in (GLOBAL, PER_CLASS)}
    trials = {kind: trial(each, flows, classes, costs) for kind, each in alerts.items()}
    savings = np.subtract(*(costs.of_mistakes(each, flows.truth, classes) for each in alerts.values()))
    price, per_class_costs = 0.0, costs
    if (budget := costs.allowed_false_alarms(flows)) is not None:
        savings[flows.truth == 0] = 0
        if (excess := trials[PER_CLASS].false_alarms - max(budget, trials[GLOBAL].false_alarms)) > 0:
            # They are worth what one threshold would have caught with them.
            within, beyond = (_least_missed(flows, classes, costs, budget + more) for more in (0, excess))
            price = max(within - beyond, excess * costs.fp_cost)
            # What chance explains, at two standard errors, will not recur. The rest comes off the budget.
            recurring = max(0, excess - math.floor(2 * math.sqrt(budget + 1)))
            per_class_costs = costs.within(max(0, budget - recurring), flows)
    overall = best_policy(GLOBAL, flows, classes, costs)
    if savings @ flows.counts - price > math.sqrt(savings**2 @ flows.counts):
        return Tuning(best_policy(PER_CLASS, flows, classes, per_class_costs), trials, overall.floor)
    return Tuning(overall, trials, overall.floor)


def _least_missed(flows: Scored, classes: Classes, costs: Costs, false_alarms: int) -> float:
    """By one threshold on P(attack)."""
    curve = gate_curve(flows, classes, costs)
    return float(curve.missed[curve.false_alarms <= false_alarms][0])


def _search(curves: list[Curve], anchors: list[float], flows: Scored, costs: Costs) -> list[float]:
    if (budget := costs.allowed_false_alarms(flows)) is not None:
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
