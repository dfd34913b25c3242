"""What a model's features mean. The same name from another meter or timeout is another quantity."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.context.window import NAMES
from flowlab.exports.cicflowmeter import MeterFeatures
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.matrix import is_learnable, is_text
from flowlab.meter.options import FlowOptions
from flowlab.schema.columns import FEATURE_SETS
from flowlab.sources.captures import Metering
from flowlab.sources.counted import with_counts
from flowlab.sources.flow_source import Batch, FlowSource
from flowlab.sources.timeouts import fitting_timeouts
from flowlab.tables.formats import CORRECTED_CICFLOWMETER, FLOWLAB
from flowlab.tables.options import ReadOptions

_BUILD_SETTINGS = ("features", "tunnels", "drop_duplicates")
_ONLY_IN_TODAYS_LAYOUT = {"total_connection_flow_time", "bwd_act_data_pkts", "bwd_seg_size_min"}
_SWITCHES = {"tunnels": "--no-tunnels", "drop_duplicates": "--keep-duplicates"}  # each turns its setting off


@dataclass(frozen=True)
class Meaning:
    meter: str
    timeouts: list[float | None] | None  # idle and active; None if the source did not record them
    settings: dict[str, Any]  # the other options of `flowlab build` that change features
    # For flowlab's flows without a record: the options that would have given them, as read off the rows.
    assumed: dict[str, Any] | None = None
    other_meters: tuple[str, ...] = ()  # what the training flows' meter may have been called since

    def __post_init__(self) -> None:
        timeouts = [0, 0] if self.timeouts is None else self.timeouts
        if len(timeouts) != 2 or not all(isinstance(each, float | int | None) for each in timeouts):
            raise ValueError("the timeouts are not two numbers")
        known = {*_BUILD_SETTINGS, "idle_timeout", "active_timeout"}
        if unknown := {*self.settings, *(self.assumed or ())} - known:
            raise ValueError(f"no setting is called {min(unknown)!r}")

    @classmethod
    def of(cls, source: FlowSource) -> "Meaning":
        settings = source.members[0].settings
        kept = {name: settings[name] for name in _BUILD_SETTINGS if settings.get(name, []) != []}
        return cls(source.meter, list(source.timeouts) if source.timeouts else None, kept)

    @classmethod
    def for_training(cls, source: FlowSource, features: Collection[str]) -> "Meaning":
        meaning = cls.of(source)
        if source.meter != FLOWLAB.meter or source.timeouts:
            return meaning
        if (timeouts := fitting_timeouts(source)) is None:
            log.warning(
                "The flows' timeouts differ or are not on record, so this model cannot take captures."
            )
            return meaning
        log.info(
            f"The flows record no timeouts. They fit {_options(list(timeouts))}, so captures will be cut so."
        )
        sets = [
            name for name, columns in FEATURE_SETS.items() if any(each.name in features for each in columns)
        ]
        options = {"idle_timeout": timeouts.idle, "active_timeout": timeouts.active or 0, "features": sets}
        return replace(meaning, assumed=options)

    def read_options(self, options: ReadOptions, encoder: Encoder) -> ReadOptions:
        """So that a table's columns have the names that the model learnt."""
        if self.meter == "unknown" and self.other_meters:
            return replace(options, keep=(*options.keep, *encoder.features))
        return options

    def metering(self, more_sets: Collection[str] = ()) -> Metering:
        """How captures are measured for this model. If they cannot be, it refuses when it is shown one."""

        def refuse(_traffic: object) -> None:
            self.build_options()

        try:
            options = self.build_options()
        except FlowlabError:
            return Metering(choose=refuse)
        features = [*options.pop("features", ()), *more_sets]
        return Metering(FlowOptions(features=features, **options))

    def batches(
        self, source: FlowSource, encoder: Encoder, others: Collection[str]
    ) -> Iterator[tuple[Batch, pa.Table]]:
        """Each, and its table with the model's features and those of `others` that the source has."""
        if not set(encoder.features).isdisjoint(NAMES):
            source = with_counts(source)
        if self._can_convert(source):
            converters = [self.converter(encoder, name) for name in source.files]
            batches = source.batches(None, "Scoring flows")
            return ((batch, converters[batch.file](batch.table)) for batch in batches)
        self._check(source, encoder)
        wanted = {*encoder.features, *others}.intersection(source.column_names)
        batches = source.batches(wanted, "Scoring flows")
        return ((batch, conformed(batch.table, encoder, source.files[batch.file])) for batch in batches)

    def _can_convert(self, source: FlowSource) -> bool:
        """Whether these are datasets that were built as captures are measured for CICFlowMeter's models."""
        if self.meter != CORRECTED_CICFLOWMETER.meter or len(source.datasets) < len(source.members):
            return False
        timeouts = [MeterFeatures.OPTIONS["idle_timeout"], MeterFeatures.OPTIONS["active_timeout"]]
        return all(
            (each.meter, each.timeouts) == (FLOWLAB.meter, timeouts)
            and set(MeterFeatures.FEATURES) <= set(each.settings.get("features", ()))
            and not each.settings.get("drop_duplicates")
            for each in map(Meaning.of, source.each_file())
        )

    def _check(self, source: FlowSource, encoder: Encoder) -> None:
        """Refuse a source whose features mean something else, or that lacks one."""
        warnings: dict[str, str] = {}
        for each in source.each_file():  # together, files of different timeouts have none on record
            warnings |= self._compare(Meaning.of(each), each.name)
            counts = [name for name in NAMES if name in source.column_names]
            _check_has([*each.column_names, *counts], encoder, each.name)
        for warning in () if source.has_captures and self.assumed else warnings.values():
            log.warning(warning)

    def build_options(self) -> dict[str, Any]:
        """The options of `flowlab.flows` with which captures give such flows, after `converter`."""
        if self.meter == CORRECTED_CICFLOWMETER.meter:
            return {"features": MeterFeatures.FEATURES, **MeterFeatures.OPTIONS}
        if self.assumed:
            return _as_options(self.assumed | self.settings)
        if self.meter != FLOWLAB.meter or self.timeouts is None:
            origin = "an export that records no timeouts" if self.meter == FLOWLAB.meter else _meter(self)
            raise FlowlabError(
                f"The model learnt from flows of {origin}, so flowlab cannot measure captures for it. "
                "Give it flows of that kind, or train on a dataset from 'flowlab build' or on the improved "
                "CIC-IDS2017 or CSE-CIC-IDS2018 files."
            )
        idle, active = self.timeouts
        return {"idle_timeout": idle, "active_timeout": active or 0, **_as_options(self.settings)}

    def converter(self, encoder: Encoder, origin: str) -> Callable[[pa.Table], pa.Table]:
        """Gives freshly measured flows the model's features. It takes one run's tables, in their order."""
        if self.meter != CORRECTED_CICFLOWMETER.meter:
            return partial(conformed, encoder=encoder, origin=origin)
        theirs = MeterFeatures(as_published=_ONLY_IN_TODAYS_LAYOUT.isdisjoint(encoder.features))

        def convert(flows: pa.Table) -> pa.Table:
            table = theirs.convert(flows)
            for name in set(NAMES).intersection(encoder.features, flows.column_names):
                table = table.append_column(name, flows[name])
            return conformed(table, encoder, origin)

        return convert

    def _compare(self, other: "Meaning", name: str) -> dict[str, str]:
        """Returns warnings, by what they are about."""
        if other.meter not in (self.meter, *self.other_meters):
            cure = "Train a model on flows of that meter."
            if (self.meter, other.meter) == (CORRECTED_CICFLOWMETER.meter, FLOWLAB.meter):
                cure = "Give it a dataset built with --features cic --idle-timeout 120 --keep-duplicates."
            raise FlowlabError(
                f"The model learnt from flows of {_meter(self)}, and {name} holds flows of "
                f"{_meter(other)}, whose features mean something else. {cure}"
            )
        if self.timeouts and other.timeouts and other.timeouts != self.timeouts:
            raise FlowlabError(
                f"The model learnt from flows cut with {_options(self.timeouts)}, and {name} was "
                f"cut with {_options(other.timeouts)}. Build it again with the model's timeouts."
            )
        warnings = {}
        if (self.timeouts is None) != (other.timeouts is None):
            unknown = name if self.timeouts else "the training flows"
            warnings["timeouts"] = (
                f"The timeouts of {unknown} are not on record, so they could not be compared."
            )
        for setting, option in _SWITCHES.items():
            if {self.settings.get(setting), other.settings.get(setting)} == {True, False}:
                had, has = ("without", "with") if self.settings[setting] else ("with", "without")
                warnings[setting] = (
                    f"The model was made for flows built {had} {option}, and {name} was built {has} it. "
                    f"Build it {had} {option} to get the same features."
                )
        return warnings


