"""The first reading of a source: every flow's class, and a sample in which to look for leaks."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import ONLY_BENIGN, UNLABELLED
from flowlab.learn.data.matrix import is_text
from flowlab.learn.data.truth import (
    TRUTH_COLUMNS,
    Statement,
    Truth,
    attempted_rows,
    count_statements,
    read_truth,
)
from flowlab.sources.flow_source import FlowSource

SAMPLE_ROWS = 2000  # of each label


@dataclass(frozen=True)
class Survey:
    truth: Truth
    codes: Array  # each flow's class, or UNLABELLED
    attempted: Array
    sample: pa.Table  # labelled flows in the source's order. A column that is text in any file is text here.
    sample_codes: Array


def survey(source: FlowSource, columns: Collection[str], benign: Collection[str]) -> Survey:
    """The sample holds `columns`, and is drawn evenly from each label's flows."""
    counts, numbers = Counter[Statement](), dict[Statement, int]()
    stated, attempted, candidates, draws, rows = [], [], [], [], []
    rng = np.random.default_rng(0)
    for batch in source.batches({*TRUTH_COLUMNS, *columns}, "Reading labels"):
        places, found = count_statements(batch.table, counts)
        stated.append(np.array([numbers.setdefault(each, len(numbers)) for each in found], np.uint16)[places])
        attempted.append(attempted_rows(batch.table))
        # A flow that is too unlucky for the sample now will be so for good, as the counts only grow.
        draw = rng.random(len(batch))
        lucky = np.flatnonzero(draw * np.array([counts[each] for each in found])[places] < SAMPLE_ROWS)
        candidates.append(
            batch.table.select([name for name in source.column_names if name in columns]).take(lucky)
        )
        draws.append(draw[lucky])
        rows.append(batch.offset + lucky)

    truth = read_truth(counts, ONLY_BENIGN, benign, source.meter)
    number_of_row, sampled = np.concatenate(stated), np.concatenate(rows)
    codes = np.array([truth.codes[each] for each in numbers], np.int16)[number_of_row]
    totals = np.array([counts[each] for each in numbers])[number_of_row[sampled]]
    kept = np.flatnonzero((np.concatenate(draws) * totals < SAMPLE_ROWS) & (codes[sampled] != UNLABELLED))
    sample = _joined(candidates).take(kept) if columns else pa.table({})
    return Survey(truth, codes, np.concatenate(attempted), sample, codes[sampled[kept]])


def _joined(tables: list[pa.Table]) -> pa.Table:
    text = {field.name for table in tables for field in table.schema if is_text(field.type)}
    alike = [
        table.cast(
            pa.schema(each.with_type(pa.string()) if each.name in text else each for each in table.schema)
        )
        for table in tables
    ]
    return pa.concat_tables(alike, promote_options="permissive")
