"""A user's probabilities, read as our scores, and tuned and scored beside our default model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.progress import log
from flowlab.context.stage import Stage
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import TIERS, Classes
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.parts import Parts, SplitPart
from flowlab.learn.models.scores import Scores
from flowlab.learn.models.trainer import Trainer
from flowlab.learn.recipe import load_recipe
from flowlab.learn.scoring.assessment import Z_95, assess, describe_tuning
from flowlab.learn.scoring.results import Assessment, Census, RecipeEntry, TuningResult
from flowlab.learn.study import SplitScorer, recipe_entry
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import GLOBAL, QUIET, AlertRule
from flowlab.learn.thresholds.tuning import tune_on
from flowlab.schema.classes import folded, is_benign
from flowlab.sources.counted import with_counts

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


def _checked(given: Any, part: SplitPart, name: str) -> Array:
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


class Difference(TypedDict):
    yours: float
    ours: float
    difference: float  # yours less ours
    low: float  # the ends of its 95% interval
    high: float


class Ours(TypedDict):
    test: Assessment
    differences: dict[str, Difference]


class ScoreMetrics(TypedDict):
    """What `flowlab.score` writes as metrics.json."""

    model: str
    recipe: RecipeEntry
    data: Census
    tuning: TuningResult
    test: Assessment  # with only the tiers that the model tells apart
    ours: Ours | None


@dataclass(frozen=True)
class ScoreResult:
    """The rates, the cost and the F1 are those of the test part."""

    threshold: float | None  # on P(attack); None if the thresholds differ by class
    thresholds: dict[str, float]
    cost: float
    detection_rate: float | None
    false_alarm_rate: float | None
    macro_f1: dict[str, float | None]  # by tier
    differences: dict[str, Difference]  # from our default model
    metrics: ScoreMetrics = field(repr=False)

    @classmethod
    def of(cls, metrics: ScoreMetrics) -> "ScoreResult":
        tuning, found = metrics["tuning"], metrics["test"]["detection"]
        return cls(
            threshold=min(tuning["thresholds"].values()) if tuning["policy"] == GLOBAL else None,
            thresholds=tuning["thresholds"],
            cost=found["cost"],
            detection_rate=found["recall"],
            false_alarm_rate=found["false_alarm_rate"],
            macro_f1={name: tier["macro_f1"] for name, tier in metrics["test"]["tiers"].items()},
            differences=metrics["ours"]["differences"] if metrics["ours"] else {},
            metrics=metrics,
        )


def scored_beside_ours(
    name: str, parts: Parts, given: Probabilities, costs: Costs, *, compare: bool
) -> ScoreResult:
    tuning = tune_on(parts.validation.having(given.validation), None, costs)
    rule, test = AlertRule(tuning.policy), parts.test.having(given.test)
    assessment = assess(rule, test, test.only(slice(0)), costs)
    if given.tier != TIERS[-1]:
        assessment["tiers"] = {
            tier: assessment["tiers"][tier] for tier in TIERS[: TIERS.index(given.tier) + 1]
        }
        assessment["naming"] = {
            "min_confidence": rule.min_confidence,
            "named_share": 0,
            "named_accuracy": None,
            "macro_f1_of_likeliest_class": None,
        }
    return ScoreResult.of(
        {
            "model": name,
            "recipe": recipe_entry(replace(parts.recipe, seeds=(parts.seed,))),
            "data": parts.census,
            "tuning": describe_tuning(tuning, costs),
            "test": assessment,
            "ours": _ours(parts, test.having(rule.policy.alerts(test.data)), costs) if compare else None,
        }
    )


def _ours(parts: Parts, yours: Examples[Array], costs: Costs) -> Ours:
    """The model of the split's recipe if that is the default or a change of it, and else the default."""
    recipe = parts.recipe if parts.recipe.extends == "default" else load_recipe("default")
    log.info(f"Training flowlab's own model on the same {len(parts.sample):,} flows, to compare.")
    scorer = SplitScorer(parts)
    if recipe.stage:
        scorer.learn_stage(with_counts(parts.intake.source), Stage())
    trained = Trainer(*scorer.to_fit, recipe, parts.seed).train(recipe.models[0], costs, scorer.validation)
    test = Examples.joined(list(scorer.batches(parts.test, trained.detector, has_stage=recipe.stage)))
    return {
        "test": assess(trained.rule, test, test.only(slice(0)), costs),
        "differences": differences(yours, test.having(trained.rule.outcomes(test.data) != QUIET), costs),
    }


def differences(yours: Examples[Array], ours: Examples[Array], costs: Costs) -> dict[str, Difference]:
    """From two detectors' alerts on the same flows."""
    sides = {"detection_rate": ours.is_attack, "false_alarm_rate": ~ours.is_attack}
    rates = {
        name: _paired(yours.data[rows], ours.data[rows], ours.groups[rows], 1)
        for name, rows in sides.items()
        if rows.any()
    }
    your_cost, our_cost = (costs.of_mistakes(alerts) * len(ours) for alerts in (yours, ours))
    return rates | {"cost": _paired(your_cost, our_cost, ours.groups, costs.fn_cost * len(ours))}


def _paired(yours: Array, ours: Array, groups: Array, mistake: float) -> Difference:
    """Of the means. The standard error is clustered, as the flows of one group succeed or fail together.

    It allows for one more group with a `mistake` in each flow, much as Agresti and Min (2005) do for
    single pairs. Without that, few groups or few disagreements would give an interval of no width.
    """
    each = yours.astype(float) - ours
    mean = float(each.mean())
    shares = np.bincount(np.unique(groups, return_inverse=True)[1], each - mean) / len(each)
    count = len(shares)
    margin = Z_95 * math.sqrt((shares**2).sum() * count / max(count - 1, 1) + (mistake / count) ** 2)
    return {
        "yours": float(yours.mean()),
        "ours": float(ours.mean()),
        "difference": mean,
        "low": mean - margin,
        "high": mean + margin,
    }
