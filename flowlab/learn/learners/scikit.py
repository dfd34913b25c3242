"""scikit-learn's models, saved with skops."""

import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from flowlab.base.compiled import Array
from flowlab.learn.learners.task import Task

# Beyond scikit-learn's estimators and numpy's arrays, which skops trusts, a file may hold only this.
_TRUSTED = ["sklearn.tree._tree.Tree"]
_LEAF = -1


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
        if hasattr(self.estimator, "n_jobs"):
            self.estimator.n_jobs = 1  # threads would add the trees' votes in any order, and so round anew
        return np.asarray(
            self.estimator.predict_proba(np.arcsinh(inputs) if _is_scaled(self.estimator) else inputs)
        )

    def importance(self) -> Array | None:
        if _is_scaled(self.estimator) and hasattr(self.estimator[-1], "coef_"):
            return np.asarray(np.abs(self.estimator[-1].coef_).mean(axis=0))
        return getattr(self.estimator, "feature_importances_", None)


def _estimator(task: Task) -> Any:
    from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
    from sklearn.naive_bayes import GaussianNB
    from sklearn.tree import DecisionTreeClassifier

    settings, seed = task.settings, task.seed
    match task.kind:
        case "naive-bayes":
            return GaussianNB()
        case "decision-tree":
            return DecisionTreeClassifier(max_depth=settings["depth"], random_state=seed)
        case "random-forest" | "extra-trees":
            forest = RandomForestClassifier if task.kind == "random-forest" else ExtraTreesClassifier
            return forest(
                settings["trees"], max_depth=settings["depth"], n_jobs=task.threads, random_state=seed
            )
        case "adaboost":
            tree = DecisionTreeClassifier(max_depth=settings["depth"])
            rate = settings["learning_rate"]
            return AdaBoostClassifier(
                tree, n_estimators=settings["trees"], learning_rate=rate, random_state=seed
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
    elif kind in ("RandomForestClassifier", "ExtraTreesClassifier", "AdaBoostClassifier"):
        for tree in estimator.estimators_:
            _check_tree(tree, estimator)
    elif kind != "GaussianNB":
        _check_tree(estimator, estimator)


def _check_tree(estimator: Any, owner: Any) -> None:
    if type(estimator).__name__ not in ("DecisionTreeClassifier", "ExtraTreeClassifier"):
        raise ValueError(f"it holds a {type(estimator).__name__}")
    tree, inputs = estimator.tree_, owner.n_features_in_
    if not 0 < tree.node_count <= tree.capacity:
        raise ValueError("a tree miscounts its nodes")
    splits = np.flatnonzero(tree.children_left != _LEAF)
    children = np.stack([tree.children_left[splits], tree.children_right[splits]])
    features = tree.feature[splits]
    if ((children <= splits) | (children >= tree.node_count) | (features < 0) | (features >= inputs)).any():
        raise ValueError("a tree points outside itself")
