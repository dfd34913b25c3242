"""`flowlab.arrays`: flows as padded arrays, for deep models."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Protocol, overload, runtime_checkable

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.options import takes_options
from flowlab.base.progress import log
from flowlab.commands.opening import check_needs_captures, open_source
from flowlab.exports.arrays import SETS, Arrays, Padder
from flowlab.kernels.compiled import Array
from flowlab.labels.options import RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.sources.batching import in_batches
from flowlab.sources.flow_source import FlowSource, Sources
from flowlab.tables.options import ReadOptions


@runtime_checkable
class Part(Protocol):
    """A part of `flowlab.split`."""

    @property
    def source(self) -> FlowSource: ...
    @property
    def rows(self) -> Array: ...
    @property
    def label(self) -> Iterable[str]: ...
    @property
    def family(self) -> Iterable[str]: ...
    @property
    def is_attack(self) -> Iterable[bool]: ...


@overload
def arrays(
    dataset: "Sources | Part", *, only: str | None = None, batch_size: None = None, **options: Any
) -> Arrays: ...
@overload
def arrays(
    dataset: "Sources | Part", *, only: str | None = None, batch_size: int, **options: Any
) -> Iterator[Arrays]: ...
@takes_options
def arrays(
    dataset: "Sources | Part",
    *,
    only: str | None = None,
    batch_size: int | None = None,
    labelling: RuleOptions,
    metering: FlowOptions,
    options: ReadOptions,
) -> Arrays | Iterator[Arrays]:
    """The flows of captures, a dataset or a part of a split, as NumPy arrays by name, in their order.

    "bytes" is uint8 (flows, packets, header + payload), and "sequence" is float32 (flows, packets, 3):
    length, direction and gap. "bytes_lengths" and "sequence_lengths" count the packets before the padding.
    `only` names one of the two sets. There are also "flow_id", "label", "family", "is_attack",
    "attempted" and "is_labelled".

    With `batch_size`, this yields such dictionaries of that many flows, and holds little in memory.
    """
    if only is not None and only not in SETS:
        raise FlowlabError(f"only= cannot be {only!r}. {did_you_mean(only, SETS)}")
    if batch_size is not None and batch_size < 1:
        raise FlowlabError(f"batch_size is {batch_size}; give 1 or more.")
    sets = [only] if only else [*SETS]
    if isinstance(dataset, Part):
        part, source = dataset, dataset.source
    else:
        with_sets = replace(metering, features=metering.features or sets)
        part, source = None, open_source(dataset, options, labelling, with_sets)
    check_needs_captures(source, labelling, metering)
    padder = _padder(source, sets)
    tables = _warning_of_unlabelled(_tables(source, padder.columns, part), source)
    if batch_size:
        return map(padder.arrays, filter(len, in_batches(tables, batch_size)))
    return _whole(map(padder.arrays, tables), len(part.rows) if part else source.row_count())


def _padder(source: FlowSource, sets: list[str]) -> Padder:
    if not all(each.settings for each in source.members):
        raise FlowlabError(
            f"{source.name} is not a dataset. Give the folder that 'flowlab build' wrote, "
            "or rows of flowlab.read(dataset, to='pandas')."
        )
    if len({tuple(each.settings.get("features", ())) for each in source.members}) > 1:
        raise FlowlabError(f"{source.name} were built with different --features. Take them one at a time.")
    padder = Padder(source.members[0].settings.get("features", ()), sets)
    if not padder.sets:
        raise FlowlabError(
            f"{source.name} has no {' or '.join(sets)}. Build it with --features {','.join(sets)}."
        )
    if missing := [name for name in padder.columns if name not in source.column_names]:
        raise FlowlabError(f"{source.name} lacks {', '.join(missing)}. Give it with all its columns.")
    return padder


def _tables(source: FlowSource, columns: list[str], part: Part | None) -> Iterator[pa.Table]:
    """A part's flows take its classes, which may have been merged or renamed."""
    batches = source.batches(columns)
    if part is None:
        yield from (batch.table for batch in batches)
        return
    rows = part.rows
    classes = {name: np.asarray(getattr(part, name)) for name in ("label", "family", "is_attack")}
    for batch in batches:
        start, stop = np.searchsorted(rows, [batch.offset, batch.offset + len(batch)])
        table = batch.table.take(rows[start:stop] - batch.offset)
        for name, values in classes.items():
            place = table.schema.get_field_index(name)
            table = table.set_column(place, name, pa.array(values[start:stop], table.schema[place].type))
        yield table


def _warning_of_unlabelled(tables: Iterable[pa.Table], source: FlowSource) -> Iterator[pa.Table]:
    """No flow may be left out, since the arrays line up with the dataset's rows."""
    unlabelled = rows = 0
    for table in tables:
        unlabelled, rows = unlabelled + table["is_attack"].null_count, rows + len(table)
        yield table
    if 0 < unlabelled < rows:
        log.warning(
            f"{source.name} has no label on {unlabelled:,} of {rows:,} flows, whose 'is_attack' is False. "
            "To train, take the rows of 'is_labelled', or a part of flowlab.split."
        )


def _whole(parts: Iterable[Arrays], rows: int) -> Arrays:
    """Filled in place, since joining the parts would take twice the memory."""
    whole: Arrays = {}
    filled = 0
    for part in parts:
        whole = whole or {name: np.empty((rows, *each.shape[1:]), each.dtype) for name, each in part.items()}
        for name, each in part.items():
            whole[name][filled : filled + len(each)] = each
        filled += len(part["flow_id"])
    return whole
