"""What a detector says of flows before any threshold, in a form whose tiers cannot disagree."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from flowlab.base.hashing import hashed
from flowlab.context.stage import Stage
from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import FOLDS, Examples

_MOST_BYTES = 96 << 20  # of scores that are held row by row
_SUREST = 1e-7  # a float32 cannot come closer to 1


@dataclass(frozen=True)
class Scores:
    attack: Array  # P(attack), as float64 so that it compares exactly with a threshold
    given_attack: Array  # P(class | attack), with a column for each attack class
    route: Array  # the code of the likeliest class within the likeliest family
    # Only a detector that looks for unseen attacks gives these two.
    suspicion: Array | None = None  # how unlike benign traffic each flow is, from 0
    unfamiliar: Array | None = None  # whether it is unlike the class that it was routed to
    # Only the stage gives these two.
    sign: Array | None = None  # of an attack across flows; 0 is none
    overruled: Array | None = None  # whether that sign speaks against the class that it was routed to

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        shared = [name for name in parts[0].arrays if all(name in part.arrays for part in parts)]
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in shared})

    def with_signs(self, stage: Stage, signs: Array) -> "Scores":
        return replace(self, sign=signs, overruled=stage.overrules(signs, self.route))

    def __getitem__(self, rows: Array | slice) -> "Scores":
        return Scores(**{name: array[rows] for name, array in self.arrays.items()})

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: array for name, array in vars(self).items() if array is not None}

    @property
    def width(self) -> int:
        """How many classes the detector knows. The flows may hold more."""
        return 1 + int(self.given_attack.shape[1])

    def of_class(self, code: int) -> Array:
        """P(class)."""
        joint: Array = self.attack * self.given_attack[:, code - 1]
        return joint

    @property
    def route_probability(self) -> Array:
        """P(class | attack) of the class that each flow was routed to."""
        probability: Array = self.given_attack[np.arange(len(self.route)), self.route - 1]
        return probability

    @property
    def confidence(self) -> Array:
        """The probability that a flow is an attack, and of the class that it was routed to."""
        joint: Array = self.attack * self.route_probability
        return joint


Scored = Examples[Scores]  # all that tuning and scoring need


class Gathering:
    """Takes any number of scored flows in bounded memory.

    When there are too many, flows of one class and nearly the same scores become one row with a weight.
    Flows that `outcome` tells apart stay apart, so that counts of its outcomes are exact.
    """

    def __init__(self, outcome: Callable[[Scores], Array] | None = None) -> None:
        self._outcome, self._pieces, self._bytes = outcome, list[Scored](), 0

    def add(self, flows: Scored) -> None:
        self._pieces.append(flows)
        self._bytes += sum(each.nbytes for each in (flows.truth, flows.groups, *flows.data.arrays.values()))
        if self._bytes > _MOST_BYTES:
            self._pieces, self._bytes = [self._merged()], 0

    def flows(self) -> Scored:
        return self._merged() if self._pieces[0].is_sample else Examples.joined(self._pieces)

    def _merged(self) -> Scored:
        flows = Examples.joined(self._pieces)
        scores, groups = flows.data, flows.groups % FOLDS  # enough of them to cross-validate
        traits = [flows.truth, scores.route, groups, 32 * log_odds(scores.attack), 10 * scores.confidence]
        if scores.suspicion is not None and scores.unfamiliar is not None:
            traits += [8 * scores.suspicion, scores.unfamiliar]
        if scores.sign is not None and scores.overruled is not None:
            traits += [scores.sign, scores.overruled]
        if self._outcome:
            traits.append(self._outcome(scores))
        keys = hashed(*(np.floor(trait).astype(np.int64).view(np.uint64) for trait in traits))
        _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
        weights = np.bincount(kind, flows.weights).astype(np.int64)
        return replace(flows.only(first), groups=groups[first], weights=weights)


def gathered(batches: Iterable[Scored], outcome: Callable[[Scores], Array] | None = None) -> Scored:
    gathering = Gathering(outcome)
    for flows in batches:
        gathering.add(flows)
    return gathering.flows()


def log_odds(probability: Array) -> Array:
    odds: Array = (probability + _SUREST) / (1 - probability + _SUREST)
    return np.log(odds)
