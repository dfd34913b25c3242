"""How good some scored flows' alerts and names are, as plain data. It scores what `predict` would write."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, cast

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import TIERS
from flowlab.learn.data.examples import Examples
from flowlab.learn.models.scores import Scored
from flowlab.learn.scoring.results import (
    AlertCount,
    Assessment,
    CostCurve,
    CostsEntry,
    Detection,
    Loss,
    Naming,
    Precision,
    Raisers,
    Ranking,
    StageShares,
    TierScores,
    TuningResult,
    UnseenClass,
)
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import ALERT, CLASS, FAMILY, GLOBAL, QUIET, AlertRule, Policy, named
from flowlab.learn.thresholds.search import Curve
from flowlab.learn.thresholds.tuning import Tuning, gate_curve

FEW_FLOWS = 10  # with fewer, one mistake moves a class's score by several points
ATTACK_SHARES = (0.01, 0.001)  # of all flows. Public datasets hold far more than real networks do.
_NEEDED = {"binary": ALERT, "family": FAMILY, "fine": CLASS}
_CURVE = 1 / (1 + np.logspace(4, -4, 81))  # even steps in the odds
Z_95 = 1.959964  # 95% of a normal distribution lies within this many deviations
_CURVE_STEPS = 100


def assess(rule: AlertRule, flows: Scored, attempted: Scored, costs: Costs) -> Assessment:
    """The flows' classes may go on past the detector's own."""
    outcomes, classes = rule.outcomes(flows.data), flows.classes
    alerts, tiers = outcomes != QUIET, staged_tiers(outcomes, flows)
    found, support = detection(alerts, flows, costs), flows.by_class()
    return {
        "flows": flows.count(),
        "detection": found,
        "precision": [each for part in ATTACK_SHARES if (each := precision_at(part, found))],
        "alerts": alerts_by_class(alerts, flows),
        "unseen_classes": _unseen_classes(outcomes, flows),
        "tiers": tiers,
        "naming": _naming(rule, outcomes, flows, tiers["fine"]),
        "rankings": _rankings(flows),
        "attempted": alerts_by_class(rule.outcomes(attempted.data) != QUIET, attempted),
        "stage": _stage_shares(rule, flows),
        "unscored": [name for name, count in zip(classes.names, support, strict=True) if not count],
        "few_flows": [
            name for name, count in zip(classes.names, support, strict=True) if 0 < count < FEW_FLOWS
        ],
    }


def staged_tiers(outcomes: Array, flows: Scored) -> dict[str, TierScores]:
    """Each tier's scores. An alert that is not named at a tier is wrong there."""
    scores = {}
    for name in TIERS:
        tier = flows.classes.tier(name)
        predicted = named(outcomes, tier.of_class[flows.data.route], _NEEDED[name])
        scores[name] = classification(predicted, tier.of_class[flows.truth], tier.names, flows.weights)
    return scores


def describe_tuning(tuning: Tuning, costs: Costs, search: str = "exact") -> TuningResult:
    policy, flows, classes = tuning.policy, tuning.flows, tuning.flows.classes
    names = ["all classes"] if policy.kind == GLOBAL else classes.names[1 : flows.data.width]
    return {
        "costs": cast(CostsEntry, asdict(costs)),
        "elkan": costs.elkan,
        "flows": flows.count(),
        "policy": policy.kind,
        "thresholds": dict(zip(names, policy.thresholds, strict=True)),
        "suspicion": policy.suspicion,
        "trials": tuning.trials,
        "detection": detection(policy.alerts(flows.data), flows, costs),
        "curve": _cost_curve(tuning.best_global, flows, costs),
        "tuned_on": flows.name,
        "search": search,
    }


