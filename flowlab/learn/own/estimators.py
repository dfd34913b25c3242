"""The models of a command's `models` argument: our kinds by name, and the user's own estimators."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import TypeAlias

from flowlab.base.errors import FlowlabError
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.splits import Split
from flowlab.learn.models.benign_traffic import BenignTraffic
from flowlab.learn.models.learners.estimator import Estimator, OwnModel
from flowlab.learn.models.learners.kinds import MODELS
from flowlab.learn.models.trainer import Trainer
from flowlab.learn.recipe import Recipe

Models: TypeAlias = str | Estimator | Iterable[str | Estimator] | Mapping[str, Estimator]


def kinds_and_estimators(models: Models | None) -> tuple[list[str] | None, list[OwnModel]]:
    """The names of our kinds, or None to leave them to the recipe; and the estimators."""
    if models is None:
        return None, []
    if isinstance(models, Mapping):
        given = list(models.items())
    else:
        is_one = isinstance(models, str) or hasattr(models, "fit") or not isinstance(models, Iterable)
        given = [(type(each).__name__, each) for each in ([models] if is_one else models)]  # type: ignore[union-attr]
    kinds, own = [each for _, each in given if isinstance(each, str)], list[OwnModel]()
    for name, estimator in given:
        if not isinstance(estimator, str):
            _check(estimator)
            taken = {*MODELS, *(each.name for each in own)}
            names = (f"{name}{f' {number}' * (number > 1)}" for number in count(1))
            own.append(OwnModel(next(each for each in names if each not in taken), estimator))
    return (None if own and not kinds else kinds), own


def _check(estimator: object) -> None:
    answers = any(hasattr(estimator, name) for name in ("predict_proba", "decision_function", "predict"))
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and answers):
        raise FlowlabError(
            f"{estimator!r} is no model. Give one of flowlab's by name, or an object with fit and "
            "predict_proba, such as RandomForestClassifier()."
        )


def plain_trainer(
    examples: Examples, split: Split, recipe: Recipe, seed: int, traffic: BenignTraffic | None = None
) -> Trainer:
    """An estimator gets the inputs of `flowlab.split`, and none of the recipe's additions."""
    plain = replace(
        recipe, tiers="single", sieve=False, novelty=False, derived_inputs=False, class_weights=False
    )
    return Trainer(examples, split, plain, seed, traffic)