def conformed(table: pa.Table, encoder: Encoder, origin: str) -> pa.Table:
    """The table, with the model's features in the types that it learnt."""
    _check_has(table.column_names, encoder, origin)
    for name in encoder.features:
        kind, title = table[name].type, f"Column '{name}' of {origin}"
        if not (is_learnable(kind) or pa.types.is_null(kind)):
            raise FlowlabError(f"{title} holds {kind}, and a model takes only numbers and text.")
        if is_text(kind) != (name in encoder.words):
            column = _retyped(table[name], encoder.words.get(name), title)
            table = table.set_column(table.column_names.index(name), name, column)
    return table


def _check_has(columns: Collection[str], encoder: Encoder, origin: str) -> None:
    if missing := [name for name in encoder.features if name not in columns]:
        raise FlowlabError(
            f"{origin} lacks {len(missing)} of the model's features: {_some(missing)}. "
            "Give it the columns, or the --features, that the model was trained with."
        )


def _retyped(column: pa.ChunkedArray, words: list[str] | None, title: str) -> pa.ChunkedArray:
    """A reader must guess the type of a column that is empty, or whose words all look like numbers."""
    found = set(column.cast(pa.string()).drop_null().unique().to_pylist())
    if words is None and found:
        raise FlowlabError(f"{title} holds text, such as {max(found)!r}, where the model learnt numbers.")
    if words is not None and found and found.isdisjoint(words):
        raise FlowlabError(f"{title} holds numbers, where the model learnt text such as {words[-1]!r}.")
    return column.cast(pa.float64() if words is None else pa.string())


def _some(names: Sequence[str]) -> str:
    return ", ".join([*names[:5], "..."] if len(names) > 5 else names)


def _meter(meaning: Meaning) -> str:
    return "an unknown meter" if meaning.meter == "unknown" else meaning.meter


def _as_options(settings: dict[str, Any]) -> dict[str, Any]:
    options = dict(settings)
    if "drop_duplicates" in options:
        options["keep_duplicates"] = not options.pop("drop_duplicates")
    return options


def _options(timeouts: list[float | None]) -> str:
    return f"--idle-timeout {timeouts[0] or 0:g} --active-timeout {timeouts[1] or 0:g}"
