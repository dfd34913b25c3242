"""A model keeps its answers for some made-up flows, and must give them again whenever it is loaded."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.models.learners.boosters import XGBoost
from flowlab.learn.models.model import Model
from flowlab.learn.scoring.drift import Drift

_ROWS = 24
# XGBoost 3.1 began to save its starting score as a list. Earlier versions take that for 0.5, without a word.
_LISTS_ITS_START = (3, 1)


def probe(model: Model) -> Array:
    """Probabilities, with the sieve and without. Parts that do not fit each other also fail here."""
    matrix, rows, answers = _made_up_flows(model), np.arange(_ROWS), []
    Drift(model.profiles["benign"]).add(matrix, rows)
    for detector in (model.detector, replace(model.detector, sieve=None)):
        scores = detector.score(matrix, rows)
        answers += [scores.attack, scores.given_attack.max(axis=1)]
    return np.concatenate(answers)


def check_predicts_as_saved(
    model: Model, saved: list[float] | None, versions: dict[str, str], folder: Path
) -> None:
    """A model of release 0.1.0 kept no answers, so for it only the one known fault can be ruled out."""
    answers = probe(model)
    if saved is None:
        is_faithful = not _is_misread(model, versions)
    else:
        pairs = (answers, saved), (1 - answers, 1 - np.array(saved))
        is_faithful = all(np.allclose(now, then, rtol=1e-3, atol=1e-6) for now, then in pairs)
    if not is_faithful:
        used = ", ".join(f"{name} {version}" for name, version in versions.items() if name != "flowlab")
        raise FlowlabError(
            f"With the libraries installed here, {folder} would give other probabilities than when it was "
            f"saved. Install the versions that trained it ({used}), or train it again."
        )


def _made_up_flows(model: Model) -> Matrix:
    """Each feature walks through its training deciles, or its commonest words, at a pace of its own."""
    encoder, profile = model.detector.encoder, model.profiles["all"]
    values = np.empty((len(encoder.features), _ROWS), np.float32)
    for place, name in enumerate(encoder.features):
        bins = profile[name]["bins"]
        steps = (np.arange(_ROWS) * (1 + place % 3) // 2) % len(bins)
        values[place] = steps if name in encoder.words else np.take(bins, steps)
    return Matrix(encoder.features, values, {name: profile[name]["bins"] for name in encoder.words})


def _is_misread(model: Model, versions: dict[str, str]) -> bool:
    detector = model.detector
    classifiers = filter(None, (detector.sieve and detector.sieve.classifier, detector.gate, detector.namer))
    if not any(isinstance(each.booster(), XGBoost) for each in classifiers):
        return False
    import xgboost

    saved_by = [_minor(version) for name, version in versions.items() if name.startswith("xgboost")]
    return _minor(xgboost.__version__) < _LISTS_ITS_START <= max(saved_by, default=())


def _minor(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
