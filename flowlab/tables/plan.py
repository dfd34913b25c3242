"""Which column of a file becomes which of ours: by --column, by the format, or else by usual names."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.times import PER_SECOND
from flowlab.tables import roles
from flowlab.tables.cells import BadRow, TableReader, are_few
from flowlab.tables.distinct import TimeColumn
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.formats import FLOWLAB, FORMATS, OWN_TABLE, recognise
from flowlab.tables.layout import is_number
from flowlab.tables.names import numbered_apart, tidy, unit_in_name
from flowlab.tables.options import ReadOptions
from flowlab.tables.roles import OUR_FEATURES, OUR_NAMES, Role, role_of
from flowlab.tables.sample import Sample, usual_columns
from flowlab.tables.times import NO_TIME, TimeReader

TIMES = ("start_time", "end_time")
ADDRESSES = ("src_ip", "dst_ip")
SERIALS = ("flow_id", "connection_id", "piece")

_ROW_INDEX = re.compile(r"|unnamed_\d+|index_level_\d+")  # what pandas and spreadsheets leave behind
_TIMEOUTS = ("idle_timeout", "active_timeout")
_SMALLEST_TIME = 10**8  # in seconds, 1973


@dataclass(frozen=True)
class PlannedColumn:
    """Where one column of the result comes from."""

    position: int
    title: str  # as the file has it, quoted for messages
    role: Role
    holds_numbers: bool  # by the first rows
    is_empty: bool  # likewise
    unit: str | None = None
    is_open: bool = True  # it has no known meaning, so its cells decide its type
    where_empty: int | None = None  # the position of a coarser label, for rows that lack this one
    repeats: tuple[int, ...] = ()  # the positions of columns with the same title, which must agree with it
    choice: str = ""  # the options that choose among those
    holds_units: bool = False  # its cells are like 1500 ms


class _Theirs(NamedTuple):
    name: str  # tidy
    unit: str | None = None


class Plan:
    """Made from the header and the first rows."""

    def __init__(self, reader: TableReader, options: ReadOptions) -> None:
        self._reader = reader
        # Each of these messages names the option that settles it.
        self.ambiguities: list[str] = []  # several columns could be one of ours, and none is taken
        self.warnings: list[str] = []
        self.unread: dict[str, str] = {}  # the times and durations that need an option, by our name
        self._header = numbered_apart(reader.header if any(reader.header) else _implied_header(reader))
        self._options = options = options.about(self._header)
        self._positions = _positions(self._header)
        self.format = recognise(self._positions)
        self._sample = Sample(reader, self.format.no_values)
        self.format = (
            replace(self.format, timeouts=self._timeouts()) if self.format is FLOWLAB else self.format
        )
        self._categories = set(self.format.categories.split())
        self._displaced: dict[str, Role] = {}  # columns that would have been ours, by their tidy name

        named = {name: _Theirs(name) for name in options.keep if name in OUR_NAMES & self._positions.keys()}
        named |= {ours: self._checked(ours, theirs) for ours, theirs in options.columns.items()}
        for title in options.ignore:
            self._positions.pop(
                existing_column(reader.file, self._header, title, f"--ignore-column {title}"), 0
            )
        self.has_our_names = self.format.uses_our_names or self._is_converted()
        declared = self._declared()
        self._chosen = {ours: theirs for ours, theirs in named.items() if theirs.name in self._positions}
        for ours, theirs in declared.items():
            if ours in named or not self._accepts(ours, theirs, is_sure=not self.format.clock.is_optional):
                self._displace(ours, theirs.name)
            elif theirs.name not in (each.name for each in named.values()):
                self._chosen[ours] = theirs
        self._add_usual(OUR_NAMES - {*declared, *named})
        self._check_units(named)
        self.origins = self._origins()  # by the name in the result, in the file's order
        self.label_title = self._title(self._chosen["label"].name) if "label" in self._chosen else None
        if "label" in declared and "label" in self.origins and self._chosen["label"].name in self._finer:
            coarser = self._positions[declared["label"].name]
            self.origins["label"] = replace(self.origins["label"], where_empty=coarser)
        for ours in self._chosen.keys() - named.keys():
            self._compare_namesakes(ours)

    @property
    def _finer(self) -> list[str]:
        return self.format.labels.split()

    def _timeouts(self) -> tuple[float, float | None] | None:
        """The records of `flowlab watch` state theirs."""
        with suppress(KeyError, ValueError):
            [idle], [active] = (set(self._sample.cells(self._positions[name])) for name in _TIMEOUTS)
            return float(idle), float(active) or None
        return None

    def _title(self, name: str) -> str:
        return self._header[self._positions[name]]

    def _choice(self, ours: str, names: list[str]) -> str:
        unit = f":{self._chosen[ours].unit or 's'}" if _is_span(ours) and ours in self._chosen else ""
        return "Pass " + " or ".join(f'--column "{ours}={self._title(name)}{unit}"' for name in names) + "."

    def _compare_namesakes(self, ours: str) -> None:
        """Columns with one title are ambiguous if they differ. Rows past the first are compared when read."""
        chosen, origin = self._chosen[ours].name, self.origins[ours]
        names = [name for name in self._positions if _stem(self._title(name)) == chosen]
        repeats = tuple({self._positions[name] for name in names} - {origin.position})
        if not repeats:
            return
        choice = self._choice(ours, names)
        if all(self._reader.sample(each) == self._reader.sample(origin.position) for each in repeats):
            self.origins[ours] = replace(origin, repeats=repeats, choice=choice)
        else:
            problem = f"has several columns called {origin.title}, which differ"
            self.ambiguities.append(f"{self._reader.file} {problem}. {choice}")

    def _checked(self, ours: str, theirs: str) -> _Theirs:
        """One --column."""
        option = f"--column {ours}={theirs}"
        if ours not in OUR_NAMES:
            cure = did_you_mean(ours, sorted(OUR_NAMES))
            raise FlowlabError(f"{option}: flowlab has no column '{ours}'. {cure}")
        title, _, unit = theirs.rpartition(":")
        title, unit = (title, unit) if unit in PER_SECOND and title else (theirs, "")
        name = existing_column(self._reader.file, self._header, title, option)
        if _is_span(ours) and not unit:
            raise FlowlabError(f"{option} needs a unit: add :s, :ms, :us or :ns.")
        if unit and not _is_span(ours) and ours not in TIMES:
            raise FlowlabError(f"{option}: only times and durations take a unit.")
        return _Theirs(name, unit or None)

    def _in_format(self) -> dict[str, _Theirs]:
        found = {}
        for ours, theirs in self.format.columns.items():
            names, _, unit = theirs.partition(":")
            if name := next(filter(self._positions.__contains__, names.split("|")), None):
                found[ours] = _Theirs(name, unit or None)
        return found

    def _is_converted(self) -> bool:
        """Whether flowlab has read these rows before, so that they have its names and units."""
        spelled = {name for each in self.format.columns.values() for name in re.split("[|:]", each)}
        only_ours = self.format.columns.keys() - spelled
        only_ours |= {f"{self.format.prefix}_{name}" for name in OUR_NAMES}
        only_theirs = {each.name for each in self._in_format().values()} - OUR_NAMES - self._categories
        # A copy may have a column or two renamed by hand, or put back. The others tell what it is.
        return len(only_ours & self._positions.keys()) > len(only_theirs)

    def _declared(self) -> dict[str, _Theirs]:
        if self.has_our_names:
            return {name: _Theirs(name) for name in self._positions if name in OUR_NAMES}
        return self._in_format()

    def _accepts(self, ours: str, theirs: _Theirs, *, is_sure: bool) -> bool:
        """A copy may have codes in place of addresses and times. Unsure times must need no option."""
        position = self._positions[theirs.name]
        if ours in ADDRESSES and not self.has_our_names:
            return not self._sample.holds_codes(position, below=1 << 24)
        if ours == "protocol" and theirs.name != "ip_proto":
            return self._accepts_protocol(theirs.name)
        if ours == "duration" and self.format is OWN_TABLE and theirs.name != ours:
            return self._accepts_duration(theirs.name)
        if ours not in TIMES or theirs.name == ours:
            return True
        if is_sure and not self._sample.holds_codes(position, _SMALLEST_TIME):
            return True
        if problem := self._why_no_times(ours, theirs):
            self.unread[ours] = problem
            if ours == "start_time":
                self.warnings.append(f"{self._reader.file} is read without its times: {problem}")
        return not problem

    def _why_no_times(self, ours: str, theirs: _Theirs) -> str | None:
        clock = TimeReader(
            repr(self._title(theirs.name)), theirs.unit, self.format.clock, self._options, ours
        )
        cells = self._sample.cells(self._positions[theirs.name])
        times = TimeColumn(pa.chunked_array([cells], pa.string()))
        clock.note(clock.survey(times))
        try:
            odd = [
                cell for cell, (first, _) in zip(cells, clock.bounds(times), strict=True) if first == NO_TIME
            ]
        except BadRow as bad:
            return bad.problem
        return None if are_few(len(odd), len(cells)) else clock.problem(odd[0])

    def _accepts_duration(self, name: str) -> bool:
        position = self._positions[name]
        cell = next((cell for cell in self._sample.cells(position) if not is_number(cell)), None)
        if not cell or self._sample.holds_numbers(position) or self._sample.holds_units(position):
            return True
        self.unread["duration"] = (
            f"{cell[:60]!r} in {self._title(name)!r} is no duration. Write it like 1.5 s or 1500 ms."
        )
        return False

    def _accepts_protocol(self, name: str) -> bool:
        """One unknown name is a slip. Several, or arp, show that the column holds more than IP protocols."""
        position = self._positions[name]
        others = self._sample.other_protocols(position)
        if self._sample.holds_numbers(position):  # fractions are left by scaling; 2054 is Ethernet's type
            return all(cell.removesuffix(".0").isdecimal() or not is_number(cell) for cell in others)
        if len(others) > 1 or any(cell == "arp" or "." in cell for cell in others):
            self._categories.add(name)
        return True

    def _displace(self, ours: str, name: str) -> None:
        if (role := role_of(ours, self.format)) is not roles.INPUT:
            self._displaced[name] = role

    def _add_usual(self, lacking: frozenset[str] | set[str]) -> None:
        taken = {each.name for each in self._chosen.values()} | self._displaced.keys() | self._categories
        taken |= {*self.format.identifiers.split(), *self.format.additions.split()}
        free = {name: position for name, position in self._positions.items() if name not in taken}
        if self.format is not OWN_TABLE:  # a format names all that its meter measures
            renamed = self.format.columns.keys() & {"protocol", "start_time", "duration"}
            lacking = lacking & {*ADDRESSES, "src_port", "dst_port", "label", *renamed}
        for ours, names in usual_columns(lacking, free, self._sample).items():
            if len(names) > 1:
                self.ambiguities.append(
                    f"{self._reader.file} has several columns like {ours}. {self._choice(ours, names)}"
                )
            elif self._accepts(ours, _Theirs(names[0]), is_sure=False):
                self._chosen[ours] = _Theirs(names[0], unit_in_name(names[0]) if ours == "duration" else None)
                if ours == "protocol" and not self._sample.holds_numbers(free[names[0]]):
                    self._categories.add(names[0])  # it may hold names, such as arp, that have no number
            for name in names:
                self._displace(ours, name)
        hosts = [name for name in free if self._sample.holds_addresses(free[name])]
        self._displaced |= dict.fromkeys(hosts, roles.ADDRESS)
        if len(hosts) >= 2 and not self._chosen.keys() & ADDRESSES:
            first, second = map(self._title, hosts[:2])
            self.ambiguities.append(
                f"{self._reader.file} has addresses, but their names do not say which began the flow. "
                f'If {first!r} did, pass --column "src_ip={first}" --column "dst_ip={second}".'
            )

    def _check_units(self, named: dict[str, _Theirs]) -> None:
        """Versions of a meter differ in their unit, so one that the data show beats a declared one."""
        positions = {ours: self._positions[theirs.name] for ours, theirs in self._chosen.items()}
        gaps = [ours for ours in positions if _is_span(ours) and ours != "duration"]
        for witness, alike in {"duration": ["duration"], "flow_iat_mean": gaps}.items():
            if witness in positions and (unit := self._sample.shown_unit(witness, positions)):
                self._chosen |= {
                    ours: self._chosen[ours]._replace(unit=unit) for ours in alike if ours not in named
                }
        duration = self._chosen.get("duration")
        is_ours = duration and duration.name == "duration" and self.has_our_names
        needs_unit = duration and not duration.unit and not is_ours
        if needs_unit and not self._sample.holds_units(positions["duration"]):
            title = self._title(self._chosen.pop("duration").name)
            self.unread["duration"] = (
                f'{title!r} has no known unit. Pass --column "duration={title}:s", or :ms, :us or :ns.'
            )

    def _origins(self) -> dict[str, PlannedColumn]:
        origins = {}
        for ours, (name, unit) in self._chosen.items():
            role = role_of(ours, self.format)
            is_sum = self.has_our_names and self.format.columns and ours not in self.format.columns
            if (ours == "protocol" and self._has_protocol_names()) or (is_sum and role is roles.INPUT):
                role = roles.WORKED_OUT
            holds_units = _is_span(ours) and self._sample.holds_units(self._positions[name])
            origins[ours] = replace(
                self._origin(name, role, unit), holds_units=holds_units, is_open=ours in SERIALS
            )
        renamed = {theirs.name for theirs in self._chosen.values()} - self._categories
        for name in self._positions:
            if name not in renamed or (name in self._options.keep and name not in OUR_NAMES):
                kept = f"{self.format.prefix}_{name}" if name in OUR_NAMES else name
                role = self._displaced.get(name) or role_of(kept, self.format)
                if (first := _stem(self._title(name))) != name and first in renamed:
                    role = role if role is roles.LABEL else roles.WORKED_OUT
                origin = self._origin(name, roles.WORKED_OUT if name in renamed else role)
                # Words that someone added to a known format are most likely a second copy of the label.
                has_words = not origin.holds_numbers and self._sample.has_words(origin.position)
                is_expected = not has_words or self.format is OWN_TABLE
                if name in self._categories:
                    origin = replace(origin, is_open=name in self._options.keep)
                elif origin.role is roles.INPUT and not is_expected:
                    origin = replace(origin, role=roles.TEXT)
                origins[kept] = origin
        return dict(sorted(origins.items(), key=lambda item: item[1].position))

    def _has_protocol_names(self) -> bool:
        names = [self._chosen["protocol"].name, *self.format.columns.get("protocol", "").split("|"), "proto"]
        return any(name in self._categories and name in self._positions for name in names)

    def _origin(self, name: str, role: Role, unit: str | None = None) -> PlannedColumn:
        position = self._positions[name]
        holds_numbers, is_empty = self._sample.holds_numbers(position), not self._sample.cells(position)
        return PlannedColumn(position, repr(self._title(name)), role, holds_numbers, is_empty, unit)


@lru_cache(1 << 12)  # each column is compared with every other
def _stem(title: str) -> str:
    """The tidy name, without the number that tells a repeated title apart."""
    return tidy(re.sub(r"\.\d+$", "", title))


def _is_span(ours: str) -> bool:
    return ours in OUR_FEATURES and OUR_FEATURES[ours].unit == "s"


def _implied_header(reader: TableReader) -> list[str]:
    """By the number of columns, and by words where that format has its protocol."""
    for each in FORMATS:
        header = each.header.split()
        fits = len(header) == len(reader.header)
        protocol = each.columns.get("protocol", "").partition("|")[0]
        if fits and not Sample(reader).holds_numbers(header.index(protocol)):
            return header
    raise FlowlabError(f"{reader.file} has no header. Put a line of column names above its first row.")


def _positions(header: list[str]) -> dict[str, int]:
    """By tidy name, without row numbers and the second 'Fwd Header Length' of CIC-IDS2017."""
    positions = {tidy(title): position for position, title in enumerate(header)}
    if "fwd_header_length" in positions:
        positions.pop("fwd_header_length_1", None)
    return {name: position for name, position in positions.items() if not _ROW_INDEX.fullmatch(name)}


def existing_column(file: TableFile | MemoryTable | str, header: list[str], title: str, option: str) -> str:
    if tidy(title) not in map(tidy, header):
        raise FlowlabError(f"{option}: {file} has no column {title!r}. {did_you_mean(title, header)}")
    return tidy(title)
