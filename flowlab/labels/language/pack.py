"""A rule pack, as typed data."""

from collections.abc import Container
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import cached_property
from pathlib import Path

import xxhash

from flowlab.labels.engine.columns import ZERO_WHEN_ABSENT
from flowlab.labels.engine.verdicts import Clause
from flowlab.labels.language.clauses import AllOf, Hosts, Network, OneOf, Ports, Window
from flowlab.labels.truth import argus
from flowlab.labels.truth.exact import Listed
from flowlab.schema.classes import BENIGN, Taxonomy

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
    src: Hosts | None = None
    dst: Hosts | None = None
    protocol: OneOf | None = None
    src_port: Ports | None = None
    dst_port: Ports | None = None
    exact: Listed | None = None
    where: Clause | None = None

    @property
    def is_attack(self) -> bool:
        return self.label not in (None, BENIGN)

    def label_under(self, attempted: str) -> str | None:
        """The label once `attempted` says what becomes of attempts. None drops the flow."""
        return (
            {"keep": self.label, "benign": BENIGN, "drop": None}[attempted] if self.attempted else self.label
        )

    @cached_property
    def clauses(self) -> dict[str, Clause]:
        """The clauses that the rule has, by field name."""
        names = ("window", "src", "dst", "protocol", "src_port", "dst_port", "exact", "where")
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
    files: dict[str, bytes] = field(default_factory=dict, repr=False)  # as read, the pack's own file first

    @property
    def reads_paths(self) -> bool:
        return "capture" in self.columns

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(ascii(self.files).encode())

    @cached_property
    def columns(self) -> frozenset[str]:
        """Every column that labelling reads. Only `piece` and the protocol's name may be absent."""
        tests: tuple[Window | Rule, ...] = (*self.covers, *self.rules)
        reads_names = any(rule.exact and rule.exact.table.has_argus_names for rule in self.rules)
        return frozenset([argus.NAME_COLUMN] * reads_names).union(*(test.columns for test in tests))

    def unchecked_rules(self, available: Container[str]) -> dict[str, list[str]]:
        """The columns that each rule needs and a source lacks, by rule id."""
        return {rule.id: missing for rule in self.rules if (missing := rule.missing_columns(available))}
