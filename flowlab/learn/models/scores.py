"""What a detector says of flows before any threshold, in a form whose tiers cannot disagree."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array


@dataclass(frozen=True)
class Scores:
    attack: Array  # P(attack), as float64 so that it compares exactly with a threshold
    given_attack: Array  # P(class | attack), with a column for each attack class
    route: Array  # the code of the likeliest class within the likeliest family

    @classmethod
    def joined(cls, parts: list["Scores"]) -> "Scores":
        return cls(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])))

    def __getitem__(self, rows: Array) -> "Scores":
        return Scores(self.attack[rows], self.given_attack[rows], self.route[rows])

    @property
    def width(self) -> int:
        """How many classes the detector knows. The flows may hold more."""
        return 1 + int(self.given_attack.shape[1])

    def of_class(self, code: int) -> Array:
        """P(class)."""
        joint: Array = self.attack * self.given_attack[:, code - 1]
        return joint

    @property
    def confidence(self) -> Array:
        """The probability that a flow is an attack, and of the class that it was routed to."""
        joint: Array = self.attack * self.given_attack[np.arange(len(self.route)), self.route - 1]
        return joint


class Scored(NamedTuple):
    """Labelled flows with their scores: all that tuning and scoring need."""

    scores: Scores
    truth: Array  # class codes
    groups: Array  # flows that share a number are not independent

    def only(self, rows: Array) -> "Scored":
        return Scored(self.scores[rows], self.truth[rows], self.groups[rows])

    def followed_by(self, other: "Scored") -> "Scored":
        groups = np.concatenate([self.groups, self.groups.max() + 1 + other.groups])
        return Scored(Scores.joined([self.scores, other.scores]), np.append(self.truth, other.truth), groups)
