"""A labelled source, made ready to train on. Its features stay on disk, unless they are few."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.kernels.compiled import Array
from flowlab.learn.data import leakage_groups
from flowlab.learn.data.classes import UNLABELLED, Classes
from flowlab.learn.data.examples import start_times
from flowlab.learn.data.matrix import Matrix, is_text
from flowlab.learn.data.screening import column_roles, columns_to_sample
from flowlab.learn.data.splits import FlowIndex, numbers_of
from flowlab.learn.data.survey import survey
from flowlab.learn.data.truth import Truth
from flowlab.learn.recipe import Recipe
from flowlab.sources.flow_source import Batch, FlowSource
from flowlab.tables.roles import Role

HELD_VALUES = 50_000_000  # up to this many, the features stay in memory: 200 MB


class UntrainableError(FlowlabError):
    """The labels leave nothing to tell apart."""


class Features:
    """The inputs of any rows of a source."""

    def __init__(self, source: FlowSource, names: list[str], text: set[str]) -> None:
        self.source, self.names, self._text = source, names, text.intersection(names)
        self.has_text = bool(self._text)
        self.file_starts: list[int] = []  # the row at which each file begins
        self.held: list[tuple[int, Matrix]] = []  # every batch with its offset, or none

    def of(self, table: pa.Table, rows: Array | None = None) -> Matrix:
        return Matrix.of(table, self.names, rows, self._text)

    def matrices(self, rows: Array, doing: str) -> Iterator[Matrix]:
        """Those of these rising rows, a batch at a time."""
        if not len(rows):
            yield self.of(pa.table({name: pa.nulls(0) for name in self.names}))
        elif self.held:
            yield from (matrix.only(within(rows, offset, len(matrix))) for offset, matrix in self.held)
        else:
            for batch in self.source.batches(self.names, doing):
                yield self.of(batch.table, within(rows, batch.offset, len(batch)))

    def matrix(self, rows: Array) -> Matrix:
        return Matrix.joined(self.matrices(rows, "Reading features"), self.names, len(rows))


def within(rows: Array, offset: int, length: int) -> Array:
    """The places in a batch of those rising rows that it holds."""
    start, end = np.searchsorted(rows, np.array([offset, offset + length], rows.dtype))
    return rows[start:end].astype(np.intp) - offset


@dataclass(frozen=True, kw_only=True)
class Corpus:
    features: Features
    truth: Truth
    roles: dict[str, Role]  # of every column
    leaks: dict[str, str]  # the columns that only their values gave away, with the reasons
    index: FlowIndex
    attempted: FlowIndex  # if they are kept apart
    unlabelled: int

    @property
    def source(self) -> FlowSource:
        return self.features.source

    @property
    def classes(self) -> Classes:
        return self.truth.classes


def read_corpus(source: FlowSource, recipe: Recipe) -> Corpus:
    source.prepare(source.column_names)
    found = survey(source, columns_to_sample(source, recipe), recipe.benign)
    labelled = found.codes != UNLABELLED
    apart = labelled & found.attempted & (recipe.attempted == "apart")
    used = labelled & ~apart
    check_some_labelled(len(used), int(used.sum()), int(apart.sum()))
    truth = found.codes[used].astype(np.uint8)
    _check_trainable(truth, found.truth.classes)
    roles, leaks = column_roles(source, found, recipe)
    names = [name for name, role in roles.items() if role.kind == "input"]
    if not names:
        raise FlowlabError(
            "The source has no column to learn from, once identifiers and labels are left out."
        )
    features = Features(source, names, {each.name for each in found.sample.schema if is_text(each.type)})
    alone = np.arange(apart.sum())
    return Corpus(
        features=features,
        truth=found.truth,
        roles=roles,
        leaks=leaks,
        index=_index(features, used, truth, with_times=recipe.split == "time"),
        attempted=FlowIndex(
            rows=numbers_of(apart), truth=found.codes[apart], connections=alone, twins=alone, services=alone
        ),
        unlabelled=len(labelled) - int(labelled.sum()),
    )


def check_some_labelled(flows: int, usable: int, attempted: int) -> None:
    if not usable:
        wanted = "labelled and more than attempted" if attempted else "labelled"
        raise UntrainableError(
            f"Of the source's {flows:,} flows, none is {wanted}. "
            "Label them with `flowlab label` and a rule pack that covers their time."
        )


def _check_trainable(truth: Array, classes: Classes) -> None:
    if truth.all():
        raise UntrainableError(
            f"No flow is benign: the labels are {', '.join(map(repr, classes.attacks[:8]))}. "
            "If one of them means benign, name it with --benign."
        )
    if not truth.any():
        raise UntrainableError(
            "Every labelled flow is benign or only attempted, so there is no attack to learn."
        )


class _Keys(NamedTuple):
    fingerprints: Array
    connections: Array
    services: Array
    times: Array


def _index(features: Features, used: Array, truth: Array, *, with_times: bool) -> FlowIndex:
    source, count = features.source, len(truth)
    holds_all = len(used) * len(features.names) <= HELD_VALUES

    def read(batch: Batch) -> tuple[int, int, Matrix, _Keys]:
        matrix, chosen = features.of(batch.table), used[batch.offset : batch.offset + len(batch)]
        times = start_times(batch.table.filter(chosen)) if with_times else np.zeros(0, np.int64)
        if times is None:
            raise FlowlabError("--split time needs a start time for every flow. Use --split grouped.")
        keys = _Keys(
            leakage_groups.fingerprints(matrix)[chosen],
            leakage_groups.connections(source, batch)[chosen],
            leakage_groups.services(batch.table)[chosen],
            times,
        )
        return batch.file, batch.offset, matrix, keys

    columns = {*features.names, *leakage_groups.connection_columns(source), "protocol", "dst_port"}
    batches = source.batches(columns | ({"start_time"} if with_times else set()), "Finding repeated flows")
    twins, connections = np.empty(count, np.uint64), np.empty(count, np.uint64)
    services, times, start = np.empty(count, np.uint16), np.empty(count * with_times, np.int64), 0
    for file, offset, matrix, keys in in_order((partial(read, batch) for batch in batches), job_count(None)):
        place = slice(start, start + len(keys.services))
        twins[place], connections[place], services[place], times[place] = keys
        start = place.stop
        if file == len(features.file_starts):
            features.file_starts.append(offset)
        if holds_all:
            features.held.append((offset, matrix))
    twins = leakage_groups.first_of_kind(twins)
    return FlowIndex(
        connections=leakage_groups.first_of_kind(connections),
        twins=twins,
        rows=numbers_of(used),
        truth=truth,
        services=services,
        times=times if with_times else None,
    )
