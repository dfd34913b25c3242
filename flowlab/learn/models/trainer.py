"""Training on one split: the encoder, the recipe's questions, and a tuned detector of each kind."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import TIERS
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.leakage_groups import fingerprints
from flowlab.learn.data.sampling import sample
from flowlab.learn.data.splits import Split
from flowlab.learn.models.benign_traffic import BenignTraffic
from flowlab.learn.models.classifier import CONSTANT, Classifier
from flowlab.learn.models.detector import Detector
from flowlab.learn.models.fitting import Question
from flowlab.learn.models.learners.estimator import OwnModel
from flowlab.learn.models.learners.task import Rows
from flowlab.learn.models.novelty import Novelty
from flowlab.learn.models.scores import Scored
from flowlab.learn.models.sieve import fit_sieve
from flowlab.learn.papers.grid import tune_on_grid
from flowlab.learn.recipe import SAME, Recipe
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.own_flows import VALIDATION_ROWS, OwnFlows, Tuned, tune_on
from flowlab.learn.thresholds.policy import Tuning
from flowlab.learn.thresholds.rule import Rule

NAMER_ROWS = 20_000  # of each class. Class weights leave more rows of a flood with nothing to add.
_FOLD_ROWS = 100_000  # of the source, in each of the fits that leave some of the benign traffic out


class Trained(NamedTuple):
    detector: Detector
    tiers: dict[str, Classifier]
    validation: Scored
    own: OwnFlows | None
    tuned: Tuned
    rule: Rule

    @property
    def tuning(self) -> Tuning:
        return self.tuned.tuning

    @property
    def seconds(self) -> float:
        """Spent fitting the classifiers."""
        sieve = self.detector.sieve
        return sum(each.seconds for each in self.tiers.values()) + (sieve.classifier.seconds if sieve else 0)


class Trainer:
    """Keeps only the training and validation rows of the split. Benign traffic joins the training rows."""

    def __init__(
        self,
        examples: Examples,
        split: Split,
        recipe: Recipe,
        seed: int,
        benign_traffic: BenignTraffic | None = None,
    ) -> None:
        self._given, self._recipe, self._seed = (examples, split), recipe, seed
        self._benign_traffic = benign_traffic
        self._examples = examples
        if benign_traffic:
            self._examples = examples.followed_by(benign_traffic.examples(examples.classes))
        self._own = np.arange(len(examples), len(self._examples))
        self._train, self._validation = np.concatenate([split.train, self._own]), split.validation
        self._check_rows()
        self.encoder = self._fit_encoder()
        self._inputs = [
            self.encoder.encode(self._examples.matrix, rows) for rows in (self._train, self._validation)
        ]
        asked = {"staged": ("binary", "fine"), "separate": TIERS, "single": ("fine",)}[recipe.tiers]
        self._questions = {tier: self._question(tier) for tier in asked}

    def train(
        self, kind: str | OwnModel, costs: Costs, validation: Callable[[Detector], Scored] | None = None
    ) -> Trained:
        """`validation` scores all the validation rows, where the examples hold only a sample of them."""
        classes, recipe = self._examples.classes, self._recipe
        kinds = {"fine": recipe.namer} if recipe.tiers == "staged" and recipe.namer != SAME else {}
        tiers = {tier: question.fit(kinds.get(tier, kind)) for tier, question in self._questions.items()}
        gate, sieve = tiers.get("binary"), None
        if gate and recipe.sieve:
            sieve = fit_sieve(self._questions["binary"], gate, len(self.encoder.features))
        detector = Detector(classes, self.encoder, gate, tiers["fine"], sieve, self._novelty)
        flows = validation(detector) if validation else self._scored_validation(detector)
        own = self._cross_fitted(self._benign_traffic, kind, detector) if self._benign_traffic else None
        if recipe.search == "grid":
            tuned = Tuned(tune_on_grid(flows, classes, costs), flows, classes, VALIDATION_ROWS)
        else:
            tuned = tune_on(flows, classes, own, costs)
        rule = Rule(tuned.tuning.policy, recipe.min_confidence, detector.rare_classes)
        return Trained(detector, tiers, flows, own, tuned, rule)

    def _scored_validation(self, detector: Detector) -> Scored:
        flows = self._examples.scored(detector, self._validation)
        return flows._replace(weights=self._weights(self._validation))

    def _cross_fitted(self, traffic: BenignTraffic, kind: str | OwnModel, detector: Detector) -> OwnFlows:
        """Each part of the traffic, as scored by a detector that was fitted on the other parts."""
        (folds, unit), (examples, split) = traffic.folds(), self._thinned()
        scores, count = detector.score(self._examples.matrix, self._own), folds.max() + 1
        for fold in np.unique(folds):
            log.info(f"  Fitting without part {fold + 1} of {count} of the benign traffic's {unit}.")
            rest = Trainer(examples, split, self._recipe, self._seed, traffic.only(folds != fold))
            unseen = rest._for_alerts(kind).score(traffic.matrix, np.flatnonzero(folds == fold))
            # Routes may stay: a staged namer never sees benign flows.
            for name in {"attack", "suspicion"} & scores.arrays.keys():
                scores.arrays[name][folds == fold] = unseen.arrays[name]
        flows = Scored(scores, self._examples.truth[self._own], folds)
        name = f"held-out {unit} of {traffic.name}"
        return OwnFlows(name, flows, detector.classes)

    def _thinned(self) -> tuple[Examples, Split]:
        (examples, split), parts = self._given, []
        weights = examples.weights.copy()
        for rows in (split.train, split.validation):
            places, stand_for = sample(examples.truth[rows], _FOLD_ROWS, self._seed)
            weights[rows[places]] *= stand_for
            parts.append(rows[places])
        kept = np.sort(np.concatenate(parts))
        train, validation = (np.searchsorted(kept, rows) for rows in parts)
        return replace(examples, weights=weights).only(kept), Split(train, validation, train[:0])

    def _for_alerts(self, kind: str | OwnModel) -> Detector:
        """A detector that cannot name its alerts, where that saves a fit."""
        classes = self._examples.classes
        if "binary" in self._questions:
            gate, namer = self._questions["binary"].fit(kind), Classifier(CONSTANT, len(classes), [1])
        else:
            gate, namer = None, self._questions["fine"].fit(kind)
        return Detector(classes, self.encoder, gate, namer, novelty=self._novelty)

    @cached_property
    def _novelty(self) -> Novelty | None:
        if not self._recipe.novelty:
            return None
        examples, rows = self._examples, self._train
        plain, is_own = self._inputs[0][:, : len(self.encoder.features)], np.isin(rows, self._own)
        truth, groups = examples.truth[rows], examples.groups[rows]
        return Novelty.fit(plain, truth, groups, is_own, len(examples.classes), self._seed)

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
        distinct = np.sort(np.unique(fingerprints(matrix)[rows], return_index=True)[1])
        return encoder.with_derived(matrix, rows[distinct], self._examples.truth[rows[distinct]])

    def _question(self, tier_name: str) -> Question:
        """A staged gate has no class weights, to stay a probability. Its namer sees only attacks."""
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
            weights=self._weights(self._train[keep]),
            validation=validation,
            settings=recipe.all_settings,
            seed=self._seed,
            class_weights=recipe.class_weights and (is_namer or not staged),
            smote=recipe.smote,
            text_inputs=[self.encoder.features.index(name) for name in self.encoder.words],
        )

    def _weights(self, rows: Array) -> Array | None:
        weights: Array = self._examples.weights[rows]
        return weights if (weights != 1).any() else None

    def _namer_rows(self, truth: Array) -> Array:
        keep: Array = truth > 0
        if self._recipe.class_weights:
            keep &= (
                np.random.default_rng(self._seed).random(len(truth)) * np.bincount(truth)[truth] < NAMER_ROWS
            )
        return keep
