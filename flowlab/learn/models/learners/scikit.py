"""scikit-learn's other models, saved with skops."""

import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.models.learners.forests import LEAF
from flowlab.learn.models.learners.task import Task

# Beyond scikit-learn's estimators and numpy's arrays, which skops trusts, a file may hold only this.
_TRUSTED = ["sklearn.tree._tree.Tree"]


@dataclass(frozen=True)
class Scikit:
    estimator: Any
    suffix: ClassVar[str] = ".skops"

    @classmethod
    def fit(cls, task: Task) -> Self:
        from sklearn.exceptions import ConvergenceWarning

        estimator = _estimator(task)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # `epochs` is a budget, not a promise
            if _is_scaled(estimator):
                estimator.fit(
                    np.arcsinh(task.train.inputs), task.train.targets, model__sample_weight=task.weights
                )
                vars(estimator[-1]).pop("_optimizer", None)  # only further training would need it
            else:
                estimator.fit(*task.train, sample_weight=task.weights)
        return cls(estimator)

    @classmethod
    def load(cls, path: Path) -> Self:
        import skops.io

        estimator = skops.io.load(path, trusted=_TRUSTED)
        _check(estimator)
        return cls(estimator)

    def save(self, path: Path) -> None:
        import skops.io

        skops.io.dump(self.estimator, path, compression=zipfile.ZIP_DEFLATED)

    def probabilities(self, inputs: Array) -> Array:
        return np.asarray(
            self.estimator.predict_proba(np.arcsinh(inputs) if _is_scaled(self.estimator) else inputs)
        )

    def importance(self) -> Array | None:
        if _is_scaled(self.estimator) and hasattr(self.estimator[-1], "coef_"):
            return np.asarray(np.abs(self.estimator[-1].coef_).mean(axis=0))
        return getattr(self.estimator, "feature_importances_", None)


def _estimator(task: Task) -> Any:
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.naive_bayes import GaussianNB
    from sklearn.tree import DecisionTreeClassifier

    if task.kind == "naive-bayes":
        return GaussianNB()
    if task.kind == "adaboost":
        return AdaBoostClassifier(
            DecisionTreeClassifier(max_depth=task.settings["depth"]),
            n_estimators=task.settings["trees"],
            learning_rate=task.settings["learning_rate"],
            random_state=task.seed,
        )
    return _scaled(task)


def _scaled(task: Task) -> Any:
    """These get arcsinh of the features, which span many orders of magnitude."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    epochs = task.settings["epochs"]
    if task.kind == "mlp":
        units = task.settings["units"]
        model = MLPClassifier((units, units // 2), max_iter=epochs, random_state=task.seed)
    else:
        model = LogisticRegression(max_iter=epochs)
    return Pipeline([("scaler", StandardScaler()), ("model", model)])


def _is_scaled(estimator: Any) -> bool:
    return hasattr(estimator, "steps")


def _check(estimator: Any) -> None:
    """Accept only what `fit` makes. scikit-learn follows a tree's indices without checking them."""
    kind = type(estimator).__name__
    if kind == "Pipeline":
        steps = [type(step).__name__ for _, step in estimator.steps]
        if steps not in (["StandardScaler", "LogisticRegression"], ["StandardScaler", "MLPClassifier"]):
            raise ValueError(f"it holds the steps {steps}")
    elif kind == "AdaBoostClassifier":
        for tree in estimator.estimators_:
            _check_tree(tree)
    elif kind != "GaussianNB":
        raise ValueError(f"it holds a {kind}")


def _check_tree(estimator: Any) -> None:
    if type(estimator).__name__ != "DecisionTreeClassifier":
        raise ValueError(f"it holds a {type(estimator).__name__}")
    tree, inputs = estimator.tree_, estimator.n_features_in_
    if not 0 < tree.node_count <= tree.capacity:
        raise ValueError("a tree miscounts its nodes")
    splits = np.flatnonzero(tree.children_left != LEAF)
    children = np.stack([tree.children_left[splits], tree.children_right[splits]])
    features = tree.feature[splits]
    if ((children <= splits) | (children >= tree.node_count) | (features < 0) | (features >= inputs)).any():
        raise ValueError("a tree points outside itself")
