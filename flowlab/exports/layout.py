"""What a layout of another tool's columns declares. `commands/export.py` lists them.

Layouts give Arrow no Python values, since it would then take a third of a second to import pandas.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base import arrow, arrow_views
from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.meter.options import FlowOptions
from flowlab.schema.columns import BASE_IDENTIFIERS, FEATURE_SETS, LABEL_COLUMNS
from flowlab.sources.opened import Dataset
from flowlab.tables.write import Lines

Convert = Callable[[pa.Table, int], pa.Table]  # takes rows, and how many came before them; threads share it
Cell = tuple[str, Array | pa.Array | pa.ChunkedArray]  # a title and its column
Cells = Iterator[Cell]


@dataclass(frozen=True)
class Layout:
    name: str  # as in --as NAME
    converter: Callable[[Dataset, str | None], Convert]  # takes the zone of local times, or None for Parquet
    feature_set: str
    metering: FlowOptions  # how that tool cuts flows, which holds for a capture unless the user differs
    features: Collection[str] = ("protocol", "src_port", "dst_port")  # those of the 71 that it reads
    lines: Lines | None = None  # if its text files are not CSV

    def metering_with(self, given: FlowOptions) -> FlowOptions:
        """The user's options, with that tool's where they leave the choice, and with the layout's set."""
        theirs = {name: value for name, value in vars(self.metering).items() if getattr(given, name) is None}
        sets = given.features if isinstance(given.features, Iterable) else [given.features]
        return replace(given, **theirs, features=(*sets, self.feature_set))

    def columns_in(self, dataset: Dataset) -> list[str]:
        if "source" in dataset.manifest or self.feature_set not in dataset.settings.get("features", ()):
            raise FlowlabError(
                f"{dataset.folder} lacks the columns of --as {self.name}. Export its captures instead, or "
                f"build it from them with --features {self.feature_set}."
            )
        of_set = (feature.name for feature in FEATURE_SETS[self.feature_set])
        wanted = {*BASE_IDENTIFIERS, *self.features, *of_set, *LABEL_COLUMNS}
        return [name for name in dataset.column_names if name in wanted]


def numbers(table: pa.Table, name: str) -> Array:
    return arrow_views.values(table[name].combine_chunks())


def table_of(cells: Iterable[Cell]) -> pa.Table:
    return pa.table(
        {title: arrow.from_numpy(cell) if isinstance(cell, np.ndarray) else cell for title, cell in cells}
    )


def endpoints(table: pa.Table, direction: str, with_ports: Collection[int], titles: Iterable[str]) -> Cells:
    """An address and a port for each end. The server comes first where the column `direction` is 1."""
    is_turned, has_ports = numbers(table, direction) == 1, np.isin(numbers(table, "protocol"), [*with_ports])
    columns = []
    for ours, other in (("src", "dst"), ("dst", "src")):
        address = pc.if_else(arrow.from_numpy(is_turned), table[f"{other}_ip"], table[f"{ours}_ip"])
        port = np.where(is_turned, numbers(table, f"{other}_port"), numbers(table, f"{ours}_port"))
        columns += [address, np.where(has_ports, port, 0)]
    return zip(titles, columns, strict=True)


def class_names(flows: pa.Table, unlabelled: str | None = None) -> pa.ChunkedArray:
    """Attempts are a class of their own, spelt as Liu et al. do."""
    attempted, nothing, no_label = arrow.from_strings([" - Attempted", "", unlabelled or ""])
    endings = pc.if_else(pc.and_(flows["attempted"], flows["is_attack"]), attempted, nothing)
    names = pc.binary_join_element_wise(flows["label"], endings.fill_null(nothing), nothing)
    return names.fill_null(no_label) if unlabelled else names
