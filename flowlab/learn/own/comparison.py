"""A user's probabilities, tuned and scored as our own models are, beside our default one."""

import math
from dataclasses import dataclass, field, replace
from typing import TypedDict

import numpy as np

from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import TIERS
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.parts import Parts
from flowlab.learn.models.trainer import Trainer
from flowlab.learn.own.probabilities import Probabilities
from flowlab.learn.recipe import load_recipe
from flowlab.learn.scoring.assessment import Z_95, assess, describe_tuning
from flowlab.learn.scoring.results import Assessment, Census, RecipeEntry, TuningResult
from flowlab.learn.scoring.runs import SplitScorer, recipe_entry
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.policy import GLOBAL, AlertRule
from flowlab.learn.thresholds.tuning import tune_on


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
    trained = Trainer(*scorer.to_fit, recipe, parts.seed).train(recipe.models[0], costs, scorer.validation)
    test = Examples.joined([trained.detector.scored(batch) for batch in parts.test.batches()])
    return {
        "test": assess(trained.rule, test, test.only(slice(0)), costs),
        "differences": differences(yours, test.having(trained.rule.policy.alerts(test.data)), costs),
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
