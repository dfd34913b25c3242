"""The thresholds that turn scores into alerts, and how precisely an alert is named."""

from dataclasses import dataclass

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.models.novelty import RARE_CLASS_CONFIDENCE
from flowlab.learn.models.scores import Scores

GLOBAL = "global"  # one threshold on P(attack)
PER_CLASS = "per-class"  # a threshold on P(attack) for each class that a flow can be routed to
ANY_CLASS = "any-class"  # the threshold paper's Algorithm 1: alert if any P(class) reaches its threshold


QUIET, ALERT, FAMILY, CLASS = range(4)  # each says more than the one before
UNNAMED = -1


@dataclass(frozen=True)
class Policy:
    kind: str
    thresholds: tuple[float, ...]  # one, or one for each attack class
    suspicion: float | None = None  # a flow this unlike benign traffic alerts too

    @property
    def floor(self) -> float:
        """No flow with a lower P(attack) reaches one of `thresholds`."""
        return min(self.thresholds)

    def alerts(self, scores: Scores) -> Array:
        if self.kind == ANY_CLASS:
            reached = [scores.of_class(code) >= least for code, least in enumerate(self.thresholds, 1)]
            alerts = np.asarray(np.any(reached, axis=0))
        elif self.kind == PER_CLASS:
            alerts = scores.attack >= np.take(self.thresholds, scores.route - 1)
        else:
            alerts = scores.attack >= self.thresholds[0]
        if self.suspicion is not None and scores.suspicion is not None:
            alerts |= scores.suspicion >= self.suspicion
        return alerts


@dataclass(frozen=True)
class AlertRule:
    policy: Policy
    min_confidence: float = 0.0  # an alert with less is routed to a family, but its class is not named
    rare_classes: tuple[int, ...] = ()  # the namer has seen too few of these to be confident of any

    def outcomes(self, scores: Scores) -> Array:
        """With the stage's alerts, which bear none of the model's names unless it agrees."""
        own = self.own_outcomes(scores)
        if scores.sign is None or scores.overruled is None:
            return own
        return np.where(scores.overruled | ((scores.sign > 0) & (own == QUIET)), ALERT, own)

    def own_outcomes(self, scores: Scores) -> Array:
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
