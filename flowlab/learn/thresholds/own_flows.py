"""Tuning on the user's own flows, which a model keeps until they are replaced."""

import math
from dataclasses import replace
from typing import NamedTuple

from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.models.scores import Scored
from flowlab.learn.models.seen import NO_SKETCHES
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import Tuning, least_suspicion, tune

VALIDATION_ROWS = "the validation rows"


class OwnFlows(NamedTuple):
    name: str
    flows: Scored  # by a detector that was not fitted on them
    classes: Classes  # the model's, and then any others
    sketches: Array = NO_SKETCHES  # sorted; none if the model was fitted on them too, and so has them


class Tuned(NamedTuple):
    tuning: Tuning
    flows: Scored  # those that chose it
    classes: Classes
    name: str


def tune_on(validation: Scored, classes: Classes, own: OwnFlows | None, costs: Costs) -> Tuned:
    """Own flows replace the validation rows. If all are benign, the validation attacks count the misses."""
    if own is None:
        return Tuned(tune(validation, classes, costs), validation, classes, VALIDATION_ROWS)
    flows, name, share = own.flows, own.name, costs.max_false_alarms
    expected = (share or 0) * flows.count(flows.truth == 0)
    if share and expected < 1:
        log.warning(
            f"There are too few benign flows in {own.name} to show a false-alarm rate of {share:g}, so more "
            f"may alert on new traffic. Give at least {1 / share:,.0f}."
        )
    if not flows.truth.any() and share is None:
        # A cost needs benign flows and attacks in proportion.
        flows, name = Scored.joined([flows, validation]), f"{name} and {VALIDATION_ROWS}"
    elif not flows.truth.any():
        flows = Scored.joined([flows, validation.only(validation.truth > 0)])
        name += " and the validation attacks"
        # The budget is meant for the traffic to come, so stay one standard error below it on this sample.
        costs = costs.within(max(0, round(expected - math.sqrt(expected))), flows)
    tuning = tune(flows, own.classes, costs)
    if tuning.policy.suspicion is not None:  # a few quiet flows must not make all other traffic suspicious
        floor = least_suspicion(validation, costs.allowed_false_alarms(validation) or 0)
        tuning = tuning._replace(policy=replace(tuning.policy, suspicion=max(floor, tuning.policy.suspicion)))
    return Tuned(tuning, flows, own.classes, name)
