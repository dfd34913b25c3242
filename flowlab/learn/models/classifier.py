"""The models that a recipe can name: fitting one to a question, its answers, and its files."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict, TypeVar

import numpy as np

from flowlab.base.progress import log, progress
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Tier
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.examples import Examples, folds
from flowlab.learn.extras import require
from flowlab.learn.models.learners.boosters import LightGBM, XGBoost
from flowlab.learn.models.learners.forests import Forest
from flowlab.learn.models.learners.scikit import ESTIMATOR, OwnModel, Scikit
from flowlab.learn.models.learners.task import Learner, Settings, Task
from flowlab.learn.models.learners.zoo import CatBoost, TabNet, smote

_Result = TypeVar("_Result")
_STACKING_FOLDS = 3
_SLOW_ROWS = 100_000  # from here, a log without bars also wants a line for each fit


class LearnerKind(NamedTuple):
    learner: type[Learner]
    defaults: Settings
    module: str = "sklearn"
    extra: str = "train"

    def installed_learner(self) -> type[Learner]:
        require(self.module, self.extra)
        return self.learner


_BOOSTING = {"trees": 150, "learning_rate": 0.1, "feature_share": 1.0, "patience": 0}

KINDS = {
    "xgboost": LearnerKind(XGBoost, {**_BOOSTING, "depth": 6, "min_leaf_weight": 1.0}, "xgboost"),
    "lightgbm": LearnerKind(LightGBM, {**_BOOSTING, "leaves": 31}, "lightgbm"),
    "random-forest": LearnerKind(Forest, {"trees": 100, "depth": 30}),
    "extra-trees": LearnerKind(Forest, {"trees": 100, "depth": 30, "leaves": 4096}),
    "decision-tree": LearnerKind(Forest, {"depth": 10}),
    "adaboost": LearnerKind(Scikit, {"trees": 50, "depth": 3, "learning_rate": 0.5}),
    "naive-bayes": LearnerKind(Scikit, {}),
    "logistic-regression": LearnerKind(Scikit, {"epochs": 200}),
    "mlp": LearnerKind(Scikit, {"epochs": 50, "units": 128}),
    "catboost": LearnerKind(CatBoost, {"trees": 300, "depth": 6, "learning_rate": 0.1}, "catboost", "zoo"),
    "tabnet": LearnerKind(TabNet, {"epochs": 30, "units": 16}, "pytorch_tabnet", "zoo"),
}

VOTE, STACKING = "vote", "stacking"
MEMBERS = ("random-forest", "xgboost", "lightgbm")  # of both
MODELS = (*KINDS, VOTE, STACKING)

# The least and the most that a setting can be. Their type is the setting's.
LIMITS: dict[str, tuple[float, float]] = {
    "trees": (1, 10_000),
    "depth": (1, 100),
    "leaves": (2, 100_000),
    "epochs": (1, 10_000),
    "units": (2, 4096),
    "patience": (0, 10_000),
    "learning_rate": (0.0001, 1.0),
    "feature_share": (0.01, 1.0),
    "min_leaf_weight": (0.0, 1e6),
}

CONSTANT = "constant"  # stands in for any kind when the training rows hold one target
STACKER = "logistic-regression"


class ClassifierEntry(TypedDict):
    kind: str
    width: int
    targets: list[int]
    cutoff: NotRequired[float]  # a sieve's


@dataclass(frozen=True)
class Classifier:
    kind: str
    width: int  # how many targets there are
    targets: list[int]  # those that the training rows held; the others get probability 0
    learner: Learner | None = None  # for stacking, the one that weighs the members
    members: tuple["Classifier", ...] = ()
    seconds: float = 0.0  # spent fitting, members included

    def probabilities(self, inputs: Array) -> Array:
        if self.kind == VOTE:
            return np.asarray(np.mean([member.probabilities(inputs) for member in self.members], axis=0))
        if self.kind == STACKING:
            inputs = side_by_side(self.members, inputs)
        result = np.zeros((len(inputs), self.width))
        if len(inputs):
            result[:, self.targets] = self.learner.probabilities(inputs) if self.learner else 1
        return result

    def importance(self) -> Array | None:
        """Each input's share. An ensemble's is the mean of its members'."""
        if self.members:
            shares = [share for member in self.members if (share := member.importance()) is not None]
            return np.mean(shares, axis=0) if shares else None
        native = self.learner.importance() if self.learner else None
        return native / native.sum() if native is not None and native.sum() > 0 else None

    @property
    def can_be_saved(self) -> bool:
        return not isinstance(self.learner, Scikit) or self.learner.loads_safely()

    def booster(self) -> XGBoost | LightGBM | None:
        """The learner that can give SHAP values: this one, or an ensemble's first."""
        learners = [self.learner, *(member.learner for member in self.members)]
        return next((each for each in learners if isinstance(each, XGBoost | LightGBM)), None)

    def save(self, folder: Path, role: str) -> ClassifierEntry:
        """Write the files, and return the entry for model.json."""
        for member in self.members:
            member.save(folder, f"{role}-{member.kind}")
        if self.learner:
            self.learner.save(folder / f"{role}{self.learner.suffix}")
        return {"kind": self.kind, "width": self.width, "targets": self.targets}

    @classmethod
    def load(cls, folder: Path, role: str, entry: ClassifierEntry) -> "Classifier":
        """File names come from the role and the kind, never from the folder's contents."""
        kind, width, targets = entry["kind"], entry["width"], entry["targets"]
        if not targets or targets != sorted(set(targets) & set(range(width))):
            raise ValueError(f"the {role}'s targets are out of range")
        members = tuple(
            cls.load(folder, f"{role}-{member}", {**entry, "kind": member})
            for member in (MEMBERS if kind in (VOTE, STACKING) else ())
        )
        if kind in (CONSTANT, VOTE):
            return cls(kind, width, targets, members=members)
        learner = (
            Scikit if kind == ESTIMATOR else KINDS[STACKER if kind == STACKING else kind].installed_learner()
        )
        return cls(kind, width, targets, learner.load(folder / f"{role}{learner.suffix}"), members)


