"""XGBoost and LightGBM, saved in their own formats."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.learn.models.learners.task import Task


@dataclass(frozen=True)
class XGBoost:
    booster: Any
    suffix: ClassVar[str] = ".ubj"

    def __post_init__(self) -> None:
        self.booster.set_param("nthread", 1)

    @classmethod
    def fit(cls, task: Task) -> Self:
        import xgboost as xgb

        class Progress(xgb.callback.TrainingCallback):
            def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
                task.advance(1)
                return False

        several = {"objective": "multi:softprob", "num_class": task.width}
        parameters = {
            **({"objective": "binary:logistic"} if task.width == 2 else several),
            "tree_method": "hist",
            "max_depth": task.settings["depth"],
            "learning_rate": task.settings["learning_rate"],
            "colsample_bynode": task.settings["feature_share"],
            "min_child_weight": task.settings["min_leaf_weight"],
            "seed": task.seed,
            "nthread": task.threads,
        }
        rows = xgb.QuantileDMatrix(*task.train, weight=task.weights, nthread=task.threads)
        callbacks: list[xgb.callback.TrainingCallback] = [Progress()]
        watched = []
        if task.patience:
            held_out = xgb.DMatrix(*task.validation, nthread=task.threads)
            watched.append((held_out, "validation"))
            callbacks.append(xgb.callback.EarlyStopping(rounds=task.patience, save_best=True))
        rounds = task.settings["trees"]
        return cls(
            xgb.train(parameters, rows, rounds, evals=watched, callbacks=callbacks, verbose_eval=False)
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        import xgboost as xgb

        return cls(xgb.Booster(model_file=bytearray(path.read_bytes())))

    def save(self, path: Path) -> None:
        path.write_bytes(self.booster.save_raw("ubj"))

    def probabilities(self, inputs: Array) -> Array:
        return _as_columns(self.booster.inplace_predict(inputs))

    def importance(self) -> Array:
        gains = self.booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{place}", 0.0) for place in range(self.booster.num_features())])

    def contributions(self, inputs: Array) -> Array:
        import xgboost as xgb

        return _by_target(self.booster.predict(xgb.DMatrix(inputs, nthread=1), pred_contribs=True), inputs)


@dataclass(frozen=True)
class LightGBM:
    booster: Any
    suffix: ClassVar[str] = ".txt"

    @classmethod
    def fit(cls, task: Task) -> Self:
        lgb = _lightgbm()
        several = {"objective": "multiclass", "num_class": task.width}
        parameters = {
            **({"objective": "binary"} if task.width == 2 else several),
            "num_leaves": task.settings["leaves"],
            "learning_rate": task.settings["learning_rate"],
            "feature_fraction_bynode": task.settings["feature_share"],
            "min_data_in_leaf": 3,
            "lambda_l2": 1.0,  # without it, leaves of rare classes diverge
            "seed": task.seed,
            "num_threads": task.threads,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        rows = lgb.Dataset(*task.train, weight=task.weights)
        callbacks, watched = [lambda _round: task.advance(1)], []
        if task.patience:
            watched.append(rows.create_valid(*task.validation))
            callbacks.append(lgb.early_stopping(task.patience, verbose=False))
        return cls(lgb.train(parameters, rows, task.settings["trees"], watched, callbacks=callbacks))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(_lightgbm().Booster(model_str=path.read_text(encoding="utf-8")))

    def save(self, path: Path) -> None:
        path.write_bytes(self.booster.model_to_string().encode())

    def probabilities(self, inputs: Array) -> Array:
        return _as_columns(self.booster.predict(inputs, num_threads=1))

    def importance(self) -> Array:
        return np.asarray(self.booster.feature_importance("gain"))

    def contributions(self, inputs: Array) -> Array:
        return _by_target(self.booster.predict(inputs, pred_contrib=True, num_threads=1), inputs)


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise FlowlabError(f"LightGBM cannot start ({error}). Install OpenMP: libgomp1 or libomp.") from error
    return lightgbm


def _as_columns(predicted: Array) -> Array:
    return predicted if predicted.ndim == 2 else np.column_stack([1 - predicted, predicted])


def _by_target(values: Array, inputs: Array) -> Array:
    """SHAP values shaped (flows, targets, inputs). Two targets share one margin, which favours the second."""
    shaped = values.reshape(len(inputs), -1, inputs.shape[1] + 1)[:, :, :-1]
    return shaped if shaped.shape[1] > 1 else np.concatenate([np.zeros_like(shaped), shaped], axis=1)
