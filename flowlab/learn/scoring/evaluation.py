"""A model's scores on other flows, and what got worse since an older model."""

from typing import Any

import numpy as np

from flowlab.learn.data.examples import ExampleBatch
from flowlab.learn.models.model import Model
from flowlab.learn.scoring.assessment import assess
from flowlab.learn.scoring.drift import drift, populations
from flowlab.schema.classes import BENIGN, folded


def evaluation(model: Model, examples: ExampleBatch) -> dict[str, Any]:
    flows = examples.scored(model.detector, np.arange(len(examples.truth)))
    return {
        "test": assess(model, flows, examples.scored_attempts(model.detector), examples.classes),
        "unlabelled": examples.unlabelled,
        "new_classes": list(examples.classes.names[len(model.classes) :]),
        "drift": {
            name: drift(model.profiles[name], examples.matrix, rows)
            for name, rows in populations(np.arange(len(examples.truth)), examples.truth).items()
            if len(rows)
        },
    }


def comparison(old: dict[str, Any], new: dict[str, Any], tolerance: float) -> dict[str, Any]:
    """A class got worse if its F1 fell, or the share of its flows that the gate decides rightly."""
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
    return {"tolerance": tolerance, "classes": classes, "worse": worse}


def _class_scores(test: dict[str, Any]) -> dict[str, dict[str, float]]:
    fine = test["tiers"]["fine"]["classes"]
    return {
        name: {
            "f1": fine[name]["f1"],
            "gate": (count["flows"] - count["alerts"] if name == BENIGN else count["alerts"])
            / count["flows"],
        }
        for name, count in test["alerts"].items()
    }
