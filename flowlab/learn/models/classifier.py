"""The models that a recipe can name, and a fitted one of any kind with its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.extras import require
from flowlab.learn.models.learners.boosters import LightGBM, XGBoost
from flowlab.learn.models.learners.forests import Forest
from flowlab.learn.models.learners.scikit import ESTIMATOR, Scikit
from flowlab.learn.models.learners.task import Learner, Settings
from flowlab.learn.models.learners.zoo import CatBoost, TabNet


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