def losses(before: Policy, after: Policy, flows: Scored) -> dict[str, Loss]:
    """The attack classes with fewer alerts than before, the hardest hit first."""
    old, new = (flows.by_class(policy.alerts(flows.data)) for policy in (before, after))
    total, classes = flows.by_class(), flows.classes
    lost = [code for code in range(1, len(classes)) if new[code] < old[code]]
    return {
        classes.names[code]: {"flows": total[code], "before": old[code], "after": new[code]}
        for code in sorted(lost, key=lambda code: new[code] / old[code])
    }


def stage_shares(by_model: Array, by_stage: Array, flows: Examples[Any]) -> StageShares:
    def raisers(among: Array) -> Raisers:
        return {
            "model_alone": flows.count(among & by_model & ~by_stage),
            "stage_alone": flows.count(among & ~by_model & by_stage),
            "both": flows.count(among & by_model & by_stage),
        }

    return {"detected": raisers(flows.is_attack), "false_alarms": raisers(~flows.is_attack)}


def _stage_shares(rule: AlertRule, flows: Scored) -> StageShares | None:
    signs = flows.data.sign
    return None if signs is None else stage_shares(rule.policy.alerts(flows.data), signs > 0, flows)


def _unseen_classes(outcomes: Array, flows: Scored) -> dict[str, UnseenClass]:
    total, alerts, misnamed = (flows.by_class(outcomes >= least) for least in (QUIET, ALERT, CLASS))
    return {
        flows.classes.names[code]: {"flows": total[code], "alerts": alerts[code], "misnamed": misnamed[code]}
        for code in range(flows.data.width, len(flows.classes))
        if total[code]
    }


def _naming(rule: AlertRule, outcomes: Array, flows: Scored, fine: TierScores) -> Naming:
    is_named, route = outcomes == CLASS, flows.data.route
    guessed = classification(named(outcomes, route, ALERT), flows.truth, list(fine["classes"]), flows.weights)
    return {
        "min_confidence": rule.min_confidence,
        "named_share": share(flows.count(is_named), flows.count(outcomes != QUIET)),
        "named_accuracy": share(flows.count(is_named & (route == flows.truth)), flows.count(is_named)),
        "macro_f1_of_likeliest_class": guessed["macro_f1"],
    }


def _rankings(flows: Scored) -> dict[str, Ranking]:
    if flows.truth.all() or not flows.truth.any():
        return {}
    scores = {"attack_probability": flows.data.attack, "suspicion": flows.data.suspicion}
    return {name: ranking(each, flows) for name, each in scores.items() if each is not None}


def _cost_curve(best: float, flows: Scored, costs: Costs) -> CostCurve:
    """Total cost by global threshold."""
    curve = gate_curve(flows, costs)
    thresholds, cost = np.union1d(_CURVE, [best]), curve.cost(costs.fp_cost)
    return {
        "thresholds": thresholds.tolist(),
        "costs": cost[curve.cut_at(thresholds)].tolist(),
        "best": {"threshold": best, "cost": float(cost[curve.cut_at(best)])},
    }


def detection(alerts: Array, flows: Scored, costs: Costs) -> Detection:
    is_attack = flows.is_attack
    attacks, benign = flows.count(is_attack), flows.count(~is_attack)
    caught, false_alarms = flows.count(alerts & is_attack), flows.count(alerts & ~is_attack)
    return {
        "cost": float((costs.of_mistakes(flows.having(alerts)) * flows.weights).sum()),
        "missed": attacks - caught,
        "false_alarms": false_alarms,
        "recall": share(caught, attacks),
        "false_alarm_rate": share(false_alarms, benign),
        "accuracy": share(caught + benign - false_alarms, attacks + benign),
        "recall_interval": interval(caught, attacks),
        "false_alarm_interval": interval(false_alarms, benign),
    }


def interval(part: int, whole: int) -> list[float] | None:
    """Wilson's 95% interval of a share."""
    if not whole:
        return None
    centre, reach = part + Z_95**2 / 2, Z_95 * math.sqrt(part * (whole - part) / whole + Z_95**2 / 4)
    low, high = ((centre + side * reach) / (whole + Z_95**2) for side in (-1, 1))
    return [low if part else 0.0, high if part < whole else 1.0]


