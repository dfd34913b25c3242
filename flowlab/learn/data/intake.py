"""A labelled SOURCE as batches of examples, for a trained model to score."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from flowlab.learn.data import leakage_groups
from flowlab.learn.data.classes import UNLABELLED
from flowlab.learn.data.corpus import check_some_labelled
from flowlab.learn.data.examples import ExampleBatch
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.truth import (
    TRUTH_COLUMNS,
    Statement,
    Truth,
    attempted_rows,
    count_statements,
    read_truth,
)
from flowlab.learn.models.model import Model
from flowlab.sources.flow_source import FlowSource, Sources
from flowlab.tables.options import ReadOptions


def example_batches(
    model: Model, sources: Sources, options: ReadOptions, *, attempted_apart: bool
) -> Iterator[ExampleBatch]:
    """At least one, though any may be empty. Their classes are the model's, and then the source's others."""
    source, encoder = model.open(sources, options), model.detector.encoder
    others = {*TRUTH_COLUMNS, *leakage_groups.connection_columns(source)}
    batches = model.meaning.batches(source, encoder, others)
    source.prepare({*encoder.features, *others})
    truth = _truth(model, source)
    usable = attempted = 0
    for batch, table in batches:
        codes = truth.of(batch.table)
        labelled = codes != UNLABELLED
        apart = labelled & attempted_rows(batch.table) & attempted_apart
        rows = np.flatnonzero(labelled & ~apart)
        matrix = Matrix.of(table, encoder.features, None if len(rows) == len(table) else rows)
        yield ExampleBatch(
            matrix=matrix,
            truth=codes[rows],
            classes=truth.classes,
            rows=batch.offset + rows,
            groups=leakage_groups.connections(source, batch)[rows].view(np.int64),
            weights=np.ones(len(rows), np.int64),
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
