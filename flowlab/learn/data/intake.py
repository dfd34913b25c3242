"""A labelled SOURCE as batches of examples, for a trained model to score."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import Paths
from flowlab.dataset.manifest import is_dataset
from flowlab.learn.data import leakage_groups
from flowlab.learn.data.classes import UNLABELLED
from flowlab.learn.data.corpus import check_some_labelled
from flowlab.learn.data.examples import ExampleBatch, start_times
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.meaning import conformed
from flowlab.learn.data.truth import (
    TRUTH_COLUMNS,
    Statement,
    Truth,
    attempted_rows,
    count_statements,
    read_truth,
)
from flowlab.learn.models.model import Model
from flowlab.sources.flow_source import FlowSource, Sources, open_flows
from flowlab.sources.source import Source, open_source
from flowlab.tables.options import ReadOptions


def example_batches(
    model: Model, sources: Sources, options: ReadOptions, *, attempted_apart: bool
) -> Iterator[ExampleBatch]:
    """At least one, though any may be empty. Their classes are the model's, and then the source's others."""
    source, encoder = open_flows(sources, options, benign=model.benign), model.detector.encoder
    for each in source.each_file():
        model.meaning.check(each)  # type: ignore[arg-type]
    truth = _truth(model, source)
    columns = {*encoder.features, *TRUTH_COLUMNS, *leakage_groups.connection_columns(source), "start_time"}
    usable = attempted = 0
    for batch in source.batches(columns, "Scoring flows"):
        table, codes = conformed(batch.table, encoder, source.files[batch.file]), truth.of(batch.table)
        labelled = codes != UNLABELLED
        apart = labelled & attempted_rows(table) & attempted_apart
        rows, times = np.flatnonzero(labelled & ~apart), start_times(table)
        matrix = Matrix.of(table, encoder.features, None if len(rows) == len(table) else rows)
        yield ExampleBatch(
            matrix=matrix,
            truth=codes[rows],
            classes=truth.classes,
            rows=batch.offset + rows,
            groups=leakage_groups.connections(source, batch)[rows].view(np.int64),
            fingerprints=leakage_groups.fingerprints(matrix),
            weights=np.ones(len(rows), np.int64),
            times=None if times is None else times[rows],
            attempted=Matrix.of(table, encoder.features, np.flatnonzero(apart)),
            attempted_truth=codes[apart],
            unlabelled=int((~labelled).sum()),
        )
        usable, attempted = usable + len(rows), attempted + int(apart.sum())
    check_some_labelled(source.row_count(), usable, attempted)


def _truth(model: Model, source: FlowSource) -> Truth:
    """What a label means can depend on the others, so all are read first."""
    counts = Counter[Statement]()
    for batch in source.batches(TRUTH_COLUMNS, "Reading labels"):
        count_statements(batch.table, counts)
    return read_truth(counts, model.classes, model.benign, source.meter)


def examples_for(
    model: Model, sources: Sources, options: ReadOptions, *, attempted_apart: bool
) -> ExampleBatch:
    """All the batches as one."""
    batches = list(example_batches(model, sources, options, attempted_apart=attempted_apart))
    joined: dict[str, Any] = {"classes": batches[0].classes, "unlabelled": sum(b.unlabelled for b in batches)}
    for name in ("matrix", "attempted"):
        pieces = [getattr(batch, name) for batch in batches]
        joined[name] = Matrix.joined(pieces, pieces[0].names, sum(map(len, pieces)))
    for name in ("truth", "rows", "groups", "fingerprints", "weights", "attempted_truth"):
        joined[name] = np.concatenate([getattr(batch, name) for batch in batches])
    return ExampleBatch(**joined)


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
