"""A model's scores on other flows, and what got worse since an older model."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.learn.data.examples import ExampleBatch
from flowlab.learn.models.model import HeldOut, Model
from flowlab.learn.models.scores import Gathering, Scored
from flowlab.learn.scoring.assessment import assess
from flowlab.learn.scoring.drift import Drift, populations
from flowlab.learn.scoring.results import Against, Assessment
from flowlab.schema.classes import BENIGN, folded


class Candidate(NamedTuple):
    model: Model
    batches: Iterator[ExampleBatch]
    held_out: HeldOut


class Evaluated(NamedTuple):
    tests: list[Assessment]  # one for each candidate. The rest is about the first.
    unlabelled: int
    seen: int
    new_classes: list[str]
    drift: dict[str, dict[str, float]]


class _ScoredBatch(NamedTuple):
    batch: ExampleBatch
    fresh: Scored
    attempts: Scored


def evaluated(candidates: list[Candidate]) -> Evaluated:
    """All are scored on the same flows: those that shaped none of them."""
    models = [each.model for each in candidates]
    flows, attempts = ([Gathering(model.rule.outcomes) for model in models] for _ in range(2))
    drifts = {name: Drift(each) for name, each in models[0].profiles.items()}
    unlabelled = seen = 0
    every_batch = zip(*(each.batches for each in candidates), strict=True)
    tasks = (partial(_scored, candidates, batches) for batches in every_batch)
    for scored in in_order(tasks, job_count(None)):
        for place, each in enumerate(scored):
            flows[place].add(each.fresh)
            attempts[place].add(each.attempts)
        first = scored[0].batch
        # Seen rows count here: they are the commonest kinds, so the rest alone would look like drift.
        for name, rows in populations(first.truth).items():
            drifts[name].add(first.matrix, rows)
        unlabelled, seen = unlabelled + first.unlabelled, seen + len(first) - len(scored[0].fresh.truth)
    classes = [each.batch.classes for each in scored]
    if drifts["all"].flows == seen:
        raise FlowlabError(
            f"All {seen:,} labelled flows have the features of rows that trained or tuned the model, so a "
            "score on them would flatter it. Give flows that it has not seen."
        )
    return Evaluated(
        tests=[
            assess(model.rule, flows[place].flows(), attempts[place].flows(), classes[place], model.costs)
            for place, model in enumerate(models)
        ],
        unlabelled=unlabelled,
        seen=seen,
        new_classes=list(classes[0].names[len(models[0].classes) :]),
        drift={name: each.indices() for name, each in drifts.items() if each.flows},
    )


def _scored(candidates: list[Candidate], batches: Sequence[ExampleBatch]) -> list[_ScoredBatch]:
    """The batches hold the same flows, as each candidate reads them."""
    pairs = list(zip(candidates, batches, strict=True))
    known = np.concatenate([batch.rows[each.held_out.shaped_by(batch.matrix)] for each, batch in pairs])
    scored = []
    for (model, _, _), batch in pairs:
        fresh = batch.scored(model.detector, np.flatnonzero(~np.isin(batch.rows, known)), model.policy.floor)
        scored.append(_ScoredBatch(batch, fresh, batch.scored_attempts(model.detector)))
    return scored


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
