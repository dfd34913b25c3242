"""What a layout of another tool's columns declares. `commands/export.py` lists them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.arrow import from_strings
from flowlab.base.errors import FlowlabError
from flowlab.meter.options import FlowOptions
from flowlab.sources.opened import Dataset
from flowlab.tables.write import Lines

Convert = Callable[[pa.Table, int], pa.Table]  # takes rows, and how many came before them; threads share it


@dataclass(frozen=True)
class Layout:
    name: str  # as in --as NAME
    converter: Callable[[Dataset], Convert]
    sets: tuple[str, ...]  # the feature sets that it reads
    metering: FlowOptions  # how that tool cuts flows, which holds for a capture unless the user differs
    lines: Lines | None = None  # if its text files are not CSV
    # If its text files name no zone: what turns converted rows' times into text, given the zone wanted.
    local_times: Callable[[Dataset, str], Callable[[pa.Table], pa.Table]] | None = None

    def metering_with(self, given: FlowOptions) -> FlowOptions:
        """The user's options, with that tool's where they leave the choice, and with the layout's sets."""
        theirs = {name: value for name, value in vars(self.metering).items() if getattr(given, name) is None}
        sets = given.features if isinstance(given.features, Iterable) else [given.features]
        return replace(given, **theirs, features=(*sets, *self.sets))

    def convert_for(self, dataset: Dataset, zone: str | None) -> Convert:
        """With no `zone`, as for Parquet, times stay times."""
        built = dataset.settings.get("features", ())
        if "source" in dataset.manifest or not set(self.sets) <= set(built):
            raise FlowlabError(
                f"{dataset.folder} lacks the columns of --as {self.name}. Export its captures instead, or "
                f"build it from them with --features {','.join(self.sets)}."
            )
        convert = self.converter(dataset)
        if not (zone and self.local_times):
            return convert
        as_text = self.local_times(dataset, zone)
        return lambda table, rows_before: as_text(convert(table, rows_before))


def with_column(table: pa.Table, name: str, column: pa.Array | pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)


def class_names(flows: pa.Table, unlabelled: str) -> pa.ChunkedArray:
    """Attempts are a class of their own, spelt as Liu et al. do."""
    attempted, nothing, no_label = from_strings([" - Attempted", "", unlabelled])
    endings = pc.if_else(pc.and_(flows["attempted"], flows["is_attack"]), attempted, nothing).fill_null(
        nothing
    )
    return pc.binary_join_element_wise(flows["label"], endings, nothing).fill_null(no_label)
