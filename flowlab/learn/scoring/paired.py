"""How two detectors differ on the same flows, and how sure that is."""

import math
from typing import TypedDict

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.scoring.metrics import Z_95
from flowlab.learn.thresholds.costs import Costs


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
        name: _paired(yours[rows], ours[rows], groups[rows], 1) for name, rows in sides.items() if rows.any()
    }
    return rates | {"cost": _paired(mistakes[0], mistakes[1], groups, costs.fn_cost * len(truth))}


def _paired(yours: Array, ours: Array, groups: Array, mistake: float) -> Difference:
    """Of the means. The standard error is clustered, as the flows of one group succeed or fail together.

    It allows for one more group with a `mistake` in each flow, much as Agresti and Min (2005) do for
    single pairs. Without that, few groups or few disagreements would give an interval of no width.
    """
    each = yours.astype(float) - ours
    mean = float(each.mean())
    shares = np.bincount(np.unique(groups, return_inverse=True)[1], each - mean) / len(each)
    count = len(shares)
    margin = Z_95 * math.sqrt((shares**2).sum() * count / max(count - 1, 1) + (mistake / count) ** 2)
    return {
        "yours": float(yours.mean()),
        "ours": float(ours.mean()),
        "difference": mean,
        "low": mean - margin,
        "high": mean + margin,
    }
