"""The sections of metrics.json that depend on the thresholds."""

from dataclasses import asdict
from typing import Any

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import TIERS, Classes
from flowlab.learn.models.model import Model
from flowlab.learn.models.scores import Scored
from flowlab.learn.scoring.metrics import alerts_by_class, classification, detection, share
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import GLOBAL, Tuning, gate_curve

FEW_FLOWS = 10  # with fewer, one mistake moves a class's score by several points
_CURVE = 1 / (1 + np.logspace(4, -4, 81))  # even steps in the odds


def assess(model: Model, flows: Scored, attempted: Scored, classes: Classes) -> dict[str, Any]:
    """`classes` may go on past the model's own."""
    alerts = model.policy.alerts(flows.scores)
    predicted = flows.scores.route * alerts
    support = dict(zip(classes.names, np.bincount(flows.truth, minlength=len(classes)).tolist(), strict=True))
    return {
        "flows": len(alerts),
        "detection": detection(alerts, flows.truth, classes, model.costs),
        "alerts": alerts_by_class(alerts, flows.truth, classes),
        "tiers": staged_tiers(predicted, flows.truth, classes),
        "naming": _naming(model, flows, predicted, classes),
        "attempted": alerts_by_class(model.policy.alerts(attempted.scores), attempted.truth, classes),
        "unscored": [name for name, count in support.items() if not count],
        "few_flows": [name for name, count in support.items() if 0 < count < FEW_FLOWS],
    }


def staged_tiers(predicted: Array, truth: Array, classes: Classes) -> dict[str, Any]:
    """Each tier's scores, when the predicted class decides the tiers above it."""
    tiers = {name: classes.tier(name) for name in TIERS}
    return {
        name: classification(tier.of_class[predicted], tier.of_class[truth], tier.names)
        for name, tier in tiers.items()
    }


def _naming(model: Model, flows: Scored, predicted: Array, classes: Classes) -> dict[str, Any]:
    """The fine tier scores the best guess, but `predict` names a class only when it is confident."""
    alerts = predicted > 0
    named = alerts & (flows.scores.confidence >= model.min_confidence)
    spoken = classification(np.where(alerts & ~named, -1, predicted), flows.truth, classes.names)
    return {
        "min_confidence": model.min_confidence,
        "named_share": share(named.sum(), alerts.sum()),
        "named_accuracy": share((predicted == flows.truth)[named].sum(), named.sum()),
        "macro_f1_if_unnamed_is_wrong": spoken["macro_f1"],
    }


def describe_tuning(tuning: Tuning, flows: Scored, classes: Classes, costs: Costs) -> dict[str, Any]:
    policy = tuning.policy
    names = ["all classes"] if policy.kind == GLOBAL else classes.names[1 : flows.scores.width]
    return {
        "costs": asdict(costs),
        "elkan": costs.elkan,
        "flows": len(flows.truth),
        "policy": policy.kind,
        "thresholds": dict(zip(names, policy.thresholds, strict=True)),
        "trials": {kind: trial._asdict() for kind, trial in tuning.trials.items()},
        "detection": detection(policy.alerts(flows.scores), flows.truth, classes, costs),
        "curve": _cost_curve(tuning.best_global, flows, classes, costs),
    }


def _cost_curve(best: float, flows: Scored, classes: Classes, costs: Costs) -> dict[str, Any]:
    """Total cost by global threshold."""
    curve = gate_curve(flows, classes, costs)
    thresholds, cost = np.union1d(_CURVE, [best]), curve.cost(costs.fp_cost)
    return {
        "thresholds": thresholds.tolist(),
        "costs": cost[curve.cut_at(thresholds)].tolist(),
        "best": {"threshold": best, "cost": float(cost[curve.cut_at(best)])},
    }
