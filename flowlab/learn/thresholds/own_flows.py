"""Tuning on the user's own flows, which a model keeps until they are replaced."""

from dataclasses import replace
from typing import NamedTuple

from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.models.scores import Scored
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import Tuning, least_suspicion, tune

VALIDATION_ROWS = "the validation rows"


class OwnFlows(NamedTuple):
    name: str
    flows: Scored  # by a detector that was not fitted on them
    classes: Classes  # the model's, and then any others
    fingerprints: Array  # sorted and distinct


class Tuned(NamedTuple):
    tuning: Tuning
    flows: Scored  # those that chose it
    classes: Classes
    name: str


def tune_on(validation: Scored, classes: Classes, own: OwnFlows | None, costs: Costs) -> Tuned:
    """Own flows replace the validation rows. If all are benign, the validation attacks count the misses."""
    if own is None:
        return Tuned(tune(validation, classes, costs), validation, classes, VALIDATION_ROWS)
    flows, share = own.flows, costs.max_false_alarms
    if not flows.truth.any():
        # A cost weighs benign flows against attacks, so without a budget their proportion has to stay.
        borrowed = validation if share is None else validation.only(validation.truth > 0)
        flows = Scored.joined([flows, borrowed])
    if share and not costs.allowed_false_alarms(flows):
        log.warning(
            f"{own.name} has too few benign flows to show a false-alarm rate of {share:g}, so more may alert "
            f"on new traffic. Give at least {1 / share:,.0f}."
        )
    tuning = tune(flows, own.classes, costs)
    if tuning.policy.suspicion is not None:  # a few quiet flows must not make all other traffic suspicious
        floor = least_suspicion(validation, costs.allowed_false_alarms(validation) or 0)
        tuning = tuning._replace(policy=replace(tuning.policy, suspicion=max(floor, tuning.policy.suspicion)))
    return Tuned(tuning, flows, own.classes, own.name)
