"""How labelled flows choose the thresholds."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import FOLDS, Examples, folds
from flowlab.learn.models.novelty import STRONG_SUSPICION
from flowlab.learn.models.scores import Scored
from flowlab.learn.scoring.results import TrialEntry
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import GLOBAL, PER_CLASS, Policy
from flowlab.learn.thresholds.search import Curve, cheapest, lowest_within, within_budget

VALIDATION_ROWS = "the validation rows"

_SUSPICION_SHARES = (1, 0.75, 0.5, 0.25, 0)  # of a budget
_MARGIN = 1.25  # the next sample of benign flows is as likely as not to hold a more suspicious one
_GIVEN_UP = 0.001  # the share of known attacks, by cost, that looking for unseen ones may lose


class Tuning(NamedTuple):
    policy: Policy
    trials: dict[str, TrialEntry]
    best_global: float
    flows: Scored  # those that chose it


def tune_on(validation: Scored, own: Scored | None, costs: Costs) -> Tuning:
    """The user's own flows replace the validation rows. If all are benign, its attacks count the misses."""
    if own is None:
        return tune(replace(validation, name=VALIDATION_ROWS), costs)
    flows, budget = own, costs.max_false_alarms
    expected = (budget or 0) * own.count(~own.is_attack)
    if budget and expected < 1:
        log.warning(
            f"There are too few benign flows in {own.name} to show a false-alarm rate of {budget:g}, so more "
            f"may alert on new traffic. Give at least {1 / budget:,.0f}."
        )
    if not own.is_attack.any() and budget is None:
        # A cost needs benign flows and attacks in proportion.
        flows = Examples.joined([own, validation], f"{own.name} and {VALIDATION_ROWS}")
    elif not own.is_attack.any():
        attacks = validation.only(validation.is_attack)
        flows = Examples.joined([own, attacks], f"{own.name} and the validation attacks")
        # The budget is meant for the traffic to come, so stay one standard error below it on this sample.
        costs = costs.within(max(0, round(expected - math.sqrt(expected))), flows)
    tuning = tune(flows, costs)
    if tuning.policy.suspicion is None:
        return tuning
    # A few quiet flows must not make all other traffic suspicious.
    floor = least_suspicion(validation, costs.allowed_false_alarms(validation) or 0)
    return _with_suspicion(tuning, max(floor, tuning.policy.suspicion))


def tune(flows: Scored, costs: Costs) -> Tuning:
    """The thresholds on P(attack), and the one on suspicion if the scores have that.

    No label says what an unseen attack costs. So without a budget, suspicion may alert on no benign flow.
    With one, it gets as much as it can have without losing known attacks, and whatever they leave.
    """
    budget = costs.allowed_false_alarms(flows)
    if flows.data.suspicion is None:
        return _tune_known(flows, costs)
    if budget is None:
        strict = max(_MARGIN * least_suspicion(flows, 0), STRONG_SUSPICION)
        return _with_suspicion(_tune_known(flows, costs), strict)
    rest, left = _after_suspicion(flows, costs, budget)
    tuning = _tune_known(rest, costs.within(left, rest))
    for each in tuning.trials.values():
        each["cost"] += (budget - left) * costs.fp_cost
        each["false_alarms"] += budget - left
    alerts = tuning.policy.alerts(flows.data)
    unspent = budget - flows.count(alerts & ~flows.is_attack)
    return _with_suspicion(tuning._replace(flows=flows), least_suspicion(flows.only(~alerts), unspent))


def least_suspicion(flows: Scored, false_alarms: int) -> float:
    """The threshold that at most this many of the benign flows reach."""
    benign = flows.only(~flows.is_attack)
    assert benign.data.suspicion is not None
    return lowest_within(benign.data.suspicion, benign.weights, false_alarms)


def best_policy(kind: str, flows: Scored, costs: Costs) -> Policy:
    """The best there is on these flows.

    Each flow has one route, so the total cost is a sum over routes and the joint optimum is exact.
    """
    [overall] = _search([gate_curve(flows, costs)], [costs.elkan], flows, costs)
    if kind == GLOBAL:
        return Policy(GLOBAL, (overall,))
    curves = [gate_curve(flows, costs, flows.data.route == code) for code in range(1, flows.data.width)]
    # Where the flows leave a choice, stay by the global threshold, and below it for a dearer class.
    anchors = overall * np.minimum(1, costs.fn_cost / costs.of_miss(flows.classes)[1 : flows.data.width])
    return Policy(PER_CLASS, tuple(_search(curves, anchors.tolist(), flows, costs)))


