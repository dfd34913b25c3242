"""A trained model: a detector, its thresholds, and what it assumes of flows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.meaning import Meaning
from flowlab.learn.models.detector import Detector
from flowlab.learn.models.scores import Scored
from flowlab.learn.models.seen import Seen
from flowlab.learn.scoring.drift import Profile
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.own_flows import OwnFlows
from flowlab.learn.thresholds.policy import Policy
from flowlab.learn.thresholds.rule import Rule
from flowlab.sources.flow_source import FlowSource, Sources, open_flows
from flowlab.tables.options import ReadOptions


@dataclass(frozen=True, kw_only=True)
class Model:
    detector: Detector
    policy: Policy
    costs: Costs
    min_confidence: float
    meaning: Meaning
    benign: tuple[str, ...]  # the training source's own words for benign
    attempted_apart: bool
    profiles: dict[str, Profile]  # of all training flows, and of the benign ones

    @property
    def classes(self) -> Classes:
        return self.detector.classes

    def open(self, sources: Sources, options: ReadOptions) -> FlowSource:
        return open_flows(
            sources, self.meaning.read_options(options, self.detector.encoder), benign=self.benign
        )

    @property
    def rule(self) -> Rule:
        return Rule(self.policy, self.min_confidence, self.detector.rare_classes)


class HeldOut(NamedTuple):
    """What a model keeps of its flows, so that tuning again needs neither the data nor training."""

    validation: Scored
    test: Scored
    attempted: Scored
    seen: Seen | None  # release 0.1.0 kept none
    own: OwnFlows | None = None  # what the thresholds are tuned on, if not the validation rows

    def shaped_by(self, matrix: Matrix) -> Array:
        """Which of these rows fitted the model or tuned it. None did, if it remembers no rows."""
        if self.seen is None:
            return np.zeros(len(matrix), np.bool_)
        known = [self.seen.train, self.seen.validation, *([self.own.sketches] if self.own else ())]
        return self.seen.sketcher.among(matrix, known)
