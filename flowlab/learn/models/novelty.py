"""Looking for unseen attacks: how unlike benign traffic a flow is, and whether it is like its class.

Each sign of an unseen attack is strong on other families, so suspicion is their sum. The weights and
floors were chosen on validation rows, with each family left out in turn; docs/detectors.md has the trial.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.examples import Examples, folds, sample, some
from flowlab.learn.models.learners.forests import Forest
from flowlab.learn.models.learners.task import load_arrays, save_arrays, threads_for
from flowlab.learn.models.rarity import Rarity
from flowlab.learn.models.scores import Scores, log_odds

RARE_CLASS_ROWS = 100  # with fewer to learn from, a forest's votes for a class stay low even when right
RARE_CLASS_CONFIDENCE = 0.3
LEAST_NAMED = 0.1  # an alert with a lower P(attack) is like no known attack
STRONG_SUSPICION = 16.0  # more than one new value can raise by itself
_FAMILY_CONFIDENCE = 0.5

_BENIGN_ROWS, _ATTACK_ROWS, _BLENDS = 10_000, 400, 3000  # the first two for each kind of flow
_TREES, _FIRST_TREES = 48, 8
_FOREST_WEIGHT, _WORTH_A_LOOK = 10, 3
_MARGIN = 0.05  # of the logarithm of a range's bound: about 5%
_CHECKED_ROWS = 5000  # of a class


@dataclass(frozen=True)
class Ranges:
    """Each feature's range in each attack class. A flow outside many of them is of another kind.

    Every array goes by class code. Benign's entries are not used.
    """

    lowest: Array
    highest: Array
    allowed: Array  # how many features a flow of the class may have out of range
    rows: Array  # how many training rows the class had

    @classmethod
    def fit(cls, training: Examples[Array]) -> Self:
        inputs, truth, width = training.data, training.truth, len(training.classes)
        lowest, highest = np.zeros((2, width, inputs.shape[1]), np.float32)
        allowed = np.zeros(width)
        for code in np.unique(truth[truth > 0]):
            rows = np.flatnonzero(truth == code)
            lowest[code], highest[code] = _bounds(inputs[rows])
            checked = training.only(some(rows, _CHECKED_ROWS))
            allowed[code] = 3 + 1.5 * np.quantile(_outside_other_folds(checked), 0.99)
        return cls(lowest, highest, allowed, np.bincount(truth, minlength=width))

    def excludes(self, inputs: Array, codes: Array) -> Array:
        return np.asarray(_outside(inputs, self.lowest[codes], self.highest[codes]) > self.allowed[codes])


@dataclass(frozen=True)
class Novelty:
    forest: Forest  # benign flows against attacks and blends of the two
    rarity: Rarity
    ranges: Ranges

    @classmethod
    def fit(cls, training: Examples[Array], is_own: Array, seed: int) -> Self:
        """`is_own` marks the user's benign traffic, which a larger source must not crowd out."""
        quotas = np.array([_BENIGN_ROWS, *(_ATTACK_ROWS for _ in training.classes.attacks), _BENIGN_ROWS])
        places, _ = sample(np.where(is_own, len(training.classes), training.truth), quotas, seed)
        drawn = training.only(places)
        benign, attacks = drawn.data[~drawn.is_attack], drawn.data[drawn.is_attack]
        forest = _fit_forest(benign, attacks, np.random.default_rng(seed))
        return cls(forest, Rarity.fit(benign), Ranges.fit(training))

    @classmethod
    def load(cls, folder: Path) -> Self:
        ranges = Ranges(**load_arrays(folder / "ranges.npz"))
        return cls(Forest.load(folder / "novelty.npz"), Rarity.load(folder), ranges)

    def save(self, folder: Path) -> None:
        self.forest.save(folder / "novelty.npz")
        self.rarity.save(folder)
        save_arrays(folder / "ranges.npz", vars(self.ranges))

    @property
    def rare_classes(self) -> tuple[int, ...]:
        rows = self.ranges.rows
        return tuple(np.flatnonzero(rows < min(RARE_CLASS_ROWS, rows[1:].max() / 10)).tolist())

    def suspicion(self, inputs: Array, attack: Array, least: Array) -> Array:
        """0 for an ordinary flow. It may be understated for a flow where it cannot reach `least`."""
        rarest, newest = self.rarity.surprises(inputs)
        # A sign counts from its floor, which few benign flows reach.
        total: Array = (
            0.5 * np.maximum(log_odds(attack) + 4.5, 0)
            + np.maximum(rarest - 3.5, 0)
            + 2 * np.maximum(newest - 4.5, 0)
        )
        rows = np.flatnonzero(total + _FOREST_WEIGHT >= least)
        total[rows] += _FOREST_WEIGHT * self._votes(inputs[rows], total[rows])
        return total

    def unfamiliar(self, inputs: Array, scores: Scores, classes: Classes) -> Array:
        """Whether a flow's family is in doubt, or the flow lies outside all that its class has shown."""
        family_of = classes.tier("family").of_class
        in_family = family_of[1:] == family_of[scores.route, None]
        given_attack = (scores.given_attack * in_family).sum(axis=1)
        is_likely = np.where(
            np.isin(scores.route, self.rare_classes),
            (given_attack >= RARE_CLASS_CONFIDENCE) & (scores.attack >= LEAST_NAMED),
            given_attack * scores.attack >= _FAMILY_CONFIDENCE,
        )
        return np.asarray(~is_likely | self.ranges.excludes(inputs, scores.route))

    def _votes(self, inputs: Array, other_signs: Array) -> Array:
        """The first few trees speak for all, unless their votes make a flow worth a closer look."""
        votes: Array = self.forest.probabilities(inputs, slice(_FIRST_TREES))[:, 1]
        rows = np.flatnonzero((votes > 0) & (other_signs + _FOREST_WEIGHT * votes >= _WORTH_A_LOOK))
        others = self.forest.probabilities(inputs[rows], slice(_FIRST_TREES, None))[:, 1]
        votes[rows] += (1 - _FIRST_TREES / len(self.forest.roots)) * (others - votes[rows])
        return votes


