"""What a user says about the cost of mistakes."""

from dataclasses import dataclass
from typing import Annotated

from flowlab.base.options import Flag, Options, Without
from flowlab.base.paths import StrPath
from flowlab.labels.options import RuleOptions


@dataclass(frozen=True)
class CostOptions(Options):
    """None leaves the recipe's value, or the model's."""

    fn_cost: Annotated[float | None, Flag("COST", "Cost of a missed attack.  [default: 10]")] = None
    fp_cost: Annotated[float | None, Flag("COST", "Cost of a false alarm.  [default: 1]")] = None
    costs: Annotated[
        StrPath | None, Flag("FILE", "Costs of a miss by class or family: YAML, or CSV headed class,cost.")
    ] = None
    max_false_alarms: Annotated[
        float | None, Flag("SHARE", "Miss least while at most this share of benign flows alert, as in 0.001.")
    ] = None


# Captures are labelled by all of these. For flows, only the names of classes apply.
TrainingLabels = Annotated[RuleOptions, Without("attempted")]
EvenCostOptions = Annotated[CostOptions, Without("costs")]  # every class costs the same
