"""A SOURCE becomes examples: to train on, or to score with a model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.paths import Paths
from flowlab.base.progress import log
from flowlab.dataset.manifest import is_dataset
from flowlab.learn.data.classes import ONLY_BENIGN
from flowlab.learn.data.examples import Examples, examples_of
from flowlab.learn.data.leakage_groups import CONNECTION_COLUMNS
from flowlab.learn.data.matrix import coded, is_learnable, is_text, numbers
from flowlab.learn.data.meaning import Meaning, conformed
from flowlab.learn.data.screening import screened
from flowlab.learn.data.truth import read_truth
from flowlab.learn.models.model import Model
from flowlab.learn.recipe import Recipe
from flowlab.schema.columns import LABEL_COLUMNS
from flowlab.sources.source import Source, open_source
from flowlab.tables.formats import FLOWLAB
from flowlab.tables.options import ReadOptions


def training_examples(sources: Paths, options: ReadOptions, recipe: Recipe) -> tuple[Examples, Meaning]:
    source = _with_own_connections(open_source(sources, options))
    if source.meter == FLOWLAB.meter and source.timeouts is None:
        log.warning("The flows' timeouts differ or are not on record, so this model cannot take captures.")
    meaning, features = Meaning.of(source), _features(source, recipe)
    truth = read_truth(source.table, ONLY_BENIGN, recipe.benign)
    columns = dict(zip(source.table.column_names, source.table.columns, strict=True))
    del source
    _narrow(columns, features)
    examples = examples_of(pa.table(columns), truth, features, attempted_apart=recipe.attempted == "apart")
    _check_trainable(examples, recipe)
    columns.clear()
    pa.default_memory_pool().release_unused()
    examples = screened(examples, recipe)
    if not examples.matrix.names:
        raise FlowlabError(
            "The source has no column to learn from, once identifiers and labels are left out."
        )
    return examples, meaning


def _with_own_connections(source: Source) -> Source:
    """Each dataset numbers its connections anew. Loose files may be pieces of one, so they share numbers."""
    table = source.table
    if len(source.files) == 1 or "connection_id" not in table.column_names:
        return source
    ids = table["connection_id"]
    owners = [number * is_dataset(Path(file)) for number, file in enumerate(source.files, 1)]
    unique = np.repeat(owners, source.file_sizes).astype(np.int64) << 32 | coded(ids)[0]
    column = pa.array(unique, mask=ids.is_null().to_numpy())
    place = table.column_names.index("connection_id")
    return replace(source, table=table.set_column(place, "connection_id", column))


def _narrow(columns: dict[str, pa.ChunkedArray], features: list[str]) -> None:
    """Give back each 64-bit column as its 32-bit copy is made, or both would make the peak of memory."""
    for name in features:
        if not is_text(columns[name].type):
            columns[name] = pa.chunked_array([numbers(columns[name])])
            pa.default_memory_pool().release_unused()


def examples_for(model: Model, sources: Paths, options: ReadOptions, *, attempted_apart: bool) -> Examples:
    source = _with_own_connections(source_for(model, sources, options, (*LABEL_COLUMNS, *CONNECTION_COLUMNS)))
    truth = read_truth(source.table, model.classes, model.benign)
    return examples_of(source.table, truth, model.detector.encoder.features, attempted_apart=attempted_apart)


def source_for(model: Model, sources: Paths, options: ReadOptions, others: tuple[str, ...]) -> Source:
    """The model's features and these other columns, if the features mean what the model's do."""
    source = open_source(sources, options, {*model.detector.encoder.features, *others})
    # Together, datasets of different timeouts have none on record, so each must answer for itself.
    datasets = [file for file in source.files if is_dataset(Path(file))] if len(source.files) > 1 else []
    for file in datasets:
        model.meaning.check(open_source(file, options, columns=()))
    if len(datasets) < len(source.files):
        model.meaning.check(source)
    table = conformed(source.table, model.detector.encoder, source.files[0])
    if partial := [name for name in model.detector.encoder.features if name not in source.feature_names]:
        raise FlowlabError(f"Not every file of the source has the feature '{partial[0]}'. Give files alike.")
    return replace(source, table=table)


def _features(source: Source, recipe: Recipe) -> list[str]:
    for name in recipe.leave_out:
        if name not in (*source.column_names, "src_port"):
            hint = did_you_mean(name, source.feature_names)
            raise FlowlabError(f"The recipe leaves out {name!r}, which the source does not have. {hint}")
    kinds = {field.name: field.type for field in source.table.schema}
    return [
        name
        for name in source.feature_names
        if name not in recipe.leave_out and name in kinds and is_learnable(kinds[name])
    ]


def _check_trainable(examples: Examples, recipe: Recipe) -> None:
    if examples.truth.all():
        raise FlowlabError(
            f"No flow is benign: the labels are {', '.join(map(repr, examples.classes.attacks[:8]))}. "
            "If one of them means benign, name it with --benign."
        )
    if not examples.truth.any():
        raise FlowlabError("Every labelled flow is benign or only attempted, so there is no attack to learn.")
    if recipe.split == "time" and examples.times is None:
        raise FlowlabError("--split time needs a start time for every flow. Use --split grouped.")
