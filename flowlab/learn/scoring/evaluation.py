"""A model's scores on other flows, and what got worse since an older model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import ExampleBatch
from flowlab.learn.models.model import Model
from flowlab.learn.models.scores import Gathering
from flowlab.learn.models.seen import among
from flowlab.learn.scoring.assessment import assess
from flowlab.learn.scoring.drift import Drift, populations
from flowlab.learn.scoring.results import Against, Assessment
from flowlab.schema.classes import BENIGN, folded


class Candidate(NamedTuple):
    model: Model
    batches: Iterator[ExampleBatch]
    seen: list[Array]  # the fingerprints of the rows that shaped it


class Evaluated(NamedTuple):
    tests: list[Assessment]  # one for each candidate. The rest is about the first.
    unlabelled: int
    seen: int
    new_classes: list[str]
    drift: dict[str, dict[str, float]]


def evaluated(candidates: list[Candidate]) -> Evaluated:
    """All are scored on the same flows: those that shaped none of them."""
    models = [each.model for each in candidates]
    flows, attempts = ([Gathering(model.rule.outcomes) for model in models] for _ in range(2))
    drifts = {name: Drift(each) for name, each in models[0].profiles.items()}
    unlabelled = seen = 0
    for batches in zip(*(each.batches for each in candidates), strict=True):
        pairs = zip(batches, candidates, strict=True)
        known = np.concatenate([batch.rows[among(batch.fingerprints, each.seen)] for batch, each in pairs])
        fresh = [np.flatnonzero(~np.isin(batch.rows, known)) for batch in batches]
        for place, (batch, model) in enumerate(zip(batches, models, strict=True)):
            flows[place].add(batch.scored(model.detector, fresh[place], model.policy.floor))
            attempts[place].add(batch.scored_attempts(model.detector))
        first = batches[0]
        # Seen rows count here: they are the commonest kinds, so the rest alone would look like drift.
        for name, rows in populations(first.truth).items():
            drifts[name].add(first.matrix, rows)
        unlabelled, seen = unlabelled + first.unlabelled, seen + len(first) - len(fresh[0])
    if drifts["all"].flows == seen:
        raise FlowlabError(
            f"All {seen:,} labelled flows have the features of rows that trained or tuned the model, so a "
            "score on them would flatter it. Give flows that it has not seen."
        )
    return Evaluated(
        tests=[
            assess(
                model.rule, flows[place].flows(), attempts[place].flows(), batches[place].classes, model.costs
            )
            for place, model in enumerate(models)
        ],
        unlabelled=unlabelled,
        seen=seen,
        new_classes=list(batches[0].classes.names[len(models[0].classes) :]),
        drift={name: each.indices() for name, each in drifts.items() if each.flows},
    )


def comparison(old_model: str, old: Assessment, new: Assessment, tolerance: float) -> Against:
    """A class got worse if its F1 fell, or the share of its flows that rightly alert or stay quiet."""
    before = {folded(name): scores for name, scores in _class_scores(old).items()}
    classes = {
        name: {"old": before[folded(name)], "new": scores}
        for name, scores in _class_scores(new).items()
        if folded(name) in before
    }
    worse = [
        name
        for name, pair in classes.items()
        if any(pair["old"][key] - pair["new"][key] > tolerance for key in pair["new"])
    ]
    return {"model": old_model, "tolerance": tolerance, "classes": classes, "worse": worse}


def _class_scores(test: Assessment) -> dict[str, dict[str, float]]:
    fine = test["tiers"]["fine"]["classes"]
    return {
        name: {
            "f1": fine[name]["f1"] or 0.0,
            "gate": (count["flows"] - count["alerts"] if name == BENIGN else count["alerts"])
            / count["flows"],
        }
        for name, count in test["alerts"].items()
    }
