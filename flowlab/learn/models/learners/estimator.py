"""A user's own scikit-learn-style classifier."""

import copy
import threading
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.models.learners.boosters import LightGBM, XGBoost
from flowlab.learn.models.learners.forests import Forest
from flowlab.learn.models.learners.task import Learner, Task

ESTIMATOR = "estimator"  # its kind in model.json
_FORESTS = {
    "RandomForestClassifier": "random-forest",
    "ExtraTreesClassifier": "extra-trees",
    "DecisionTreeClassifier": "decision-tree",
}


class Estimator(Protocol):
    def fit(self, X: Any, y: Any) -> Any: ...


@dataclass(frozen=True, eq=False)
class OwnModel:
    name: str
    estimator: Estimator  # never changed: a copy is fitted
    features: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.name

    def fit(self, task: Task) -> "tuple[str, Learner | Fitted]":
        """The kind under which it is stored: one of ours, if that gives the same probabilities."""
        import pandas as pd
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        estimator, features = clone(self.estimator, safe=False), list(self.features)
        settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
        if unseeded := [
            name for name, value in settings.items() if name.endswith("random_state") and value is None
        ]:
            estimator.set_params(**dict.fromkeys(unseeded, task.seed))
        is_weighted = task.weights is not None and has_fit_parameter(estimator, "sample_weight")
        weights = {"sample_weight": task.weights} if is_weighted else {}
        estimator.fit(pd.DataFrame(task.train.inputs, columns=features), task.train.targets, **weights)
        last_step = estimator[-1] if hasattr(estimator, "steps") else estimator
        if type(last_step).__name__ == "MLPClassifier":
            vars(last_step).pop("_optimizer", None)  # only further training needs it, and skops refuses it
        fitted = Fitted(estimator, features, task.width)
        inputs = task.train.inputs[:: len(task.train.inputs) // 1000 + 1]
        if ours := _as_ours(estimator):
            theirs, converted = fitted.probabilities(inputs), ours[1].probabilities(inputs)
            if theirs.shape == converted.shape and np.allclose(theirs, converted, atol=1e-6):
                return ours
        return ESTIMATOR, fitted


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


@dataclass(frozen=True)
class Fitted:
    """It is saved with skops, and loads only if it is made of the types that skops trusts by itself."""

    estimator: Any
    features: list[str]
    width: int
    suffix: ClassVar[str] = ".skops"
    _lock: threading.Lock = field(default_factory=threading.Lock)  # it may not expect threads

    @classmethod
    def load(cls, path: Path) -> Self:
        import skops.io

        return cls(*skops.io.load(path))

    def save(self, path: Path) -> None:
        import skops.io

        skops.io.dump(self._contents, path, compression=zipfile.ZIP_DEFLATED)

    @property
    def _contents(self) -> tuple[Any, list[str], int]:
        return self.estimator, self.features, self.width

    def loads_safely(self) -> bool:
        import skops.io

        try:
            return not skops.io.get_untrusted_types(data=skops.io.dumps(self._contents))
        except Exception:  # skops has many ways to say that it cannot hold an object
            return False

    def probabilities(self, inputs: Array) -> Array:
        """Without `predict_proba`, margins or plain answers stand in. Thresholds need only their order."""
        import pandas as pd
        from scipy.special import softmax

        frame = pd.DataFrame(inputs, columns=self.features)
        with self._lock:
            if hasattr(self.estimator, "predict_proba"):
                return np.asarray(self.estimator.predict_proba(frame))
            if not hasattr(self.estimator, "decision_function"):
                return np.eye(self.width)[np.asarray(self.estimator.predict(frame), np.intp)]
            margins = self.estimator.decision_function(frame)
        return np.asarray(
            softmax(np.column_stack([0 * margins, margins]) if margins.ndim == 1 else margins, 1)
        )

    def importance(self) -> Array | None:
        shares = getattr(self.estimator, "feature_importances_", None)
        return np.asarray(shares, float) if shares is not None and len(shares) == len(self.features) else None
