"""Training on one split: the encoder, the recipe's questions, and a tuned detector of each kind."""

from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import TIERS
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.splits import Split
from flowlab.learn.models.classifier import Classifier
from flowlab.learn.models.detector import Detector
from flowlab.learn.models.fitting import Question
from flowlab.learn.models.learners.task import Rows
from flowlab.learn.models.scores import Scored
from flowlab.learn.models.sieve import fit_sieve
from flowlab.learn.papers.grid import tune_on_grid
from flowlab.learn.recipe import SAME, Recipe
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import Tuning, tune

NAMER_ROWS = 20_000  # of each class. Class weights leave more rows of a flood with nothing to add.


class Trained(NamedTuple):
    detector: Detector
    tiers: dict[str, Classifier]
    validation: Scored
    tuning: Tuning

    @property
    def seconds(self) -> float:
        sieve = self.detector.sieve
        return sum(each.seconds for each in self.tiers.values()) + (sieve.classifier.seconds if sieve else 0)


class Trainer:
    """Keeps only the training and validation rows of the split."""

    def __init__(self, examples: Examples, split: Split, recipe: Recipe, seed: int) -> None:
        self._examples, self._recipe, self._seed = examples, recipe, seed
        self._train, self._validation = split.train, split.validation
        self._check_rows()
        self.encoder = self._fit_encoder()
        self._inputs = [
            self.encoder.encode(examples.matrix, rows) for rows in (split.train, split.validation)
        ]
        asked = {"staged": ("binary", "fine"), "separate": TIERS, "single": ("fine",)}[recipe.tiers]
        self._questions = {tier: self._question(tier) for tier in asked}

    def train(self, kind: str, costs: Costs) -> Trained:
        examples, recipe = self._examples, self._recipe
        kinds = {"fine": recipe.namer} if recipe.tiers == "staged" and recipe.namer != SAME else {}
        tiers = {tier: question.fit(kinds.get(tier, kind)) for tier, question in self._questions.items()}
        gate, sieve = tiers.get("binary"), None
        if gate and recipe.sieve:
            sieve = fit_sieve(self._questions["binary"], gate, len(self.encoder.features))
        detector = Detector(examples.classes, self.encoder, gate, tiers["fine"], sieve)
        validation = examples.scored(detector, self._validation)
        search = tune_on_grid if recipe.search == "grid" else tune
        return Trained(detector, tiers, validation, search(validation, examples.classes, costs))

    def _check_rows(self) -> None:
        for part, rows in (("training", self._train), ("validation", self._validation)):
            attacks = self._examples.truth[rows] > 0
            if attacks.all() or not attacks.any():
                raise FlowlabError(
                    f"The {part} part would hold no {'benign flow' if attacks.any() else 'attack'}. Training "
                    "needs at least three distinct benign connections, and three of one attack class."
                )

    def _fit_encoder(self) -> Encoder:
        matrix, rows = self._examples.matrix, self._train
        encoder = Encoder.fit(matrix, rows)
        if not self._recipe.derived_inputs:
            return encoder
        distinct = np.sort(np.unique(self._examples.fingerprints[rows], return_index=True)[1])
        return encoder.with_derived(matrix, rows[distinct], self._examples.truth[rows[distinct]])

    def _question(self, tier_name: str) -> Question:
        """A staged gate is unweighted, so that its score stays a probability. Its namer sees only attacks."""
        recipe, tier = self._recipe, self._examples.classes.tier(tier_name)
        train, validation = (
            Rows(inputs, tier.of_class[self._examples.truth[rows]])
            for inputs, rows in zip(self._inputs, (self._train, self._validation), strict=True)
        )
        staged = recipe.tiers == "staged"
        is_namer = staged and tier_name == "fine"
        keep = self._namer_rows(train.targets) if is_namer else np.ones(len(self._train), np.bool_)
        return Question(
            name=f"{tier_name} tier",
            width=len(tier.names),
            train=train.only(keep),
            groups=self._examples.groups[self._train][keep],
            validation=validation,
            settings=recipe.all_settings,
            seed=self._seed,
            class_weights=recipe.class_weights and (is_namer or not staged),
            smote=recipe.smote,
            text_inputs=[self.encoder.features.index(name) for name in self.encoder.words],
        )

    def _namer_rows(self, truth: Array) -> Array:
        keep: Array = truth > 0
        if self._recipe.class_weights:
            keep &= (
                np.random.default_rng(self._seed).random(len(truth)) * np.bincount(truth)[truth] < NAMER_ROWS
            )
        return keep
