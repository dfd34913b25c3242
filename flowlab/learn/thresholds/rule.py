"""What is said of each flow: whether it alerts, and how precisely the alert is named."""

from dataclasses import dataclass

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.models.novelty import RARE_CLASS_CONFIDENCE
from flowlab.learn.models.scores import Scores
from flowlab.learn.thresholds.policy import Policy

QUIET, ALERT, FAMILY, CLASS = range(4)  # each says more than the one before
UNNAMED = -1


@dataclass(frozen=True)
class Rule:
    policy: Policy
    min_confidence: float = 0.0  # an alert with less is routed to a family, but its class is not named
    rare_classes: tuple[int, ...] = ()  # the namer has seen too few of these to be confident of any

    def outcomes(self, scores: Scores) -> Array:
        # The gate is as shy of a rare class as the namer is, and has had its say in the alert.
        is_likeliest = scores.route_probability >= min(self.min_confidence, RARE_CLASS_CONFIDENCE)
        is_sure = np.where(
            np.isin(scores.route, self.rare_classes), is_likeliest, scores.confidence >= self.min_confidence
        )
        said = np.where(is_sure, CLASS, FAMILY)
        if scores.unfamiliar is not None:
            said[scores.unfamiliar] = ALERT
        return np.where(self.policy.alerts(scores), said, QUIET)


def named(outcomes: Array, codes: Array, needed: int) -> Array:
    """0 for a quiet flow, its code for an alert whose outcome says as much as `needed`, and else UNNAMED."""
    return np.where(outcomes == QUIET, 0, np.where(outcomes >= needed, codes, UNNAMED))
