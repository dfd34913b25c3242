"""The threshold paper's search and tables, as its published code computes them."""

from dataclasses import replace
from typing import Any

import numpy as np

from flowlab.learn.models.scores import Scored
from flowlab.learn.scoring.assessment import detection
from flowlab.learn.scoring.results import Detection
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import ANY_CLASS, GLOBAL, Policy
from flowlab.learn.thresholds.search import Curve
from flowlab.learn.thresholds.tuning import VALIDATION_ROWS, Tuning, gate_curve, trial

GRID = np.arange(1, 100) / 100
RATIOS = (5, 10, 20)
FIXED = Policy(GLOBAL, (0.5,))


def tune_on_grid(flows: Scored, costs: Costs) -> Tuning:
    flows, policies = replace(flows, name=VALIDATION_ROWS), grid_policies(flows, costs)
    trials = {each.kind: trial(each.alerts(flows.data), flows, costs) for each in policies}
    cheapest = min(policies, key=lambda policy: trials[policy.kind]["cost"])
    return Tuning(cheapest, trials, policies[0].floor, flows)


def grid_policies(flows: Scored, costs: Costs) -> tuple[Policy, Policy]:
    """The global threshold, and each class's own, searched one class at a time."""
    overall = _cheapest(gate_curve(flows, costs), costs)
    each = [_cheapest(_class_curve(code, flows, costs), costs) for code in range(1, len(flows.classes))]
    return Policy(GLOBAL, (overall,)), Policy(ANY_CLASS, tuple(each))


def paper_tables(validation: Scored, test: Scored, costs: Costs) -> dict[str, Any]:
    """One model's and one seed's figures for Tables 1 to 5: tuned on `validation`, counted on `test`."""
    overall, per_class = grid_policies(validation, costs)
    policies = {"fixed": FIXED, "global": overall, "per_class": per_class}
    return {
        "threshold": overall.thresholds[0],
        "fp_cost": costs.fp_cost,
        **{name: _outcome(policy, test, costs) for name, policy in policies.items()},
        "classes": {
            name: _class_row(code, (overall, per_class), test, costs)
            for code, name in enumerate(test.classes.attacks, 1)
        },
        "ratios": {f"{ratio}:1": _ratio_row(ratio, validation, test) for ratio in RATIOS},
    }


def _cheapest(curve: Curve, costs: Costs) -> float:
    """Ties go to the lowest threshold."""
    return float(GRID[curve.cost(costs.fp_cost)[curve.cut_at(GRID)].argmin()])


def _class_curve(code: int, flows: Scored, costs: Costs) -> Curve:
    """Errors on P(class) alone. Flows of other attack classes count for nothing."""
    miss_cost = np.where(flows.truth == code, costs.of_miss(flows.classes)[code] * flows.weights, 0)
    return Curve.of(flows.data.of_class(code), flows.benign_weights, miss_cost)


def _outcome(policy: Policy, flows: Scored, costs: Costs) -> Detection:
    return detection(policy.alerts(flows.data), flows, costs)


def _class_row(code: int, policies: tuple[Policy, Policy], test: Scored, costs: Costs) -> dict[str, float]:
    """The paper's "Global Cost" applies the global threshold to P(class), which its detector never does."""
    overall, per_class = policies
    curve, own = _class_curve(code, test, costs), per_class.thresholds[code - 1]
    cost = curve.cost(costs.fp_cost)
    members = test.only(test.truth == code)
    return {
        "threshold": own,
        "paper_global_cost": float(cost[curve.cut_at(overall.thresholds[0])]),
        "paper_per_class_cost": float(cost[curve.cut_at(own)]),
        "real_global_cost": _outcome(overall, members, costs)["cost"],
        "real_per_class_cost": _outcome(per_class, members, costs)["cost"],
    }


def _ratio_row(ratio: int, validation: Scored, test: Scored) -> dict[str, float]:
    costs = Costs(fn_cost=ratio)
    overall, per_class = grid_policies(validation, costs)
    return {
        "elkan": costs.elkan,
        "threshold": overall.thresholds[0],
        "elkan_cost": _outcome(Policy(GLOBAL, (costs.elkan,)), test, costs)["cost"],
        "global_cost": _outcome(overall, test, costs)["cost"],
        "per_class_cost": _outcome(per_class, test, costs)["cost"],
    }
