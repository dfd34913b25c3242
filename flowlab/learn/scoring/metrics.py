"""Scores of predictions against the truth, as plain data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.thresholds.costs import Costs


def detection(alerts: Array, truth: Array, classes: Classes, costs: Costs) -> dict[str, Any]:
    attacks = truth > 0
    caught, false_alarms = int(alerts[attacks].sum()), int(alerts[~attacks].sum())
    return {
        "cost": float(costs.of_mistakes(alerts, truth, classes).sum()),
        "missed": int(attacks.sum()) - caught,
        "false_alarms": false_alarms,
        "recall": share(caught, attacks.sum()),
        "false_alarm_rate": share(false_alarms, (~attacks).sum()),
        "accuracy": share((alerts == attacks).sum(), len(truth)),
    }


def alerts_by_class(alerts: Array, truth: Array, classes: Classes) -> dict[str, dict[str, int]]:
    flows, alerted = (np.bincount(codes, minlength=len(classes)) for codes in (truth, truth[alerts]))
    return {
        name: {"flows": int(flows[code]), "alerts": int(alerted[code])}
        for code, name in enumerate(classes.names)
        if flows[code]
    }


def classification(predicted: Array, truth: Array, names: Sequence[str]) -> dict[str, Any]:
    """A class with no flows has no score and stays out of the averages. A prediction of -1 is wrong."""
    count = len(names)
    answered = predicted >= 0
    pairs = truth[answered].astype(np.int64) * count + predicted[answered]
    confusion = np.bincount(pairs, minlength=count * count).reshape(count, count)
    support, claimed, right = np.bincount(truth, minlength=count), confusion.sum(axis=0), confusion.diagonal()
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
    }


def over_seeds(figures: Sequence[Any]) -> Any:
    """Like-shaped results of several runs as one, with a mean and a population deviation at each number."""
    if isinstance(figures[0], dict):
        keys = [key for key, value in figures[0].items() if not isinstance(value, list | str)]
        return {key: over_seeds([each[key] for each in figures]) for key in keys}
    known = [figure for figure in figures if figure is not None]
    return {"mean": float(np.mean(known)), "std": float(np.std(known))} if known else None


def share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
