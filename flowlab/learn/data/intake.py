"""A labelled source, made ready to split and to train on. Its features stay on disk."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.hashing import hashed
from flowlab.base.parallel import in_order, job_count
from flowlab.base.times import SECOND
from flowlab.context import window
from flowlab.context.contacts import can_count, contacts_of
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import ONLY_BENIGN, Classes
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.inputs import column_roles, columns_to_screen
from flowlab.learn.data.labels import UntrainableError, default_taxonomy, read_labels
from flowlab.learn.data.leaks import screened_places
from flowlab.learn.data.matrix import Matrix, cell_hashes, start_times
from flowlab.learn.data.splits import FlowIndex, Shares, Split, first_of_kind, numbers_of, split_rows
from flowlab.learn.recipe import Recipe
from flowlab.sources.counted import contact_columns, with_counts
from flowlab.sources.flow_source import Batch, FlowSource
from flowlab.tables.roles import Role
from flowlab.truth.label_map import read_label_map

_ENDPOINTS = ("src_ip", "src_port", "dst_ip", "dst_port")


@dataclass(frozen=True, kw_only=True)
class Intake:
    source: FlowSource
    classes: Classes
    spellings: list[dict[str, int]]  # for each class: the source's labels for it, with their numbers of flows
    roles: dict[str, Role]  # of every column
    leaks: dict[str, str]  # the columns that only their values gave away, with the reasons
    index: FlowIndex
    attempted: FlowIndex  # if they are kept apart

    @cached_property
    def features(self) -> list[str]:
        return [name for name, role in self.roles.items() if role.kind == "input"]

    def matrices(self, rows: Array, doing: str) -> Iterator[Matrix]:
        """The features of these rising rows, in at least one batch."""
        for batch in self.source.batches(self.features, doing):
            yield Matrix.of(batch.table, self.features, within(rows, batch.offset, len(batch)))
            if not len(rows):
                break

    def matrix(self, rows: Array) -> Matrix:
        """The features of these rows, in their order."""
        order = np.argsort(rows)
        return Matrix.filled(self.matrices(rows[order], "Reading features"), self.features, order)

    def split(self, index: FlowIndex, method: str, shares: Shares, seed: int) -> Split:
        pairs = zip(self.spellings, self.classes.names, strict=True)
        return split_rows(index, method, shares, seed, [min(labels, default=name) for labels, name in pairs])


def take_in(source: FlowSource, recipe: Recipe) -> Intake:
    if recipe.keeps_counts:
        source = _with_counts(source, recipe)
    labels = read_labels(
        source, ONLY_BENIGN, recipe.benign, recipe.label_map, attempted_apart=recipe.attempted == "apart"
    )
    rows, attempts = numbers_of(labels.is_used), numbers_of(labels.is_apart)
    truth, classes = labels.codes[rows].astype(np.uint8), labels.classes
    _check_trainable(truth, classes)

    places = screened_places(truth)
    screened = table_of(source, rows[places], columns_to_screen(source, recipe))
    roles, leaks = column_roles(
        source, Examples.of(screened, truth[places], classes, rows=rows[places]), recipe
    )
    features = [name for name, role in roles.items() if role.kind == "input"]
    if not features:
        raise FlowlabError(
            "The source has no column to learn from, once identifiers and labels are left out. "
            "Name the honest ones with 'keep' in a --recipe file."
        )

    alone = np.arange(len(attempts))
    attempted = FlowIndex(
        rows=attempts, truth=labels.codes[attempts], connections=alone, twins=alone, services=alone
    )
    spellings = labels.spellings
    del labels  # three bytes a flow, at the peak of memory
    return Intake(
        source=source,
        classes=classes,
        spellings=spellings,
        roles=roles,
        leaks=leaks,
        index=FlowIndex(rows=rows, truth=truth, **_keys(source, rows, features, recipe)),
        attempted=attempted,
    )


def _keys(source: FlowSource, rows: Array, features: list[str], recipe: Recipe) -> dict[str, Array]:
    """What a split must know of these rows, by its name in `FlowIndex`."""
    kinds: dict[str, Any] = {"twins": np.uint64, "connections": np.uint64, "services": np.uint16}
    columns = {*features, *connection_columns(source), "protocol", "dst_port"}
    if recipe.split == "time":
        kinds["times"] = np.int64
        columns.add("start_time")
    if recipe.keeps_counts:
        kinds["windows"] = np.uint64
        columns.update(contact_columns(source))

    def keys_of(batch: Batch) -> dict[str, Array]:
        table, chosen = batch.table, within(rows, batch.offset, len(batch))
        found = {
            "twins": Matrix.of(table, features).fingerprints()[chosen],
            "connections": connections(source, batch)[chosen],
            "services": hashed(cell_hashes(table, "protocol"), cell_hashes(table, "dst_port"))[chosen],
        }
        if "times" in kinds:
            found["times"] = _times(table.take(chosen))
        if "windows" in kinds:
            found["windows"] = hashed(contacts_of(table)["end"][chosen] // (window.SECONDS * SECOND))
        return found

    keys, start = {name: np.empty(len(rows), kind) for name, kind in kinds.items()}, 0
    tasks = (partial(keys_of, batch) for batch in source.batches(columns, "Finding repeated flows"))
    for found in in_order(tasks, job_count(None)):
        for name, values in found.items():
            keys[name][start : start + len(values)] = values
        start += len(found["twins"])
    for name in keys.keys() & {"twins", "connections", "windows"}:
        keys[name] = first_of_kind(keys[name])
    return keys


def _with_counts(source: FlowSource, recipe: Recipe) -> FlowSource:
    if not can_count(contact_columns(source)):
        raise FlowlabError(
            f"The recipe keeps counts across flows, and {source.name} lacks the addresses or readable times "
            "that they need. Take them out of 'keep'."
        )
    if recipe.split == "random":
        raise FlowlabError(
            "The flows of one minute share their counts across flows, so a random split would flatter the "
            "score. Use --split grouped or --split time."
        )
    return with_counts(source)


def check_names(recipe: Recipe, intakes: Collection[Intake]) -> None:
    """A mistyped name would leave its flows in the wrong class. One map may serve many sources, though."""
    written = [label for intake in intakes for label in intake.source.labels]
    known = [name for intake in intakes for name in (*intake.classes.attacks, *intake.classes.families)]
    known += [*written, *filter(None, map(default_taxonomy().canonical, written))]
    are_written = not any(intake.source.has_captures for intake in intakes)  # a pack checks them itself
    read_label_map(recipe.label_map, recipe.benign if are_written else ()).check_against(known)


def table_of(source: FlowSource, rows: Array, columns: Collection[str] | None) -> pa.Table:
    """These columns, or all, of these rising rows. Times that cannot be read are left out."""
    faulty = {name for member in source.members for name in member.faults}
    columns = set(source.column_names if columns is None else columns) - faulty
    if not columns:
        return pa.table({})
    tables = [each.table.take(within(rows, each.offset, len(each))) for each in source.batches(columns)]
    return pa.concat_tables(tables, promote_options="permissive")


def within(rows: Array, offset: int, length: int) -> Array:
    """The places in a batch of those rising rows that it holds."""
    start, end = np.searchsorted(rows, np.array([offset, offset + length], rows.dtype))
    return rows[start:end].astype(np.intp) - offset


def connection_columns(source: FlowSource) -> tuple[str, ...]:
    if all("connection_id" in member.column_names for member in source.members):
        return ("connection_id",)
    return (*_ENDPOINTS, "protocol")


def connections(source: FlowSource, batch: Batch) -> Array:
    """A hash for each flow's connection. A collision could only keep more rows together.

    Other tools do not number connections, so there all flows between two endpoints count as one.
    A flow that has neither a number nor endpoints is a connection of its own.
    """
    table, alone = batch.table, hashed(np.arange(len(batch)) + batch.offset)
    if connection_columns(source) == ("connection_id",):
        # Each dataset numbers its connections anew. Loose files may be pieces of one, so they share numbers.
        owner = np.uint64(batch.file + 1 if source.members[batch.file] in source.datasets else 0)
        known, hashes = table["connection_id"], hashed(cell_hashes(table, "connection_id"), owner)
    elif set(_ENDPOINTS) <= set(table.column_names):
        ends = [cell_hashes(table, name) for name in _ENDPOINTS]
        one, other = hashed(*ends[:2]), hashed(*ends[2:])
        known = table["src_ip"]
        hashes = hashed(np.minimum(one, other), np.maximum(one, other), cell_hashes(table, "protocol"))
    else:
        return alone
    return np.where(known.is_null().to_numpy(), alone, hashes)


def _times(table: pa.Table) -> Array:
    if (times := start_times(table)) is None:
        raise FlowlabError("--split time needs a start time for every flow. Use --split grouped.")
    return times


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