def _fit_forest(benign: Array, attacks: Array, rng: np.random.Generator) -> Forest:
    """Blends take each feature from a benign flow or an attack at random. They fence benign traffic in."""
    from sklearn.ensemble import ExtraTreesClassifier

    count = max(_BLENDS, len(benign))
    from_attack = rng.random((count, benign.shape[1])) < 0.5
    blends = np.where(from_attack, rng.choice(attacks, count), rng.choice(benign, count))
    inputs = np.vstack([benign, attacks, blends])
    trees = ExtraTreesClassifier(_TREES, random_state=rng.integers(2**31), n_jobs=threads_for(len(inputs)))
    # Features span many orders of magnitude, so cuts are drawn evenly over their logarithms.
    forest = Forest.of(trees.fit(np.arcsinh(inputs), np.arange(len(inputs)) >= len(benign)))
    return replace(forest, thresholds=np.sinh(forest.thresholds))


def _bounds(inputs: Array) -> tuple[Array, Array]:
    lowest, highest = np.arcsinh(inputs.min(axis=0)), np.arcsinh(inputs.max(axis=0))
    return np.sinh(lowest - _MARGIN), np.sinh(highest + _MARGIN)


def _outside(inputs: Array, lowest: Array, highest: Array) -> Array:
    return np.asarray(np.count_nonzero((inputs < lowest) | (inputs > highest), axis=1))


def _outside_other_folds(flows: Examples[Array]) -> Array:
    """What to expect of a class's new flows. A class of one connection gives no hint."""
    fold_of, counts = folds(flows.groups), np.zeros(len(flows))
    for fold in np.unique(fold_of) if fold_of.any() else ():
        held = fold_of == fold
        counts[held] = _outside(flows.data[held], *_bounds(flows.data[~held]))
    return counts
