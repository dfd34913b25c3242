"""A model's scores on other flows, and what got worse since an older model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.learn.data.seen import Seen
from flowlab.learn.models.model import LabelledBatch, Model, labelled_batches
from flowlab.learn.models.scores import Gathering, Scored
from flowlab.learn.scoring.assessment import assess
from flowlab.learn.scoring.drift import Drift, populations
from flowlab.learn.scoring.results import Against, Assessment, Evaluation
from flowlab.schema.classes import BENIGN, folded
from flowlab.sources.flow_source import FlowSource


def evaluated(
    names: list[str], models: list[Model], memories: list[Seen], source: FlowSource, tolerance: float
) -> Evaluation:
    """Of a model, and perhaps an older one, on the flows that shaped neither. The first reads the labels."""
    first = models[0]
    alike = [replace(model, benign=first.benign, label_map=first.label_map) for model in models]
    readings = [labelled_batches(model, source, attempted_apart=first.attempted_apart) for model in alike]

    def score(batches: Sequence[LabelledBatch]) -> tuple[LabelledBatch, list[list[Scored]]]:
        pairs = zip(memories, batches, strict=True)
        known = np.concatenate([flows.rows[seen.shaped(flows.data)] for seen, (flows, *_) in pairs])
        scored = []
        for model, batch in zip(models, batches, strict=True):
            fresh = batch.flows.only(~np.isin(batch.flows.rows, known))
            scored.append(
                [
                    each.having(model.scores(each.data, batch.counted(each)))
                    for each in (fresh, batch.attempts)
                ]
            )
        return batches[0], scored

    gatherings = [
        (Gathering(model.rule.own_outcomes), Gathering(model.rule.own_outcomes)) for model in models
    ]
    drifts, attempted = {name: Drift(each) for name, each in first.profiles.items()}, 0
    tasks = (partial(score, batches) for batches in zip(*readings, strict=True))
    for (flows, attempts, _), scored in in_order(tasks, job_count(None)):
        for gathering, each in zip(chain(*gatherings), chain(*scored), strict=True):
            gathering.add(each)
        # Seen rows count here: they are the commonest kinds, so the rest alone would look like drift.
        for name, rows in populations(flows.truth).items():
            drifts[name].add(flows.data, rows)
        attempted += len(attempts)
    test, *older = (
        assess(model.rule, fresh.flows(), tried.flows(), model.costs)
        for model, (fresh, tried) in zip(models, gatherings, strict=True)
    )
    used = drifts["all"].flows
    if not test["flows"]:
        raise FlowlabError(
            f"All {used:,} labelled flows have the features of rows that trained or tuned the model, so a "
            "score on them would flatter it. Give flows that it has not seen."
        )
    return {
        "model": names[0],
        "sources": [path.name for path in source.paths] or list(source.files),
        "test": test,
        "unlabelled": source.row_count() - used - attempted,
        "seen": used - test["flows"],
        "remembers_rows": all(len(seen.train) for seen in memories),
        "new_classes": list(flows.classes.names[len(first.classes) :]),
        "drift": {name: each.indices() for name, each in drifts.items() if each.flows},
        "against": comparison(names[1], older[0], test, tolerance) if older else None,
    }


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
