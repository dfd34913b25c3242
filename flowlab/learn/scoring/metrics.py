"""Scores of predictions against the truth, as plain data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.models.scores import Scored
from flowlab.learn.scoring.results import AlertCount, Detection, Precision, Ranking, TierScores
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.search import Curve

Z_95 = 1.959964  # 95% of a normal distribution lies within this many deviations
_CURVE_STEPS = 100


def detection(alerts: Array, flows: Scored, classes: Classes, costs: Costs) -> Detection:
    is_attack = flows.truth > 0
    attacks, benign = flows.count(is_attack), flows.count(~is_attack)
    caught, false_alarms = flows.count(alerts & is_attack), flows.count(alerts & ~is_attack)
    return {
        "cost": float((costs.of_mistakes(alerts, flows.truth, classes) * flows.counts).sum()),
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
    is_attack = flows.truth > 0
    curve = Curve.of(scores, flows.counts * ~is_attack, flows.counts * is_attack)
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


def by_class(flows: Scored, classes: Classes, rows: Array | bool = True) -> list[int]:
    """How many of these flows each class has."""
    counts: list[int] = np.bincount(flows.truth, flows.counts * rows, len(classes)).astype(np.int64).tolist()
    return counts


def alerts_by_class(alerts: Array, flows: Scored, classes: Classes) -> dict[str, AlertCount]:
    counts = zip(classes.names, by_class(flows, classes), by_class(flows, classes, alerts), strict=True)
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