def side_by_side(members: tuple[Classifier, ...], inputs: Array) -> Array:
    return np.hstack([member.probabilities(inputs) for member in members])


@dataclass(frozen=True, kw_only=True)
class Question:
    """Such as "attack or not?". It remembers what it has fitted, so a vote costs only its members."""

    name: str
    tier: Tier
    encoder: Encoder
    train: Examples[Array]  # as the encoder gives them
    validation: Examples[Array]
    settings: dict[str, Settings]
    seed: int
    class_weights: bool
    smote: bool = False
    _fitted: dict[str | OwnModel, Classifier] = field(default_factory=dict, init=False)

    def fit(self, kind: str | OwnModel) -> Classifier:
        if kind not in self._fitted:
            self._fitted[kind] = self._fit(kind)
        return self._fitted[kind]

    def _fit(self, kind: str | OwnModel) -> Classifier:
        if len(self._targets) == 1:
            return Classifier(CONSTANT, len(self.tier.names), self._targets)
        members = tuple(map(self.fit, MEMBERS)) if kind in (VOTE, STACKING) else ()
        start, learner = time.perf_counter(), None
        if isinstance(kind, OwnModel):
            kind, learner = self._learn(kind.name, {}, kind.fit)
        elif kind == STACKING:
            learner = self._out_of_fold(members).fit(STACKER).learner
        elif kind != VOTE:
            learner = self._learn(kind, self.settings[kind], KINDS[kind].installed_learner().fit)
        seconds = time.perf_counter() - start + sum(member.seconds for member in members)
        return Classifier(kind, len(self.tier.names), self._targets, learner, members, seconds)

    @cached_property
    def _targets(self) -> list[int]:
        return np.flatnonzero(np.bincount(self.tier.of_class[self.train.truth])).tolist()

    def _learn(self, kind: str, settings: Settings, fit: Callable[[Task], _Result]) -> _Result:
        inputs, targets = self._dense(self.train)
        weights = self.train.weights if self.train.is_sample else None
        if self.smote:  # it evens the classes out, as class weights do
            text_inputs = [self.encoder.features.index(name) for name in self.encoder.words]
            (inputs, targets), weights = smote(inputs, targets, text_inputs, self.seed), None
        if self.class_weights:
            weights = (len(targets) / (len(self._targets) * np.bincount(targets)))[targets]
        if len(targets) >= _SLOW_ROWS:
            log.info(f"  Fitting {kind} ({self.name}) on {len(targets):,} flows.")
        rounds = settings["trees"] if "patience" in settings else None
        with progress(f"Fitting {kind} ({self.name})", rounds) as advance:
            task = Task(
                kind=kind,
                settings=settings,
                seed=self.seed,
                width=len(self._targets),
                names=self.encoder.inputs,
                train=(inputs, targets),
                weights=weights,
                validation=self._dense(self.validation),
                advance=advance,
            )
            return fit(task)

    def _dense(self, flows: Examples[Array]) -> tuple[Array, Array]:
        """Inputs and targets. The libraries want targets without gaps."""
        known = flows.only(np.isin(self.tier.of_class[flows.truth], self._targets))
        return known.data, np.searchsorted(self._targets, self.tier.of_class[known.truth])

    def _out_of_fold(self, members: tuple[Classifier, ...]) -> "Question":
        """The same question, asked of what the members say about training rows that they did not see."""
        train, targets = self.train, self.tier.of_class[self.train.truth]
        fold_of, opinions = folds(train.groups, _STACKING_FOLDS, targets), side_by_side(members, train.data)
        for fold in np.unique(fold_of):
            is_learnable_without = np.isin(targets, targets[fold_of != fold])
            if (held := (fold_of == fold) & is_learnable_without).any():
                rest = replace(self, train=train.only(~held))
                opinions[held] = side_by_side(tuple(map(rest.fit, MEMBERS)), train.data[held])
        validation = self.validation.having(side_by_side(members, self.validation.data))
        return replace(self, train=train.having(opinions), validation=validation, smote=False)
