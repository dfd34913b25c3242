"""How two detectors differ on the same flows, and how sure that is."""

from typing import TypedDict

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.thresholds.costs import Costs

_Z = 1.959964  # for 95%


class Difference(TypedDict):
    yours: float
    ours: float
    difference: float  # yours less ours
    low: float  # the ends of its 95% interval
    high: float


def differences(
    yours: Array, ours: Array, truth: Array, groups: Array, classes: Classes, costs: Costs
) -> dict[str, Difference]:
    """From each detector's alerts."""
    mistakes = [costs.of_mistakes(alerts, truth, classes) * len(truth) for alerts in (yours, ours)]
    sides = {"detection_rate": truth > 0, "false_alarm_rate": truth == 0}
    rates = {
        name: _paired(yours[rows], ours[rows], groups[rows]) for name, rows in sides.items() if rows.any()
    }
    return rates | {"cost": _paired(mistakes[0], mistakes[1], groups)}


def _paired(yours: Array, ours: Array, groups: Array) -> Difference:
    """Of the means. The standard error is clustered, as the flows of one group succeed or fail together."""
    each = yours.astype(float) - ours
    mean, sums = (
        float(each.mean()),
        np.bincount(np.unique(groups, return_inverse=True)[1], each - each.mean()),
    )
    margin = _Z * float(np.sqrt((sums**2).sum() * len(sums) / max(len(sums) - 1, 1))) / len(each)
    return {
        "yours": float(yours.mean()),
        "ours": float(ours.mean()),
        "difference": mean,
        "low": mean - margin,
        "high": mean + margin,
    }
