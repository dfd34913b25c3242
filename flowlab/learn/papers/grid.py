"""The threshold paper's search and tables, as its published code computes them."""

from typing import Any

import numpy as np

from flowlab.learn.data.classes import Classes
from flowlab.learn.models.scores import Scored
from flowlab.learn.scoring.metrics import detection
from flowlab.learn.scoring.results import Detection
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import ANY_CLASS, GLOBAL, Policy, Tuning, gate_curve, trial
from flowlab.learn.thresholds.search import Curve

GRID = np.arange(1, 100) / 100
RATIOS = (5, 10, 20)
FIXED = Policy(GLOBAL, (0.5,))


def tune_on_grid(flows: Scored, classes: Classes, costs: Costs) -> Tuning:
    policies = grid_policies(flows, classes, costs)
    trials = {each.kind: trial(each.alerts(flows.scores), flows, classes, costs) for each in policies}
    return Tuning(min(policies, key=lambda policy: trials[policy.kind].cost), trials, policies[0].floor)


def grid_policies(flows: Scored, classes: Classes, costs: Costs) -> tuple[Policy, Policy]:
    """The global threshold, and each class's own, searched one class at a time."""
    overall = _cheapest(gate_curve(flows, classes, costs), costs)
    each = [_cheapest(_class_curve(code, flows, classes, costs), costs) for code in range(1, len(classes))]
    return Policy(GLOBAL, (overall,)), Policy(ANY_CLASS, tuple(each))


def paper_tables(validation: Scored, test: Scored, classes: Classes, costs: Costs) -> dict[str, Any]:
    """One model's and one seed's figures for Tables 1 to 5: tuned on `validation`, counted on `test`."""
    overall, per_class = grid_policies(validation, classes, costs)
    policies = {"fixed": FIXED, "global": overall, "per_class": per_class}
    return {
        "threshold": overall.thresholds[0],
        "fp_cost": costs.fp_cost,
        **{name: _outcome(policy, test, classes, costs) for name, policy in policies.items()},
        "classes": {
            name: _class_row(code, (overall, per_class), test, classes, costs)
            for code, name in enumerate(classes.attacks, 1)
        },
        "ratios": {f"{ratio}:1": _ratio_row(ratio, validation, test, classes) for ratio in RATIOS},
    }


def _cheapest(curve: Curve, costs: Costs) -> float:
    """Ties go to the lowest threshold."""
    return float(GRID[curve.cost(costs.fp_cost)[curve.cut_at(GRID)].argmin()])


def _class_curve(code: int, flows: Scored, classes: Classes, costs: Costs) -> Curve:
    """Errors on P(class) alone. Flows of other attack classes count for nothing."""
    miss_cost = costs.of_miss(classes)[code] * (flows.truth == code) * flows.counts
    return Curve.of(flows.scores.of_class(code), (flows.truth == 0) * flows.counts, miss_cost)


def _outcome(policy: Policy, flows: Scored, classes: Classes, costs: Costs) -> Detection:
    return detection(policy.alerts(flows.scores), flows, classes, costs)


def _class_row(
    code: int, policies: tuple[Policy, Policy], test: Scored, classes: Classes, costs: Costs
) -> dict[str, float]:
    """The paper's "Global Cost" applies the global threshold to P(class), which its detector never does."""
    overall, per_class = policies
    curve, own = _class_curve(code, test, classes, costs), per_class.thresholds[code - 1]
    cost = curve.cost(costs.fp_cost)
    members = test.only(test.truth == code)
    return {
        "threshold": own,
        "paper_global_cost": float(cost[curve.cut_at(overall.thresholds[0])]),
        "paper_per_class_cost": float(cost[curve.cut_at(own)]),
        "real_global_cost": _outcome(overall, members, classes, costs)["cost"],
        "real_per_class_cost": _outcome(per_class, members, classes, costs)["cost"],
    }


def _ratio_row(ratio: int, validation: Scored, test: Scored, classes: Classes) -> dict[str, float]:
    costs = Costs(fn_cost=ratio)
    overall, per_class = grid_policies(validation, classes, costs)
    return {
        "elkan": costs.elkan,
        "threshold": overall.thresholds[0],
        "elkan_cost": _outcome(Policy(GLOBAL, (costs.elkan,)), test, classes, costs)["cost"],
        "global_cost": _outcome(overall, test, classes, costs)["cost"],
        "per_class_cost": _outcome(per_class, test, classes, costs)["cost"],
    }