def precision_at(attack_share: float, found: Detection) -> Precision | None:
    """The share of alerts that would be attacks, were this share of all flows attacks."""

    def precision(recall: float, false_alarm_rate: float) -> float | None:
        return share(attack_share * recall, attack_share * recall + (1 - attack_share) * false_alarm_rate)

    recalls, rates = found["recall_interval"], found["false_alarm_interval"]
    if not (recalls and rates):
        return None
    return {
        "attack_share": attack_share,
        "precision": precision(found["recall"] or 0, found["false_alarm_rate"] or 0),
        "interval": [precision(recalls[0], rates[1]) or 0, precision(recalls[1], rates[0]) or 0],
    }


def ranking(scores: Array, flows: Scored) -> Ranking:
    """The flows must hold both kinds. The areas take every cut, and the curves enough to draw them."""
    curve = Curve.of(scores, flows.benign_weights, flows.weights - flows.benign_weights)
    caught, false_alarms = (curve.missed[-1] - curve.missed)[::-1], curve.false_alarms[::-1]
    recalls, rates = caught / caught[-1], false_alarms / false_alarms[-1]
    precisions = np.append(1, caught[1:] / (caught + false_alarms)[1:])
    by_rate = np.searchsorted(false_alarms, np.geomspace(1, false_alarms[-1], _CURVE_STEPS).round())
    by_recall = np.searchsorted(recalls, np.linspace(0, 1, _CURVE_STEPS))
    drawn = np.unique([*by_rate, *(by_rate - 1), *by_recall, len(rates) - 1])
    return {
        "false_alarm_rates": rates[drawn].tolist(),
        "recalls": recalls[drawn].tolist(),
        "precisions": precisions[drawn].tolist(),
        "roc_auc": float(np.trapezoid(recalls, rates)),
        "average_precision": float(np.diff(recalls) @ precisions[1:]),
    }


def alerts_by_class(alerts: Array, flows: Scored) -> dict[str, AlertCount]:
    counts = zip(flows.classes.names, flows.by_class(), flows.by_class(alerts), strict=True)
    return {name: {"flows": total, "alerts": alerted} for name, total, alerted in counts if total}


def classification(
    predicted: Array, truth: Array, names: Sequence[str], counts: Array | None = None
) -> TierScores:
    """A class with no flows has no score and stays out of the averages. A prediction of -1 is wrong."""
    width = len(names) + 1
    pairs = truth.astype(np.int64) * width + predicted % width
    table = np.bincount(pairs, counts, len(names) * width).astype(np.int64).reshape(-1, width)
    confusion = table[:, :-1]
    support, claimed, right = table.sum(axis=1), confusion.sum(axis=0), confusion.diagonal()
    f1 = 2 * right / np.maximum(support + claimed, 1)
    return {
        "macro_f1": share(f1.sum(), (support > 0).sum()),
        "weighted_f1": share(f1 @ support, support.sum()),
        "classes": {
            name: {
                "support": int(support[code]),
                "precision": share(right[code], claimed[code]),
                "recall": share(right[code], support[code]),
                "f1": float(f1[code]) if support[code] else None,
            }
            for code, name in enumerate(names)
        },
        "confusion": confusion.tolist(),
        "unnamed": table[:, -1].tolist(),
    }


def over_seeds(figures: Sequence[Any]) -> Any:
    """Like-shaped results of several runs as one, with a mean and a population deviation at each number."""
    if isinstance(figures[0], dict):
        keys = [key for key in figures[0] if not any(isinstance(each[key], list | str) for each in figures)]
        return {key: over_seeds([each[key] for each in figures]) for key in keys}
    known = [figure for figure in figures if figure is not None]
    return {"mean": float(np.mean(known)), "std": float(np.std(known))} if known else None


def share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
