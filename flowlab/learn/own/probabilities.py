"""The probabilities of a user's own model, as our scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import TIERS, Classes
from flowlab.learn.data.parts import Part, Parts
from flowlab.learn.models.scores import Scores
from flowlab.schema.classes import folded, is_benign

_SLACK = 0.01  # for rows that were rounded, or added up in half precision
_BINARY = {"false": 0, "0": 0, "benign": 0, "true": 1, "1": 1, "attack": 1}


class Probabilities(NamedTuple):
    tier: str  # the finest that they tell apart
    validation: Scores
    test: Scores

    @classmethod
    def of(cls, parts: Parts, validation: Any, test: Any, names: Sequence[object] | None) -> "Probabilities":
        tuning = _checked(validation, parts.validation, "validation")
        tested = _checked(test, parts.test, "test")
        headings, test_headings = _headings(validation), _headings(test)
        is_single = np.ndim(validation) == 1 or np.shape(validation)[1] == 1
        if tuning.shape[1] != tested.shape[1] or not (is_single or set(headings) == set(test_headings)):
            raise FlowlabError("'validation' and 'test' must have the same columns.")
        if is_single:
            is_of_benign = any(heading.isalpha() and is_benign(heading) for heading in headings)
            reading = ColumnMeanings("binary", (1, 0) if is_of_benign else (0, 1))
        else:
            if headings != test_headings:
                tested = tested[:, [test_headings.index(heading) for heading in headings]]
            reading = _reading_of(tuning, (headings or None) if names is None else names, parts)
        return cls(reading.tier, *(reading.scores(each, parts.intake.classes) for each in (tuning, tested)))


class ColumnMeanings(NamedTuple):
    """What the columns mean."""

    tier: str
    codes: tuple[int, ...]  # each column's place among the tier's names

    def scores(self, values: Array, classes: Classes) -> Scores:
        """A tier's probability is shared evenly among its classes."""
        tier = classes.tier(self.tier)
        by_name = np.zeros((len(values), len(tier.names)), np.float32)
        by_name[:, self.codes] = values
        attacks = (by_name / np.bincount(tier.of_class))[:, tier.of_class[1:]] + np.finfo(np.float64).tiny
        given_attack = (attacks / attacks.sum(axis=1, keepdims=True)).astype(np.float32)
        attack = values[:, np.array(self.codes) > 0].sum(axis=1).clip(0, 1)
        return Scores(attack, given_attack, classes.route(given_attack))


def _headings(given: Any) -> list[str]:
    """A table's names for its columns. There are none where pandas or Polars only numbered them."""
    headings = getattr(given, "column_names", None) or getattr(given, "columns", [])
    names = list(map(str, headings))
    is_numbered = isinstance(headings, pd.RangeIndex) or names == [f"column_{at}" for at in range(len(names))]
    return [] if is_numbered else names


def _checked(given: Any, part: Part, name: str) -> Array:
    """With a column for each answer. P(attack) alone becomes two."""
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        values = np.zeros(())
    if values.ndim not in (1, 2):
        raise FlowlabError(f"'{name}' must be numbers: give model.predict_proba(parts.{name}.X).")
    if len(values) != len(part):
        raise FlowlabError(
            f"'{name}' has {len(values):,} rows, and the {name} part has {len(part):,}. "
            f"Give one for each row of parts.{name}.X, in its order."
        )
    if values.ndim == 1 or values.shape[1] == 1:
        values = np.column_stack([1 - values, values])
    if (
        not ((values >= -_SLACK) & (values <= 1 + _SLACK)).all()
        or (abs(values.sum(axis=1) - 1) > _SLACK).any()
    ):
        raise FlowlabError(
            f"'{name}' must hold probabilities: from 0 to 1, none missing, with rows that add up to 1. "
            "Put logits through a sigmoid or a softmax."
        )
    return values


def _reading_of(validation: Array, names: Sequence[object] | None, parts: Parts) -> ColumnMeanings:
    """Columns without names are in scikit-learn's order, for `is_attack`, `family` or `label`."""
    classes = parts.intake.classes
    if names is not None:
        if len(names) != validation.shape[1]:
            raise FlowlabError(f"'classes' has {len(names)} names for {validation.shape[1]} columns.")
        return _named([str(name) for name in names], classes)
    families = sorted({classes.families[classes.names.index(name)] for name in parts.classes})
    orders = [each for each in (parts.classes, families, ["0", "1"]) if len(each) == validation.shape[1]]
    if not orders:
        raise FlowlabError(
            f"The probabilities have {validation.shape[1]} columns, and training has {len(parts.classes)} "
            f"classes in {len(families)} families. Name the columns with classes=model.classes_."
        )
    readings = [_named(order, classes) for order in orders]
    best = max(readings, key=lambda reading: _agreement(reading, validation, parts))
    if len({reading.codes for reading in readings}) > 1:
        order = ", ".join(classes.tier(best.tier).names[code] for code in best.codes)
        log.info(f"The columns have no names, and fit the validation labels best as {order}.")
    return best


def _named(names: list[str], classes: Classes) -> ColumnMeanings:
    for tier in reversed(TIERS):
        known = {folded(name): code for code, name in enumerate(classes.tier(tier).names)}
        codes = tuple((_BINARY if tier == "binary" else known).get(folded(name), -1) for name in names)
        if min(codes) == 0 and len(set(codes)) == len(codes):
            return ColumnMeanings(tier, codes)
    stranger = next((name for name in names if name not in classes.names), names[0])
    raise FlowlabError(
        f"The columns must be BENIGN and other labels, or families, each once; {stranger!r} does not fit. "
        f"{did_you_mean(stranger, classes.names)}"
    )


def _agreement(reading: ColumnMeanings, values: Array, parts: Parts) -> float:
    """The mean probability of the right answer."""
    truth = parts.intake.classes.tier(reading.tier).of_class[parts.validation.truth]
    return float((values * (truth[:, None] == reading.codes)).sum(axis=1).mean())
