"""A rule pack, as typed data."""

from collections.abc import Container
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import PATH_OF_TABLE, ZERO_WHEN_ABSENT
from flowlab.labels.engine.verdicts import Clause
from flowlab.labels.language.clauses import (
    AllOf,
    Hosts,
    Macs,
    Network,
    OneOf,
    PathListing,
    Paths,
    Ports,
    Window,
)
from flowlab.labels.rows.stored import Contents, digest_of
from flowlab.labels.rows.table import END_COLUMNS, PROTOCOL_NAME, VLAN_COLUMNS, Listed, TupleTable
from flowlab.schema.classes import BENIGN, Taxonomy

_FEW_FILES = 16
UNKNOWN = "(unknown)"  # the label of a rule that leaves its flows unlabelled

Form = Literal[
    "pack", "attack log", "connections", "flows", "alerts", "packets", "names", "verdicts", "benign"
]

# The first seven are categories 0 to 6 of Liu et al.
ATTEMPT_CATEGORIES = {
    "no-payload": "The attacker sent no payload",
    "port-closed": "The port or the system was closed",
    "startup": "Start-up or teardown of the attack",
    "harmless": "There is payload, but it is not malicious",
    "artefact": "Another artefact of running the attack",
    "faulty": "The attack was carried out incorrectly",
    "unresponsive": "The target did not respond",
    "unspecified": "The source gives no category",
}


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A clause that is None accepts every flow. `dataclasses.replace` makes a variant to try on data."""

    id: str
    label: str | None  # None drops the flow
    attempted: str | None = None  # one of ATTEMPT_CATEGORIES
    reason: str = ""
    source: str = ""
    line: int = 0
    forward_only: bool = False
    window: Window | None = None
    widened_by: tuple[int, int] = (0, 0)  # the nanoseconds of slack in `window`, before and after
    capture: Paths | None = None
    src: Hosts | None = None
    dst: Hosts | None = None
    src_mac: Macs | None = None
    dst_mac: Macs | None = None
    protocol: OneOf | None = None
    src_port: Ports | None = None
    dst_port: Ports | None = None
    exact: Listed | None = None
    where: Clause | None = None

    @property
    def is_attack(self) -> bool:
        return self.label not in (None, BENIGN, UNKNOWN)

    @property
    def is_unknown(self) -> bool:
        return self.label == UNKNOWN

    @property
    def takes_every_flow(self) -> bool:
        return not self.clauses

    @property
    def only_names_files(self) -> bool:
        return self.capture is not None and len(self.clauses) == 1 and self.capture.whole_names is not None

    @property
    def written_window(self) -> Window | None:
        """Without its slack."""
        return self.window and self.window.widened(-self.widened_by[0], -self.widened_by[1])

    def label_under(self, attempted: str) -> str | None:
        """The label once `attempted` says what becomes of attempts. None drops the flow."""
        return (
            {"keep": self.label, "benign": BENIGN, "drop": None}[attempted] if self.attempted else self.label
        )

    @cached_property
    def clauses(self) -> dict[str, Clause]:
        """The clauses that the rule has, by field name."""
        ends = ("src", "dst", "src_mac", "dst_mac", "protocol", "src_port", "dst_port")
        names = ("window", "capture", *ends, "exact", "where")
        return {name: clause for name in names if (clause := getattr(self, name)) is not None}

    @cached_property
    def sides(self) -> tuple[AllOf, ...]:
        """The whole test as written, then, unless the rule is forward only, for a flow recorded backwards."""
        forward = AllOf(tuple(self.clauses.values()))
        return (forward,) if self.forward_only else (forward, forward.mirrored())

    @cached_property
    def span(self) -> Window:
        """No flow that starts outside this can match. An exact rule's is that of its rows."""
        windows = (self.window or Window(), self.exact.span if self.exact else Window())
        return Window(max(window.start for window in windows), min(window.end for window in windows))

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset().union(*(side.columns for side in self.sides))

    def missing_columns(self, available: Container[str]) -> list[str]:
        return sorted(column for column in self.columns - ZERO_WHEN_ABSENT if column not in available)


class Outcomes(NamedTuple):
    """For each rule of a pack, and last for no rule."""

    label: Array  # a number for each
    attempted: Array
    is_unknown: Array
    is_rival: Array  # of a later attack that matches its flows too


