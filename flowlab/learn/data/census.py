"""What became of a source's columns, labels and flows: the `data` section of metrics.json."""

from typing import NotRequired, TypedDict

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.corpus import Corpus
from flowlab.learn.data.fairness import unfairness
from flowlab.learn.data.splits import Split, sizes_of
from flowlab.learn.recipe import Recipe


class ClassCount(TypedDict):
    family: str
    train: int
    validation: int
    test: int


class ColumnRole(TypedDict):
    role: str
    reason: str


class Census(TypedDict):
    """Every flow is in one part, or is left out for one reason. Models of 0.1.0 lack the optional keys."""

    sources: list[str]
    features: list[str]
    screened_columns: dict[str, str]  # those that only their values gave away, with the reasons
    parts: dict[str, int]
    left_out: dict[str, int]
    classes: dict[str, ClassCount]
    columns: NotRequired[dict[str, ColumnRole]]
    labels: NotRequired[dict[str, dict[str, int]]]  # for a merged or renamed class: its labels, with flows
    sampled: NotRequired[dict[str, int]]  # for a class that was not fitted on whole: the flows that were
    unfair: NotRequired[list[str]]


def census(corpus: Corpus, split: Split, fitted_truth: Array, recipe: Recipe) -> Census:
    classes, source = corpus.classes, corpus.source
    train, validation, test = (sizes_of(corpus.index.truth[flows], len(classes)).tolist() for flows in split)
    fitted = np.bincount(fitted_truth, minlength=len(classes)).tolist()
    return {
        "sources": [path.name for path in source.paths] or list(source.files),
        "features": corpus.features.names,
        "screened_columns": corpus.leaks,
        "parts": {part: len(flows) for part, flows in split._asdict().items()},
        "left_out": {
            "unlabelled": corpus.unlabelled,
            "attempted": len(corpus.attempted),
            "repeats of another part": len(corpus.index) - sum(map(len, split)),
        },
        "classes": {
            name: {"family": family, "train": train[code], "validation": validation[code], "test": test[code]}
            for code, (name, family) in enumerate(zip(classes.names, classes.families, strict=True))
        },
        "columns": {name: {"role": role.kind, "reason": role.reason} for name, role in corpus.roles.items()},
        "labels": {
            name: labels
            for name, labels in zip(classes.names, corpus.truth.labels, strict=True)
            if labels.keys() - {name, ""}
        },
        "sampled": {
            name: fitted[code] for code, name in enumerate(classes.names) if fitted[code] < train[code]
        },
        "unfair": unfairness(corpus.index, split, classes, recipe.split, recipe.shares),
    }
