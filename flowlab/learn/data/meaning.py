"""What a model's features mean. The same name from another meter or timeout is another quantity."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.dataset.manifest import is_dataset, read_manifest
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.matrix import is_learnable, is_text
from flowlab.sources.source import Source
from flowlab.tables.formats import FLOWLAB

_BUILD_SETTINGS = ("features", "tunnels", "drop_duplicates")


@dataclass(frozen=True)
class Meaning:
    meter: str
    timeouts: list[float | None] | None  # idle and active; None if the source did not record them
    settings: dict[str, Any]  # the other options of `flowlab build` that change features

    def __post_init__(self) -> None:
        timeouts = [0, 0] if self.timeouts is None else self.timeouts
        if len(timeouts) != 2 or not all(isinstance(each, float | int | None) for each in timeouts):
            raise ValueError("the timeouts are not two numbers")
        if unknown := self.settings.keys() - set(_BUILD_SETTINGS):
            raise ValueError(f"no setting is called {min(unknown)!r}")

    @classmethod
    def of(cls, source: Source) -> "Meaning":
        first = Path(source.files[0])
        settings = read_manifest(first).get("settings", {}) if is_dataset(first) else {}
        kept = {name: settings[name] for name in _BUILD_SETTINGS if settings.get(name, []) != []}
        return cls(source.meter, list(source.timeouts) if source.timeouts else None, kept)

    def check(self, source: Source) -> None:
        """Refuse a source whose features mean something else."""
        other = Meaning.of(source)
        if other.meter != self.meter:
            raise FlowlabError(
                f"The model learnt from flows of {_meter(self)}, and {source.files[0]} holds flows of "
                f"{_meter(other)}, whose features mean something else. Train a model on flows of that meter."
            )
        if self.timeouts and other.timeouts and other.timeouts != self.timeouts:
            raise FlowlabError(
                f"The model learnt from flows cut with {_options(self.timeouts)}, and {source.files[0]} was "
                f"cut with {_options(other.timeouts)}. Build it again with the model's timeouts."
            )
        if (self.timeouts is None) != (other.timeouts is None):
            unknown = source.files[0] if self.timeouts else "the training flows"
            log.warning(f"The timeouts of {unknown} are not on record, so they could not be compared.")
        for name in ("tunnels", "drop_duplicates"):
            if {self.settings.get(name), other.settings.get(name)} == {True, False}:
                log.warning(f"{source.files[0]} and the training flows were built with different '{name}'.")

    def build_options(self) -> dict[str, Any]:
        """The options with which captures give such flows."""
        if self.meter != FLOWLAB.meter or self.timeouts is None:
            origin = "an export that records no timeouts" if self.meter == FLOWLAB.meter else _meter(self)
            raise FlowlabError(
                f"The model learnt from flows of {origin}, so flowlab cannot measure captures for it. "
                "Give it flows of that kind, or train on a dataset from `flowlab build`."
            )
        idle, active = self.timeouts
        return {"idle_timeout": idle, "active_timeout": active or 0, **self.settings}


def conformed(table: pa.Table, encoder: Encoder, origin: str) -> pa.Table:
    """The table, with the model's features in the types that it learnt."""
    if missing := [name for name in encoder.features if name not in table.column_names]:
        raise FlowlabError(
            f"{origin} lacks {len(missing)} of the model's features: {_some(missing)}. "
            "Give it the columns, or the --features, that the model was trained with."
        )
    for name in encoder.features:
        kind, title = table[name].type, f"Column '{name}' of {origin}"
        if not (is_learnable(kind) or pa.types.is_null(kind)):
            raise FlowlabError(f"{title} holds {kind}, and a model takes only numbers and text.")
        if is_text(kind) != (name in encoder.words):
            column = _retyped(table[name], encoder.words.get(name), title)
            table = table.set_column(table.column_names.index(name), name, column)
    return table


def _retyped(column: pa.ChunkedArray, words: list[str] | None, title: str) -> pa.ChunkedArray:
    """A reader must guess the type of a column that is empty, or whose words all look like numbers."""
    found = set(column.cast(pa.string()).drop_null().unique().to_pylist())
    if words is None and found:
        raise FlowlabError(f"{title} holds text, such as {max(found)!r}, where the model learnt numbers.")
    if words is not None and found and found.isdisjoint(words):
        raise FlowlabError(f"{title} holds numbers, where the model learnt text such as {words[-1]!r}.")
    return column.cast(pa.float64() if words is None else pa.string())


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + ", ..." * (len(names) > 5)


def _meter(meaning: Meaning) -> str:
    return "an unknown meter" if meaning.meter == "unknown" else meaning.meter


def _options(timeouts: list[float | None]) -> str:
    return f"--idle-timeout {timeouts[0] or 0:g} --active-timeout {timeouts[1] or 0:g}"
