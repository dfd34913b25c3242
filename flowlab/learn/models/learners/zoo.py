"""What the `zoo` extra adds: CatBoost, TabNet and SMOTE."""

import contextlib
import io
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.models.learners.task import Task, load_arrays, save_arrays

SMOTE_ROWS = 5000
_NEIGHBOURS = 5
_BATCH = 1024


@dataclass(frozen=True)
class CatBoost:
    model: Any
    suffix: ClassVar[str] = ".cbm"

    @classmethod
    def fit(cls, task: Task) -> Self:
        from catboost import CatBoostClassifier

        model = CatBoostClassifier(
            iterations=task.settings["trees"],
            depth=task.settings["depth"],
            learning_rate=task.settings["learning_rate"],
            random_seed=task.seed,
            thread_count=task.threads,
            allow_writing_files=False,
            verbose=False,
        )
        return cls(model.fit(*task.train, sample_weight=task.weights))

    @classmethod
    def load(cls, path: Path) -> Self:
        from catboost import CatBoostClassifier

        return cls(CatBoostClassifier().load_model(str(path), format="cbm"))

    def save(self, path: Path) -> None:
        self.model.save_model(str(path), format="cbm")

    def probabilities(self, inputs: Array) -> Array:
        return np.asarray(self.model.predict_proba(inputs))

    def importance(self) -> Array:
        return np.asarray(self.model.get_feature_importance())


@dataclass(frozen=True)
class TabNet:
    """Saved as plain arrays, because the library's own files are pickles."""

    network: Any
    centre: Array
    spread: Array
    attention: Array
    suffix: ClassVar[str] = ".npz"

    @classmethod
    def fit(cls, task: Task) -> Self:
        from pytorch_tabnet.tab_model import TabNetClassifier

        squashed, targets = np.arcsinh(task.train[0]), task.train[1]
        centre, spread = squashed.mean(axis=0), squashed.std(axis=0) + np.float32(1e-3)
        units = task.settings["units"]
        model = TabNetClassifier(n_d=units, n_a=units, seed=task.seed, verbose=0, device_name="cpu")
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.filterwarnings("ignore", "No early stopping")
            model.fit(
                (squashed - centre) / spread,
                targets,
                weights=0 if task.weights is None else task.weights,
                max_epochs=task.settings["epochs"],
                batch_size=min(_BATCH, len(targets)),
            )
        return cls(model.network.eval(), centre, spread, model.feature_importances_)

    @classmethod
    def load(cls, path: Path) -> Self:
        import torch
        from pytorch_tabnet.tab_network import TabNet as Network

        arrays = load_arrays(path)
        centre, spread, attention = (arrays.pop(name) for name in ("centre", "spread", "attention"))
        width, units = arrays["tabnet.final_mapping.weight"].shape
        network = Network(len(centre), width, units, units, group_attention_matrix=torch.eye(len(centre)))
        network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        return cls(network.eval(), centre, spread, attention)

    def save(self, path: Path) -> None:
        weights = {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}
        save_arrays(
            path, weights | {"centre": self.centre, "spread": self.spread, "attention": self.attention}
        )

    def probabilities(self, inputs: Array) -> Array:
        import torch

        scaled = torch.from_numpy((np.arcsinh(inputs) - self.centre) / self.spread)
        with torch.no_grad():
            logits = torch.cat([self.network(batch)[0] for batch in scaled.split(8 * _BATCH)])
        return np.asarray(logits.softmax(dim=1).numpy())

    def importance(self) -> Array:
        return self.attention


def smote(inputs: Array, targets: Array, text_inputs: list[int], seed: int) -> tuple[Array, Array]:
    """Grow each class of two rows or more to the size of the largest, but not past SMOTE_ROWS."""
    from imblearn.over_sampling import SMOTE, SMOTENC

    counts = np.bincount(targets)
    goal = min(int(counts.max()), SMOTE_ROWS)
    for target in np.flatnonzero((counts > 1) & (counts < goal)):
        options = {
            "sampling_strategy": {target: goal},
            "k_neighbors": min(_NEIGHBOURS, int(counts[target]) - 1),
            "random_state": seed,
        }
        sampler = SMOTENC(text_inputs, **options) if text_inputs else SMOTE(**options)
        inputs, targets = sampler.fit_resample(inputs, targets)
    return inputs, targets
