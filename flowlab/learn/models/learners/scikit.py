"""scikit-learn's other models and the user's own estimators, saved with skops."""

import copy
import threading
import warnings
import zipfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeAlias

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import some
from flowlab.learn.models.learners.boosters import LightGBM, XGBoost
from flowlab.learn.models.learners.forests import Forest
from flowlab.learn.models.learners.task import Learner, Task

ESTIMATOR = "estimator"  # the kind of a user's own, in model.json
_TREE = "sklearn.tree._tree.Tree"
_FORESTS = {
    "RandomForestClassifier": "random-forest",
    "ExtraTreesClassifier": "extra-trees",
    "DecisionTreeClassifier": "decision-tree",
}


class Estimator(Protocol):
    def fit(self, X: Any, y: Any) -> Any: ...


Models: TypeAlias = str | Estimator | Iterable[str | Estimator] | Mapping[str, Estimator]


@dataclass(frozen=True)
class Scikit:
    """It loads only if it is made of the types that skops trusts by itself, or is AdaBoost of sound trees."""

    estimator: Any
    features: list[str] | None = None  # a user's estimator is given a frame with these columns
    width: int = 0  # and may answer with bare targets, of which there are so many
    suffix: ClassVar[str] = ".skops"
    _lock: threading.Lock = field(default_factory=threading.Lock)  # it may not expect threads

    @classmethod
    def fit(cls, task: Task) -> Self:
        from sklearn.exceptions import ConvergenceWarning

        learner, (inputs, targets) = cls(_estimator(task)), task.train
        weights = {"model__sample_weight" if learner._is_scaled else "sample_weight": task.weights}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # `epochs` is a budget, not a promise
            learner._fit(inputs, targets, weights)
        return learner

    @classmethod
    def load(cls, path: Path) -> Self:
        import skops.io

        contents = skops.io.load(path, trusted=[_TREE])
        learner = cls(*contents) if isinstance(contents, tuple) else cls(contents)
        learner._check(path.read_bytes())
        return learner

    def save(self, path: Path) -> None:
        path.write_bytes(self._dumped())

    def loads_safely(self) -> bool:
        try:
            self._check(self._dumped())
        except Exception:  # skops has many ways to say that it cannot hold an object
            return False
        return True

    def probabilities(self, inputs: Array) -> Array:
        """Without `predict_proba`, margins or plain answers stand in. Thresholds need only their order."""
        from scipy.special import softmax

        given = self._given(inputs)
        with nullcontext() if self.features is None else self._lock:
            if hasattr(self.estimator, "predict_proba"):
                return np.asarray(self.estimator.predict_proba(given))
            if not hasattr(self.estimator, "decision_function"):
                return np.eye(self.width)[np.asarray(self.estimator.predict(given), np.intp)]
            margins = self.estimator.decision_function(given)
        if margins.ndim == 1:
            margins = np.column_stack([np.zeros_like(margins), margins])
        return np.asarray(softmax(margins, axis=1))

    def importance(self) -> Array | None:
        if self._is_scaled and hasattr(self.estimator[-1], "coef_"):
            return np.asarray(np.abs(self.estimator[-1].coef_).mean(axis=0))
        shares = getattr(self.estimator, "feature_importances_", None)
        if shares is None or (self.features and len(shares) != len(self.features)):
            return None
        return np.asarray(shares, float)

    @property
    def _is_scaled(self) -> bool:
        """Our own pipelines get arcsinh of the features, which span many orders of magnitude."""
        return self.features is None and hasattr(self.estimator, "steps")

    def _given(self, inputs: Array) -> Any:
        if self.features is None:
            return np.arcsinh(inputs) if self._is_scaled else inputs
        import pandas as pd

        return pd.DataFrame(inputs, columns=self.features)

    def _fit(self, inputs: Array, targets: Array, weights: dict[str, Array | None]) -> None:
        self.estimator.fit(self._given(inputs), targets, **weights)
        last_step = self.estimator[-1] if hasattr(self.estimator, "steps") else self.estimator
        if type(last_step).__name__ == "MLPClassifier":
            vars(last_step).pop("_optimizer", None)  # only further training needs it, and skops refuses it

    def _dumped(self) -> bytes:
        import skops.io

        contents = self.estimator, self.features, self.width
        return bytes(skops.io.dumps(contents, compression=zipfile.ZIP_DEFLATED))

    def _check(self, dumped: bytes) -> None:
        """scikit-learn follows a tree's indices without checking them."""
        import skops.io

        untrusted = set(skops.io.get_untrusted_types(data=dumped))
        if type(self.estimator).__name__ == "AdaBoostClassifier":
            for tree in self.estimator.estimators_:
                _check_tree(tree)
            untrusted.discard(_TREE)
        if untrusted:
            raise ValueError(f"it holds a {min(untrusted)}")


