"""A SOURCE becomes examples: to train on, or to score with a model."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.paths import Paths, StrPath
from flowlab.base.progress import log
from flowlab.dataset.parts import FLOWS
from flowlab.dataset.source import Source, open_source
from flowlab.features.catalogue import LABEL_COLUMNS
from flowlab.learn.classes import ONLY_BENIGN
from flowlab.learn.examples import Examples, examples_of
from flowlab.learn.kinship import CONNECTION_COLUMNS
from flowlab.learn.matrix import is_text, numbers
from flowlab.learn.meaning import Meaning, conformed
from flowlab.learn.model import Model
from flowlab.learn.recipe import Recipe
from flowlab.learn.truth import read_truth
from flowlab.tables.formats import FLOWLAB
from flowlab.tables.options import ReadOptions


def training_examples(sources: Paths, options: ReadOptions, recipe: Recipe) -> tuple[Examples, Meaning]:
    source = open_source(sources, options)
    if source.meter == FLOWLAB.meter and source.timeouts is None:
        log.warning("The flows' timeouts differ or are not on record, so this model cannot take captures.")
    meaning, features = Meaning.of(source), _features(source, recipe)
    truth = read_truth(source.table, ONLY_BENIGN, recipe.benign)
    columns = dict(zip(source.table.column_names, source.table.columns, strict=True))
    del source
    _narrow(columns, features)
    apart, screen = recipe.attempted == "apart", recipe.screen_columns
    examples = examples_of(pa.table(columns), truth, features, attempted_apart=apart, screen=screen)
    _check_trainable(examples, recipe)
    columns.clear()
    pa.default_memory_pool().release_unused()
    return examples, meaning


def _narrow(columns: dict[str, pa.ChunkedArray], features: list[str]) -> None:
    """Give back each 64-bit column as its 32-bit copy is made, or both would make the peak of memory."""
    for name in features:
        if not is_text(columns[name].type):
            columns[name] = pa.chunked_array([numbers(columns[name]).astype(np.float32)])
            pa.default_memory_pool().release_unused()


def examples_for(model: Model, sources: Paths, options: ReadOptions, *, attempted_apart: bool) -> Examples:
    source = source_for(model, sources, options, (*LABEL_COLUMNS, *CONNECTION_COLUMNS))
    truth = read_truth(source.table, model.classes, model.benign)
    return examples_of(source.table, truth, model.detector.encoder.features, attempted_apart=attempted_apart)


def source_for(model: Model, sources: Paths, options: ReadOptions, others: tuple[str, ...]) -> Source:
    """The model's features and these other columns, if the features mean what the model's do."""
    source = open_source(sources, options, {*model.detector.encoder.features, *others})
    model.meaning.check(source)
    table = conformed(source.table, model.detector.encoder, source.files[0])
    if partial := [name for name in model.detector.encoder.features if name not in source.feature_names]:
        raise FlowlabError(f"Not every file of the source has the feature '{partial[0]}'. Give files alike.")
    return replace(source, table=table)


def check_apart(out: StrPath, inputs: Iterable[StrPath]) -> None:
    """Not even --force may replace an input, or put a stray file among a dataset's flows."""
    target = Path(out).resolve()
    for each in (Path(path).resolve() for path in inputs):
        if each.is_relative_to(target) or target.is_relative_to(each / FLOWS):
            raise FlowlabError(f"--out {out} is also an input, or holds one. Choose another.")


def _features(source: Source, recipe: Recipe) -> list[str]:
    for name in recipe.leave_out:
        if name not in (*source.column_names, "src_port"):
            hint = did_you_mean(name, source.feature_names)
            raise FlowlabError(f"The recipe leaves out {name!r}, which the source does not have. {hint}")
    kinds = {field.name: field.type for field in source.table.schema}
    return [
        name
        for name in source.feature_names
        if name not in recipe.leave_out and name in kinds and _is_learnable(kinds[name])
    ]


def _is_learnable(kind: pa.DataType) -> bool:
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return is_text(kind) or any(test(kind) for test in numeric)


def _check_trainable(examples: Examples, recipe: Recipe) -> None:
    if not examples.matrix.names:
        raise FlowlabError(
            "The source has no column to learn from, once identifiers and labels are left out."
        )
    if examples.truth.all():
        raise FlowlabError(
            f"No flow is benign: the labels are {', '.join(map(repr, examples.classes.attacks[:8]))}. "
            "If one of them means benign, name it with --benign."
        )
    if not examples.truth.any():
        raise FlowlabError("Every labelled flow is benign or only attempted, so there is no attack to learn.")
    if recipe.split == "time" and examples.times is None:
        raise FlowlabError("--split time needs a start time for every flow. Use --split grouped.")
