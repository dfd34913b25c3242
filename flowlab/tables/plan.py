"""Which column of a file becomes which of ours."""

import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.schema import columns as catalogue
from flowlab.tables.files import TableFile
from flowlab.tables.formats import FORMATS, Format, recognise
from flowlab.tables.layout import tidy
from flowlab.tables.options import ReadOptions
from flowlab.tables.values import PER_SECOND

TIMES = ("start_time", "end_time")
OUR_NAMES = catalogue.COLUMN_NAMES
OUR_FEATURES = {
    feature.name: feature
    for feature in chain(catalogue.FEATURES, *catalogue.FEATURE_SETS.values())
    if feature.type in ("int64", "double")
}
NOT_INPUTS = OUR_NAMES - set(OUR_FEATURES)

_ROW_INDEX = re.compile(r"|unnamed_\d+|index_level_\d+")  # what pandas and spreadsheets leave behind


@dataclass(frozen=True)
class Origin:
    """Where one column of the result comes from."""

    position: int
    title: str  # as the file has it, quoted for messages
    unit: str | None = None
    is_input: bool = True
    is_category: bool = False


@dataclass(frozen=True)
class Plan:
    format: Format
    origins: dict[str, Origin]  # by the name in the result, in the file's order


def plan_columns(file: TableFile, header: list[str], options: ReadOptions) -> Plan:
    header = header if any(header) else _implied_header(file, len(header))
    positions = _positions(file, header)
    chosen = recognise(positions)
    declared = {name: name for name in OUR_NAMES} if chosen.uses_our_names else dict(chosen.columns)
    named = {ours: _checked(file, header, ours, theirs) for ours, theirs in options.columns.items()}
    for name in options.ignore:
        positions.pop(existing_column(file, header, name, f"--ignore-column {name}"), None)

    origins: dict[str, Origin] = {}
    claimed = {theirs.partition(":")[0] for theirs in named.values()}
    free = {ours: theirs for ours, theirs in declared.items() if theirs.partition(":")[0] not in claimed}
    categories, identifiers = chosen.categories.split(), chosen.identifiers.split()
    for ours, theirs in (free | named).items():
        name, _, unit = theirs.partition(":")
        if name in positions:
            is_input = ours not in NOT_INPUTS and (ours != "protocol" or name not in categories)
            origins[ours] = Origin(positions[name], repr(header[positions[name]]), unit or None, is_input)
    used = {origin.position for origin in origins.values()}
    replaced = {declared.get(ours, "").partition(":")[0] for ours in named if ours in NOT_INPUTS}
    for name, position in positions.items():
        if position not in used or name in categories:
            is_input = name not in identifiers and name not in replaced and name not in NOT_INPUTS
            kept = f"{chosen.prefix}_{name}" if name in OUR_NAMES else name
            origins[kept] = Origin(position, repr(header[position]), None, is_input, name in categories)
    return Plan(chosen, dict(sorted(origins.items(), key=lambda item: item[1].position)))


def _implied_header(file: TableFile, width: int) -> list[str]:
    for each in FORMATS:
        if len(each.header.split()) == width:
            return each.header.split()
    raise FlowlabError(f"{file} has no header. Put a line of column names above its first row.")


def _positions(file: TableFile, header: list[str]) -> dict[str, int]:
    """By tidy name, without row numbers and the second 'Fwd Header Length' of CIC-IDS2017."""
    positions: dict[str, int] = {}
    for position, name in enumerate(map(tidy, header)):
        if _ROW_INDEX.fullmatch(name) or name.removesuffix("_1") == "fwd_header_length" in positions:
            continue
        if name in positions:
            raise FlowlabError(f"{file} has two columns called {header[position]!r}. Rename or remove one.")
        positions[name] = position
    return positions


def _checked(file: TableFile, header: list[str], ours: str, theirs: str) -> str:
    """One --column, in the form that a format declares."""
    option = f"--column {ours}={theirs}"
    if ours not in OUR_NAMES:
        raise FlowlabError(
            f"{option}: flowlab has no column '{ours}'. {did_you_mean(ours, sorted(OUR_NAMES))}"
        )
    title, _, unit = theirs.rpartition(":")
    title, unit = (title, unit) if unit in PER_SECOND and title else (theirs, "")
    name = existing_column(file, header, title, option)
    is_span = ours in OUR_FEATURES and OUR_FEATURES[ours].unit == "s"
    if is_span and not unit:
        raise FlowlabError(f"{option} needs a unit: add :s, :ms, :us or :ns.")
    if unit and not is_span and ours not in TIMES:
        raise FlowlabError(f"{option}: only times and durations take a unit.")
    return f"{name}:{unit}"


def existing_column(file: TableFile | Path, header: list[str], title: str, option: str) -> str:
    if tidy(title) not in map(tidy, header):
        raise FlowlabError(f"{option}: {file} has no column {title!r}. {did_you_mean(title, header)}")
    return tidy(title)