@dataclass(frozen=True, eq=False)
class OwnModel:
    name: str
    estimator: Estimator  # never changed: a copy is fitted

    def __str__(self) -> str:
        return self.name

    def fit(self, task: Task) -> tuple[str, Learner]:
        """The kind under which it is stored: one of ours, if that gives the same probabilities."""
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        estimator = clone(self.estimator, safe=False)
        settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
        unseeded = [
            name for name, value in settings.items() if name.endswith("random_state") and value is None
        ]
        if unseeded:
            estimator.set_params(**dict.fromkeys(unseeded, task.seed))
        is_weighted = task.weights is not None and has_fit_parameter(estimator, "sample_weight")
        learner, (inputs, targets) = Scikit(estimator, task.names, task.width), task.train
        learner._fit(inputs, targets, {"sample_weight": task.weights} if is_weighted else {})
        if ours := _as_ours(estimator):
            few = some(inputs, 1000)
            theirs, converted = learner.probabilities(few), ours[1].probabilities(few)
            if theirs.shape == converted.shape and np.allclose(theirs, converted, atol=1e-6):
                return ours
        return ESTIMATOR, learner


def kinds_and_estimators(
    models: Models | None, reserved: Collection[str]
) -> tuple[list[str] | None, list[OwnModel]]:
    """Our kinds by name, or None to leave them to the recipe; and the user's estimators."""
    if models is None:
        return None, []
    if isinstance(models, Mapping):
        given = list(models.items())
    elif isinstance(models, str) or hasattr(models, "fit") or not isinstance(models, Iterable):
        given = [(type(models).__name__, models)]
    else:
        given = [(type(each).__name__, each) for each in models]
    kinds, own = [each for _, each in given if isinstance(each, str)], list[OwnModel]()
    for name, estimator in given:
        if not isinstance(estimator, str):
            _check_estimator(estimator)
            taken = {*reserved, *(each.name for each in own)}
            names = chain([name], (f"{name} {number}" for number in count(2)))
            own.append(OwnModel(next(each for each in names if each not in taken), estimator))
    return (None if own and not kinds else kinds), own


def _check_estimator(estimator: object) -> None:
    answers = any(hasattr(estimator, name) for name in ("predict_proba", "decision_function", "predict"))
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and answers):
        raise FlowlabError(
            f"{estimator!r} is no model. Give one of flowlab's by name, or an object with fit and "
            "predict_proba, such as RandomForestClassifier()."
        )


def _as_ours(estimator: Any) -> tuple[str, Learner] | None:
    library, name = type(estimator).__module__.partition(".")[0], type(estimator).__name__
    if library == "sklearn" and name in _FORESTS:
        return _FORESTS[name], Forest.of(estimator)
    if library == "lightgbm":
        return "lightgbm", LightGBM(estimator.booster_)
    if library == "xgboost" and estimator.booster != "gblinear":
        booster = copy.copy(estimator.get_booster())
        booster.feature_names = None
        return "xgboost", XGBoost(booster)
    return None


def _estimator(task: Task) -> Any:
    from sklearn import ensemble, linear_model, naive_bayes, neural_network, pipeline, preprocessing, tree

    settings, seeded = task.settings, {"random_state": task.seed}
    if task.kind == "naive-bayes":
        return naive_bayes.GaussianNB()
    if task.kind == "adaboost":
        rounds = {"n_estimators": settings["trees"], "learning_rate": settings["learning_rate"]}
        each = tree.DecisionTreeClassifier(max_depth=settings["depth"])
        return ensemble.AdaBoostClassifier(each, **rounds, **seeded)
    if task.kind == "mlp":
        layers = settings["units"], settings["units"] // 2
        model = neural_network.MLPClassifier(layers, max_iter=settings["epochs"], **seeded)
    else:
        model = linear_model.LogisticRegression(max_iter=settings["epochs"])
    return pipeline.Pipeline([("scaler", preprocessing.StandardScaler()), ("model", model)])


def _check_tree(estimator: Any) -> None:
    if type(estimator).__name__ != "DecisionTreeClassifier":
        raise ValueError(f"it holds a {type(estimator).__name__}")
    if not 0 < estimator.tree_.node_count <= estimator.tree_.capacity:
        raise ValueError("a tree miscounts its nodes")
    Forest.of_trees([estimator.tree_], np.zeros(estimator.n_features_in_)).check()