@dataclass(frozen=True, kw_only=True)
class Pack:
    """Of its `rules`, the first that matches wins. With no `covers`, it covers all time."""

    name: str
    path: Path
    rules: tuple[Rule, ...]
    taxonomy: Taxonomy
    covers: tuple[Window, ...] = ()
    title: str = ""
    source: str = ""
    checked: str = ""
    timezone: tzinfo = UTC
    hosts: dict[str, tuple[Network, ...]] = field(default_factory=dict)
    timeouts: dict[str, float] = field(default_factory=dict)  # "idle" and "active", in seconds
    keep_duplicates: bool | None = None  # whether its conditions were tuned on flows with copies
    form: Form = "pack"  # of the truth that it was made from
    # These three are already applied to `rules` and `covers`.
    slack: float = 0.0
    clock_offset: float = 0.0
    foreign_files: tuple[str, ...] = ()  # captures that share only the pack's dates
    given_timezone: str | None = None  # --timezone
    files: dict[str, Contents] = field(default_factory=dict, repr=False)  # to store; the pack's own is first

    @cached_property
    def tables(self) -> tuple[TupleTable, ...]:
        return tuple(dict.fromkeys(rule.exact.table for rule in self.rules if rule.exact))

    @property
    def opinion(self) -> str:
        """The detectors whose alerts give labels, if any do."""
        return " and ".join(dict.fromkeys(table.opinion for table in self.tables if table.opinion))

    @cached_property
    def reads_paths(self) -> bool:
        return any(rule.capture for rule in self.rules)

    @cached_property
    def listing(self) -> PathListing:
        """The opening rules that only name files, if they are too many to try in turn."""
        opening = [rule.capture for rule in takewhile(lambda rule: rule.only_names_files, self.rules)]
        return PathListing([*filter(None, opening)] if len(opening) > _FEW_FILES else [])

    @cached_property
    def outcomes(self) -> Outcomes:
        said = [*((rule.label, bool(rule.attempted)) for rule in self.rules), (BENIGN, False)]
        codes = {None: 0, UNKNOWN: 1, BENIGN: 2}
        labels = np.array([codes.setdefault(label, len(codes)) for label, _ in said], np.int16)
        # In a pack, a benign rule above an attack is an exception to it. In a log it may be an oversight.
        is_rival = labels > codes[UNKNOWN if self.form == "attack log" else BENIGN]
        is_rival[-1] = False
        return Outcomes(labels, np.array([tried for _, tried in said]), labels == codes[UNKNOWN], is_rival)

    def row_of(self, rule: Rule) -> int:
        """In the attack log that the pack was made from, or 0."""
        number = rule.id.removeprefix("row-")
        return int(number) if self.form == "attack log" and number.isdecimal() else 0

    def name_of(self, rule: Rule) -> str:
        """As its author knows it."""
        return f"row {row}" if (row := self.row_of(rule)) else f"rule '{rule.id}'"

    @cached_property
    def digest(self) -> str:
        """Of everything that decides the labels."""
        files = {name: digest_of(contents) for name, contents in self.files.items()}
        reading = (str(self.timezone), self.slack, self.clock_offset, self.foreign_files)
        return digest_of(ascii((files, reading)).encode())

    @cached_property
    def columns(self) -> frozenset[str]:
        """Every column that labelling reads, if the flows have it."""
        tests: tuple[Window | Rule, ...] = (*self.covers, *self.rules)
        optional = {PATH_OF_TABLE} if self.reads_paths else set()
        for table in self.tables:
            optional |= {*END_COLUMNS} if table.by_overlap else set()
            optional |= {PROTOCOL_NAME} if table.has_argus_names else set()
            optional |= {*VLAN_COLUMNS} if table.has_vlans else set()
        return frozenset(optional).union(*(test.columns for test in tests))

    def unchecked_rules(self, available: Container[str]) -> dict[str, list[str]]:
        """The columns that each rule needs and a source lacks, by rule id."""
        names = {name for name in self.columns if name in available}
        available = names | {"capture"} if PATH_OF_TABLE in names else names
        return {rule.id: missing for rule in self.rules if (missing := rule.missing_columns(available))}
