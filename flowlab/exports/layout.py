"""What a layout of another tool's columns declares. `layouts.py` lists them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import pyarrow as pa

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
    notice: str | None = None

    def metering_with(self, given: FlowOptions) -> FlowOptions:
        """The user's options, with that tool's where they leave the choice, and with the layout's sets."""
        theirs = {name: value for name, value in vars(self.metering).items() if getattr(given, name) is None}
        sets = given.features if isinstance(given.features, Iterable) else [given.features]
        return replace(given, **theirs, features=(*sets, *self.sets))

    def convert_for(self, dataset: Dataset) -> Convert:
        built = dataset.settings.get("features", ())
        if "source" in dataset.manifest or not set(self.sets) <= set(built):
            raise FlowlabError(
                f"{dataset.folder} lacks the columns of --as {self.name}. Export its captures instead, or "
                f"build it from them with --features {','.join(self.sets)}."
            )
        return self.converter(dataset)
