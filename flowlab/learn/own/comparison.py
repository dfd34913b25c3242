"""A user's probabilities, tuned and scored as our own models are, beside our default one."""

from dataclasses import dataclass, field, replace
from typing import TypedDict

import numpy as np

from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.census import Census
from flowlab.learn.data.classes import TIERS
from flowlab.learn.data.parts import Part, Parts
from flowlab.learn.models.scores import Scored, Scores
from flowlab.learn.models.trainer import Trainer
from flowlab.learn.own.probabilities import Probabilities
from flowlab.learn.recipe import load_recipe
from flowlab.learn.scoring.assessment import assess, describe_tuning
from flowlab.learn.scoring.paired import Difference, differences
from flowlab.learn.scoring.results import Assessment, RecipeEntry, TuningResult
from flowlab.learn.scoring.runs import SplitScorer, recipe_entry
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.own_flows import tune_on
from flowlab.learn.thresholds.policy import GLOBAL
from flowlab.learn.thresholds.rule import Rule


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
    classes = parts.corpus.classes
    tuned = tune_on(_scored(given.validation, parts.validation), classes, None, costs)
    rule, test = Rule(tuned.tuning.policy), _scored(given.test, parts.test)
    assessment = assess(rule, test, test.only(np.arange(0)), classes, costs)
    if given.tier != TIERS[-1]:
        assessment["tiers"] = {
            tier: assessment["tiers"][tier] for tier in TIERS[: TIERS.index(given.tier) + 1]
        }
        assessment["naming"] = {
            "min_confidence": rule.min_confidence,
            "named_share": 0,
            "named_accuracy": None,
            "macro_f1_if_unnamed_is_wrong": None,
        }
    return ScoreResult.of(
        {
            "model": name,
            "recipe": recipe_entry(replace(parts.recipe, seeds=(parts.seed,))),
            "data": parts.census,
            "tuning": describe_tuning(tuned, costs),
            "test": assessment,
            "ours": _ours(parts, rule.policy.alerts(test.scores), costs) if compare else None,
        }
    )


def _scored(scores: Scores, part: Part) -> Scored:
    return Scored(scores, part.truth.astype(np.intp), part.groups.astype(np.intp))


def _ours(parts: Parts, yours: Array, costs: Costs) -> Ours:
    """The model of the split's recipe if that is the default or a change of it, and else the default."""
    recipe = parts.recipe if parts.recipe.extends == "default" else load_recipe("default")
    log.info(f"Training flowlab's own model on the same {len(parts.sample):,} flows, to compare.")
    scorer, classes = SplitScorer(parts), parts.corpus.classes
    trainer = Trainer(scorer.examples, scorer.split, recipe, parts.seed)
    trained = trainer.train(recipe.models[0], costs, scorer.validation)
    test = Scored.joined([batch.scored(trained.detector) for batch in parts.test.batches()])
    alerts = trained.rule.policy.alerts(test.scores)
    return {
        "test": assess(trained.rule, test, test.only(np.arange(0)), classes, costs),
        "differences": differences(yours, alerts, test.truth, test.groups, classes, costs),
    }
