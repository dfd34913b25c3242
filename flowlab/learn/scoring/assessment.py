"""The sections of metrics.json that depend on the thresholds. They score what `predict` would write."""

from dataclasses import asdict
from typing import cast

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import TIERS, Classes
from flowlab.learn.models.scores import Scored
from flowlab.learn.scoring.metrics import (
    alerts_by_class,
    by_class,
    classification,
    detection,
    precision_at,
    ranking,
    share,
)
from flowlab.learn.scoring.results import (
    Assessment,
    CostCurve,
    CostsEntry,
    Loss,
    Naming,
    Ranking,
    TierScores,
    TrialEntry,
    TuningResult,
    UnseenClass,
)
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.own_flows import Tuned
from flowlab.learn.thresholds.policy import GLOBAL, Policy, gate_curve
from flowlab.learn.thresholds.rule import ALERT, CLASS, FAMILY, QUIET, Rule, named

FEW_FLOWS = 10  # with fewer, one mistake moves a class's score by several points
ATTACK_SHARES = (0.01, 0.001)  # of all flows. Public datasets hold far more than real networks do.
_NEEDED = {"binary": ALERT, "family": FAMILY, "fine": CLASS}
_CURVE = 1 / (1 + np.logspace(4, -4, 81))  # even steps in the odds


def assess(rule: Rule, flows: Scored, attempted: Scored, classes: Classes, costs: Costs) -> Assessment:
    """`classes` may go on past the detector's own."""
    outcomes = rule.outcomes(flows.scores)
    alerts, tiers = outcomes != QUIET, staged_tiers(outcomes, flows, classes)
    found, support = detection(alerts, flows, classes, costs), by_class(flows, classes)
    return {
        "flows": flows.count(),
        "detection": found,
        "precision": [each for part in ATTACK_SHARES if (each := precision_at(part, found))],
        "alerts": alerts_by_class(alerts, flows, classes),
        "unseen_classes": _unseen_classes(outcomes, flows, classes),
        "tiers": tiers,
        "naming": _naming(rule, outcomes, flows, tiers["fine"]),
        "rankings": _rankings(flows),
        "attempted": alerts_by_class(rule.policy.alerts(attempted.scores), attempted, classes),
        "unscored": [name for name, count in zip(classes.names, support, strict=True) if not count],
        "few_flows": [
            name for name, count in zip(classes.names, support, strict=True) if 0 < count < FEW_FLOWS
        ],
    }


def staged_tiers(outcomes: Array, flows: Scored, classes: Classes) -> dict[str, TierScores]:
    """Each tier's scores. An alert that is not named at a tier is wrong there."""
    scores = {}
    for name in TIERS:
        tier = classes.tier(name)
        predicted = named(outcomes, tier.of_class[flows.scores.route], _NEEDED[name])
        scores[name] = classification(predicted, tier.of_class[flows.truth], tier.names, flows.weights)
    return scores


def describe_tuning(tuned: Tuned, costs: Costs, search: str = "exact") -> TuningResult:
    tuning, flows, classes, name = tuned
    policy = tuning.policy
    names = ["all classes"] if policy.kind == GLOBAL else classes.names[1 : flows.scores.width]
    return {
        "costs": cast(CostsEntry, asdict(costs)),
        "elkan": costs.elkan,
        "flows": flows.count(),
        "policy": policy.kind,
        "thresholds": dict(zip(names, policy.thresholds, strict=True)),
        "suspicion": policy.suspicion,
        "trials": {kind: cast(TrialEntry, trial._asdict()) for kind, trial in tuning.trials.items()},
        "detection": detection(policy.alerts(flows.scores), flows, classes, costs),
        "curve": _cost_curve(tuning.best_global, flows, classes, costs),
        "tuned_on": name,
        "search": search,
    }


def losses(before: Policy, after: Policy, flows: Scored, classes: Classes) -> dict[str, Loss]:
    """The attack classes with fewer alerts than before, the hardest hit first."""
    old, new = (by_class(flows, classes, policy.alerts(flows.scores)) for policy in (before, after))
    total = by_class(flows, classes)
    lost = [code for code in range(1, len(classes)) if new[code] < old[code]]
    return {
        classes.names[code]: {"flows": total[code], "before": old[code], "after": new[code]}
        for code in sorted(lost, key=lambda code: new[code] / old[code])
    }


def _unseen_classes(outcomes: Array, flows: Scored, classes: Classes) -> dict[str, UnseenClass]:
    total, alerts, misnamed = (by_class(flows, classes, outcomes >= least) for least in (QUIET, ALERT, CLASS))
    return {
        classes.names[code]: {"flows": total[code], "alerts": alerts[code], "misnamed": misnamed[code]}
        for code in range(flows.scores.width, len(classes))
        if total[code]
    }


def _naming(rule: Rule, outcomes: Array, flows: Scored, fine: TierScores) -> Naming:
    is_named, route = outcomes == CLASS, flows.scores.route
    guessed = classification(named(outcomes, route, ALERT), flows.truth, list(fine["classes"]), flows.weights)
    return {
        "min_confidence": rule.min_confidence,
        "named_share": share(flows.count(is_named), flows.count(outcomes != QUIET)),
        "named_accuracy": share(flows.count(is_named & (route == flows.truth)), flows.count(is_named)),
        "macro_f1_if_unnamed_is_wrong": fine["macro_f1"],
        "macro_f1_of_likeliest_class": guessed["macro_f1"],
    }


def _rankings(flows: Scored) -> dict[str, Ranking]:
    if flows.truth.all() or not flows.truth.any():
        return {}
    scores = {"attack_probability": flows.scores.attack, "suspicion": flows.scores.suspicion}
    return {name: ranking(each, flows) for name, each in scores.items() if each is not None}


def _cost_curve(best: float, flows: Scored, classes: Classes, costs: Costs) -> CostCurve:
    """Total cost by global threshold."""
    curve = gate_curve(flows, classes, costs)
    thresholds, cost = np.union1d(_CURVE, [best]), curve.cost(costs.fp_cost)
    return {
        "thresholds": thresholds.tolist(),
        "costs": cost[curve.cut_at(thresholds)].tolist(),
        "best": {"threshold": best, "cost": float(cost[curve.cut_at(best)])},
    }
