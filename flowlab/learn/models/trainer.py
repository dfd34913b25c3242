"""Training on one split: the encoder, the recipe's questions, and a tuned detector of each kind."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.hashing import hashed
from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import TIERS
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.examples import FOLDS, Examples, folds, sample
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.classifier import CONSTANT, KINDS, Classifier, Question
from flowlab.learn.models.detector import Detector, Sieve
from flowlab.learn.models.learners.scikit import OwnModel
from flowlab.learn.models.novelty import Novelty
from flowlab.learn.models.scores import Scored
from flowlab.learn.recipe import SAME, Recipe
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.paper import tune_on_grid
from flowlab.learn.thresholds.policy import AlertRule
from flowlab.learn.thresholds.tuning import Tuning, tune_on

_NAMER_ROWS = 20_000  # of each class. Class weights leave more rows of a flood with nothing to add.
_FOLD_ROWS = 100_000  # of the source, in each of the fits that leave some of the benign traffic out
_SIEVE = KINDS["xgboost"].defaults | {"trees": 24, "depth": 8, "learning_rate": 0.5, "feature_share": 0.25}
_HIGHEST_CUTOFF = 0.002  # of the sieve
_NOTICED = 0.01  # the P(attack) from which the gate counts as having seen an attack


class Trained(NamedTuple):
    detector: Detector
    tiers: dict[str, Classifier]
    validation: Scored
    own: Scored | None  # the benign traffic, as scored by detectors that were not fitted on it
    tuning: Tuning
    rule: AlertRule
    has_stage: bool

    @property
    def seconds(self) -> float:
        """Spent fitting the classifiers."""
        sieve = self.detector.sieve
        return sum(each.seconds for each in self.tiers.values()) + (sieve.classifier.seconds if sieve else 0)


class Trainer:
    """It is never given test rows. The user's benign traffic joins the training rows."""

    def __init__(
        self,
        train: Examples[Matrix],
        validation: Examples[Matrix],
        recipe: Recipe,
        seed: int,
        benign_traffic: Examples[Matrix] | None = None,
    ) -> None:
        self._given, self._recipe, self._seed = (train, validation), recipe, seed
        self._benign_traffic = benign_traffic
        if benign_traffic is not None:
            train = Examples.joined([train, benign_traffic])
        _check_both_kinds(train, "training")
        _check_both_kinds(validation, "validation")
        self.encoder = Encoder.fit(train.data)
        if recipe.derived_inputs:
            self.encoder = self.encoder.with_derived(train)
        self._train, self._validation = (
            flows.having(self.encoder.encode(flows.data)) for flows in (train, validation)
        )
        asked = {"staged": ("binary", "fine"), "separate": TIERS, "single": ("fine",)}[recipe.tiers]
        self._questions = {tier: self._question(tier) for tier in asked}

    def train(
        self, kind: str | OwnModel, costs: Costs, validation: Callable[[Detector], Scored] | None = None
    ) -> Trained:
        """`validation` scores all the validation rows, where the trainer holds only a sample of them."""
        recipe = self._recipe
        kinds = {"fine": recipe.namer} if recipe.tiers == "staged" and recipe.namer != SAME else {}
        tiers = {tier: question.fit(kinds.get(tier, kind)) for tier, question in self._questions.items()}
        gate = tiers.get("binary")
        sieve = self._sieve(gate) if gate and recipe.sieve else None
        detector = Detector(self._train.classes, self.encoder, gate, tiers["fine"], sieve, self._novelty)
        flows = validation(detector) if validation else detector.scored(self._given[1])
        own = (
            None if self._benign_traffic is None else self._cross_fitted(self._benign_traffic, kind, detector)
        )
        tuning = tune_on_grid(flows, costs) if recipe.search == "grid" else tune_on(flows, own, costs)
        rule = AlertRule(tuning.policy, recipe.min_confidence, detector.rare_classes)
        return Trained(detector, tiers, flows, own, tuning, rule, recipe.stage)

    def _question(self, tier: str) -> Question:
        """A staged gate has no class weights, to stay a probability. Its namer sees only attacks."""
        recipe, train = self._recipe, self._train
        is_staged = recipe.tiers == "staged"
        is_namer = is_staged and tier == "fine"
        if is_namer:
            most = _NAMER_ROWS if recipe.class_weights else len(train)
            places, _ = sample(train.truth, np.array([0, *(most for _ in train.classes.attacks)]), self._seed)
            train = train.only(places)
        return Question(
            name=f"{tier} tier",
            tier=train.classes.tier(tier),
            encoder=self.encoder,
            train=train,
            validation=self._validation,
            settings=recipe.all_settings,
            seed=self._seed,
            class_weights=recipe.class_weights and (is_namer or not is_staged),
            smote=recipe.smote,
        )

    def _sieve(self, gate: Classifier) -> Sieve:
        """The cutoff stays well below every training and validation attack that the gate notices."""
        question = replace(
            self._questions["binary"],
            name="sieve",
            encoder=self.encoder.plain,
            train=self._plain(self._train),
            validation=self._plain(self._validation),
            settings={"xgboost": _SIEVE},
        )
        classifier = question.fit("xgboost")
        attacks = Examples.joined([flows.only(flows.is_attack) for flows in (self._train, self._validation)])
        limits = classifier.probabilities(self._plain(attacks).data)[:, 1] / 2
        low = limits < _HIGHEST_CUTOFF
        noticed = gate.probabilities(attacks.data[low])[:, 1] >= _NOTICED
        return Sieve(classifier, float(limits[low][noticed].min(initial=_HIGHEST_CUTOFF)))

    @cached_property
    def _novelty(self) -> Novelty | None:
        if not self._recipe.novelty:
            return None
        is_own = np.arange(len(self._train)) >= len(self._given[0])
        return Novelty.fit(self._plain(self._train), is_own, self._seed)

    def _plain(self, flows: Examples[Array]) -> Examples[Array]:
        """Without the derived inputs."""
        return flows.having(flows.data[:, : len(self.encoder.features)])

    def _cross_fitted(self, traffic: Examples[Matrix], kind: str | OwnModel, detector: Detector) -> Scored:
        """Each part of the traffic, as scored by a detector that was fitted on the other parts."""
        fold_of, unit = traffic_folds(traffic.groups)
        train, validation = (flows.sample(_FOLD_ROWS, self._seed) for flows in self._given)
        scores = detector.score(traffic.data)
        for fold in np.unique(fold_of):
            log.info(
                f"  Fitting without part {fold + 1} of {fold_of.max() + 1} of the benign traffic's {unit}."
            )
            held = fold_of == fold
            rest = Trainer(train, validation, self._recipe, self._seed, traffic.only(~held))
            unseen = rest._for_alerts(kind).score(traffic.data[held])
            # Routes may stay: a staged namer never sees benign flows.
            for name in {"attack", "suspicion"} & scores.arrays.keys():
                scores.arrays[name][held] = unseen.arrays[name]
        return replace(traffic.having(scores), groups=fold_of, name=f"held-out {unit} of {traffic.name}")

    def _for_alerts(self, kind: str | OwnModel) -> Detector:
        """A detector that cannot name its alerts, where that saves a fit."""
        classes = self._train.classes
        if "binary" in self._questions:
            gate, namer = self._questions["binary"].fit(kind), Classifier(CONSTANT, len(classes), [1])
        else:
            gate, namer = None, self._questions["fine"].fit(kind)
        return Detector(classes, self.encoder, gate, namer, novelty=self._novelty)


def traffic_groups(captures: Array, hosts: Array) -> Array:
    """The groups of benign traffic, from hashes: the capture in the upper half, and the host in the lower."""
    return np.asarray((hashed(captures) << 32) | (hashed(hosts) >> 32)).view(np.int64)


def traffic_folds(groups: Array) -> tuple[Array, str]:
    """Each flow's fold, and what the folds keep whole: captures if there are several, or else hosts."""
    for unit, numbers in (("captures", groups >> 32), ("hosts", groups)):
        if (numbers != numbers[0]).any():
            return folds(numbers), unit
    return folds(np.arange(len(groups)) * FOLDS // len(groups)), "stretches of time"


def _check_both_kinds(flows: Examples[Matrix], part: str) -> None:
    if flows.is_attack.all() or not flows.is_attack.any():
        raise FlowlabError(
            f"The {part} part would hold no {'benign flow' if flows.is_attack.any() else 'attack'}. Training "
            "needs at least three distinct benign connections, and three of one attack class."
        )
