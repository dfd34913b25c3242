"""A trained model: a detector, its thresholds, and what it assumes of flows."""

from dataclasses import dataclass
from typing import NamedTuple

from flowlab.learn.data.classes import Classes
from flowlab.learn.data.meaning import Meaning
from flowlab.learn.models.detector import Detector
from flowlab.learn.models.scores import Scored
from flowlab.learn.scoring.drift import Profile
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import Policy


@dataclass(frozen=True, kw_only=True)
class Model:
    detector: Detector
    policy: Policy
    costs: Costs
    min_confidence: float  # an alert with less is routed to a family, but its class is not named
    meaning: Meaning
    benign: tuple[str, ...]  # the training source's own words for benign
    attempted_apart: bool
    profiles: dict[str, Profile]  # of all training flows, and of the benign ones

    @property
    def classes(self) -> Classes:
        return self.detector.classes


class HeldOut(NamedTuple):
    """Scores that a model keeps, so that tuning again needs neither the data nor training."""

    validation: Scored
    test: Scored
    attempted: Scored