def gate_curve(flows: Scored, costs: Costs, among: Array | slice = slice(None)) -> Curve:
    truth, weights = flows.truth[among], flows.weights[among]
    miss_cost = costs.of_miss(flows.classes)[truth] * weights
    return Curve.of(flows.data.attack[among], np.where(truth, 0, weights), miss_cost)


def trial(alerts: Array, flows: Scored, costs: Costs) -> TrialEntry:
    mistakes, attacks = costs.of_mistakes(flows.having(alerts)) * flows.weights, flows.is_attack
    cost, missed_cost = float(mistakes.sum()), float(mistakes[attacks].sum())
    return {"cost": cost, "missed_cost": missed_cost, "false_alarms": flows.count(alerts & ~attacks)}


def _with_suspicion(tuning: Tuning, threshold: float) -> Tuning:
    return tuning._replace(policy=replace(tuning.policy, suspicion=threshold))


def _after_suspicion(flows: Scored, costs: Costs, budget: int) -> tuple[Scored, int]:
    """The flows that suspicion leaves quiet, and the false alarms that it leaves of the budget."""
    assert flows.data.suspicion is not None
    choices = []
    for share in _SUSPICION_SHARES:
        alerts = flows.data.suspicion >= least_suspicion(flows, int(share * budget))
        left = budget - flows.count(alerts & ~flows.is_attack)
        choices.append((_least_missed(flows.only(~alerts), costs, left), alerts, left))
    at_stake = costs.of_miss(flows.classes)[flows.truth] @ flows.weights
    bearable = min(missed for missed, _, _ in choices) + _GIVEN_UP * at_stake
    return next((flows.only(~alerts), left) for missed, alerts, left in choices if missed <= bearable)


def _tune_known(flows: Scored, costs: Costs) -> Tuning:
    """Per-class thresholds always fit these flows best, so they must also win under cross-validation.

    To win is to save more than one standard error, after paying for any false alarms beyond the budget.
    """
    alerts = {kind: _cross_validated(kind, flows, costs) for kind in (GLOBAL, PER_CLASS)}
    trials = {kind: trial(each, flows, costs) for kind, each in alerts.items()}
    savings = np.subtract(*(costs.of_mistakes(flows.having(each)) for each in alerts.values()))
    price, per_class_costs = 0.0, costs
    if (budget := costs.allowed_false_alarms(flows)) is not None:
        savings[~flows.is_attack] = 0
        if (excess := trials[PER_CLASS]["false_alarms"] - max(budget, trials[GLOBAL]["false_alarms"])) > 0:
            # They are worth what one threshold would have caught with them.
            within, beyond = (_least_missed(flows, costs, budget + more) for more in (0, excess))
            price = max(within - beyond, excess * costs.fp_cost)
            # What chance explains, at two standard errors, will not recur. The rest comes off the budget.
            recurring = max(0, excess - math.floor(2 * math.sqrt(budget + 1)))
            per_class_costs = costs.within(max(0, budget - recurring), flows)
    overall = best_policy(GLOBAL, flows, costs)
    if savings @ flows.weights - price > math.sqrt(savings**2 @ flows.weights):
        return Tuning(best_policy(PER_CLASS, flows, per_class_costs), trials, overall.floor, flows)
    return Tuning(overall, trials, overall.floor, flows)


def _least_missed(flows: Scored, costs: Costs, false_alarms: int) -> float:
    """By one threshold on P(attack)."""
    curve = gate_curve(flows, costs)
    return float(curve.missed[curve.false_alarms <= false_alarms][0])


def _search(curves: list[Curve], anchors: list[float], flows: Scored, costs: Costs) -> list[float]:
    if (budget := costs.allowed_false_alarms(flows)) is not None:
        return within_budget(curves, budget, anchors)
    return [cheapest(curve, costs.fp_cost, anchor) for curve, anchor in zip(curves, anchors, strict=True)]


def _cross_validated(kind: str, flows: Scored, costs: Costs) -> Array:
    """Each flow's alert, under thresholds tuned without its fold."""
    fold_of = folds(flows.groups)
    alerts = np.zeros(len(flows), np.bool_)
    for fold in range(FOLDS):
        held = fold_of == fold
        alerts[held] = best_policy(kind, flows.only(~held), costs).alerts(flows.data[held])
    return alerts
