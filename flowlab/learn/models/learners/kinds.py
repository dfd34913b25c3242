"""The models that a recipe can name, with the settings that each takes."""

from typing import NamedTuple

from flowlab.learn.extras import require
from flowlab.learn.models.learners.boosters import LightGBM, XGBoost
from flowlab.learn.models.learners.forests import Forest
from flowlab.learn.models.learners.scikit import Scikit
from flowlab.learn.models.learners.task import Learner, Settings
from flowlab.learn.models.learners.zoo import CatBoost, TabNet


class Kind(NamedTuple):
    learner: type[Learner]
    defaults: Settings
    module: str = "sklearn"
    extra: str = "train"

    def installed_learner(self) -> type[Learner]:
        require(self.module, self.extra)
        return self.learner


_BOOSTING = {"trees": 150, "learning_rate": 0.1, "feature_share": 1.0, "patience": 0}

KINDS = {
    "xgboost": Kind(XGBoost, {**_BOOSTING, "depth": 6, "min_leaf_weight": 1.0}, "xgboost"),
    "lightgbm": Kind(LightGBM, {**_BOOSTING, "leaves": 31}, "lightgbm"),
    "random-forest": Kind(Forest, {"trees": 100, "depth": 30}),
    "extra-trees": Kind(Forest, {"trees": 100, "depth": 30, "leaves": 4096}),
    "decision-tree": Kind(Forest, {"depth": 10}),
    "adaboost": Kind(Scikit, {"trees": 50, "depth": 3, "learning_rate": 0.5}),
    "naive-bayes": Kind(Scikit, {}),
    "logistic-regression": Kind(Scikit, {"epochs": 200}),
    "mlp": Kind(Scikit, {"epochs": 50, "units": 128}),
    "catboost": Kind(CatBoost, {"trees": 300, "depth": 6, "learning_rate": 0.1}, "catboost", "zoo"),
    "tabnet": Kind(TabNet, {"epochs": 30, "units": 16}, "pytorch_tabnet", "zoo"),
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
