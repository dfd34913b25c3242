"""The `rules` of a pack file become `Rule`s."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import numpy as np

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.times import EARLIEST, LATEST, Time, format_time
from flowlab.base.yaml_reader import Node
from flowlab.labels.engine.verdicts import mirror
from flowlab.labels.language.clauses import AllOf, Hosts, Macs, OneOf, Paths, Ports, Window
from flowlab.labels.language.conditions import Vocabulary, parse_condition
from flowlab.labels.language.keys import RULE_KEYS
from flowlab.labels.language.pack import UNKNOWN, Rule
from flowlab.labels.language.values import parse_attempted, parse_mac, parse_name, parse_port_range, union
from flowlab.labels.rows.table import Listed, RowLabel, TupleTable
from flowlab.schema.classes import (
    BENIGN,
    NOT_A_CLASS,
    LabelMap,
    Taxonomy,
    folded,
    is_benign,
    is_unlabelled,
    split_attempted,
)
from flowlab.schema.protocols import protocol_number

T = TypeVar("T")

MAX_RULES = 2000
MAX_FILE_RULES = 32_000  # those that only name files cost nothing to try
MAX_CONDITION = 4000

Tables = Mapping[tuple[str, str], TupleTable]  # by the key that names each, and its name in the pack

_TESTS = ("capture", "src", "dst", "src_mac", "dst_mac", "src_port", "dst_port", "protocol")


def listed(node: Node, parse: Callable[[str], T]) -> dict[str, T]:
    """The values of a list, or of one line with commas, by their text."""
    words = [replace(item, value=word) for item in node.sequence() for word in item.text().split(",")]
    if not words:
        raise node.error(f"{node.name} is an empty list, which nothing matches. Fill it or remove it.")
    return {word.text(): word.parsed(parse) for word in words}


def prose(node: Node | None) -> str:
    """On one line. It may be left empty."""
    return "" if node is None or node.is_null or node.value == "" else " ".join(node.text().split())


def table_name(node: Node) -> str:
    """A dataset keeps a copy of the file, so a pack may not reach outside its folder."""
    name = PurePosixPath(node.text().replace("\\", "/"))
    if Path(name).anchor or ".." in name.parts:
        raise node.error(f"{name} is outside the pack's folder. Put the file beside the pack, or below it.")
    return str(name)


def unnamed_class(label: str) -> str:
    return (
        f"the label {label!r} does not say if it is an attack. Write {BENIGN} or the attack's name, "
        "or rename it with --label-map."
    )


def window(start: Time | None, end: Time | None, place: Node) -> Window:
    bounds = Window(start.first if start else EARLIEST, end.last if end else LATEST)
    if bounds.end < bounds.start:
        raise place.error(
            f"the end, {format_time(bounds.end)}, is before the start, {format_time(bounds.start)}. "
            "Check the dates and the 24-hour clock."
        )
    return bounds


class RuleReader:
    """With `open_taxonomy`, a new label becomes a class."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        taxonomy: Taxonomy,
        tables: Tables,
        names: LabelMap,
        *,
        open_taxonomy: bool,
    ) -> None:
        self._vocabulary = vocabulary
        self.taxonomy = taxonomy.renamed(names)
        self._names = names
        self._new_names = set(names.renames.values())
        self._open_taxonomy = open_taxonomy
        self._tables = tables

    def read(self, node: Node, source: str) -> tuple[Rule, ...]:
        rules: dict[str, Rule] = {}
        is_listing = True
        for place, fields in self._leaves(node, {"source": source, "where": ()}):
            for rule in self._rules(place, fields):
                if rules.setdefault(rule.id, rule) is not rule:
                    raise place.error(
                        f"line {rules[rule.id].line} already uses the id {rule.id!r}. Rename one."
                    )
                is_listing = is_listing and (
                    rule.only_names_files or (rule.is_unknown and rule.takes_every_flow)
                )
            if len(rules) > (limit := MAX_FILE_RULES if is_listing else MAX_RULES):
                raise place.error(f"the pack passes the limit of {limit:,} rules. List 5-tuples in a CSV.")
        return tuple(rules.values())

    def _rules_of_table(self, template: Rule, table: TupleTable, *, drop: bool = False) -> Iterator[Rule]:
        """One rule for each thing that the rows say, so that every rule has one label."""
        says = [template] * len(table.kinds) if drop else list(self._said_by_rows(template, table))
        table, says = _one_kind_for_each_label(replace(table, forward_only=template.forward_only), says)
        taken: set[str] = set()
        for index, rule in enumerate(says):
            name = ":".join(
                filter(None, (rule.id, "unknown" if rule.is_unknown else rule.label, rule.attempted))
            )
            name = f"{name}:{index + 1}" if name in taken else name
            taken.add(name)
            yield replace(rule, id=name if len(says) > 1 else rule.id, exact=Listed(table, index))

    def _said_by_rows(self, template: Rule, table: TupleTable) -> Iterator[Rule]:
        spellings = [split_attempted(kind.label or template.label or "")[0] for kind in table.kinds]
        classes = self.taxonomy.classes_of(spellings)
        for kind, spelling, name in zip(table.kinds, spellings, classes, strict=True):
            try:
                if not (spelling or table.by_overlap):
                    raise ValueError("it has no label. Give it one, in a column called label.")
                yield self._labelled_by_row(template, kind, name, table.by_overlap)
            except ValueError as error:
                raise FlowlabError(f"{table.path}, row {kind.first_row}: {error}") from error

    def _labelled_by_row(self, rule: Rule, kind: RowLabel, name: str | None, is_other_tools: bool) -> Rule:
        if name is None or name == UNKNOWN:
            return replace(rule, label=UNKNOWN, attempted=None)
        label = self._class_of(name, kind.family)
        if rule.label not in (None, label):
            raise ValueError(f"its label is {label!r}, but rule {rule.id!r} says {rule.label!r}. Remove one.")
        is_marked = split_attempted(kind.label or rule.label or "")[1]
        attempted = kind.attempted or rule.attempted or ("unspecified" if is_marked else None)
        if label == BENIGN and (is_other_tools or self._names.get(split_attempted(kind.label or "")[0])):
            attempted = None  # as by --attempted benign, or by a label map
        if attempted and label == BENIGN:
            raise ValueError(f"only an attack can be attempted, and this is {BENIGN}.")
        return replace(rule, label=label, attempted=attempted)

    def _label(self, spelling: str) -> str:
        """Only the bare words count here, so that a pack can name a class 'Normal-rate flood'."""
        word = folded(spelling).strip("()")
        is_free_word = word.isalpha() and not self.taxonomy.canonical(word)
        if word in self.taxonomy.unlabelled or (is_free_word and is_unlabelled(word)):
            return UNKNOWN
        return BENIGN if is_free_word and is_benign(word) else self._class_of(spelling)

    def _class_of(self, spelling: str, family: str | None = None) -> str:
        label = self.taxonomy.canonical(spelling)
        if label is None:
            if not self._open_taxonomy:
                raise ValueError(
                    f"{spelling!r} is not under 'classes'. {did_you_mean(spelling, self.taxonomy.families)}"
                )
            if NOT_A_CLASS.fullmatch(spelling):
                raise ValueError(unnamed_class(spelling))
            self.taxonomy.add(label := parse_name(spelling), family or label)
        known_family = self.taxonomy.families[label]
        is_merged = label in self._new_names
        if family and label != BENIGN and not is_merged and folded(family) != folded(known_family):
            raise ValueError(f"{label!r} is already in the family {known_family!r}, not {family!r}.")
        return label

    def _leaves(self, node: Node, inherited: dict[str, Any]) -> Iterator[tuple[Node, dict[str, Any]]]:
        for item in node.sequence():
            entries = item.mapping(RULE_KEYS)
            own = {key: self._value(key, entry) for key, entry in entries.items() if key != "rules"}
            if own.get("drop") and "label" in own:
                raise item.error("a rule has either a 'label' or 'drop: true'. Remove one.")
            fields = {**inherited, **own, "where": inherited["where"] + own.get("where", ())}
            if "label" in own:
                fields["drop"], fields["is_renamed"] = False, self._names.get(entries["label"].text())
            if "rules" not in entries:
                yield item, fields
            elif "id" in entries:
                raise entries["id"].error("a group has no 'id'. Give one to each of its rules.")
            else:
                yield from self._leaves(entries["rules"], fields)

    def _value(self, key: str, node: Node) -> object:
        if key in _TESTS and node.value == "any":
            return None
        match key:
            case "start" | "end":
                return node.parsed(self._vocabulary.time)
            case "src" | "dst":
                hosts = listed(node, self._vocabulary.hosts.parse)
                return Hosts(f"{key}_ip", union(hosts.values()), ", ".join(hosts))
            case "src_mac" | "dst_mac":
                return Macs(key, tuple(listed(node, parse_mac).values()))
            case "capture":
                if not node.sequence():
                    raise node.error(
                        "'capture' is an empty list, which nothing matches. Fill it or remove it."
                    )
                return Paths(tuple(item.text().replace("\\", "/") for item in node.sequence()))
            case "src_port" | "dst_port":
                return Ports(key, tuple(listed(node, parse_port_range).values()))
            case "protocol":
                numbers = listed(node, protocol_number)
                return OneOf(key, tuple((number, number) for number in numbers.values()), ", ".join(numbers))
            case "where":
                if sum(len(item.text()) for item in node.sequence()) > MAX_CONDITION:
                    raise node.error(f"'where' is over the limit of {MAX_CONDITION:,} characters.")
                parse = partial(parse_condition, vocabulary=self._vocabulary)
                return tuple(item.parsed(parse) for item in node.sequence())
            case "direction":
                return node.choice(("either", "forward"))
            case "drop":
                return node.boolean()
            case "exact" | "truth":
                return self._tables[key, table_name(node)]
        parsers: dict[str, Callable[[str], object]] = {
            "id": parse_name,
            "label": self._label,
            "attempted": parse_attempted,
        }
        return node.parsed(parsers[key]) if key in parsers else prose(node)

    def _rules(self, place: Node, fields: dict[str, Any]) -> Iterator[Rule]:
        place.mapping(required=["id"])
        if "exact" in fields and "truth" in fields:
            raise place.error("a rule has either 'exact' or 'truth'. Remove one.")
        drop, conditions = fields.get("drop", False), fields["where"]
        table = fields.get("exact") or fields.get("truth")
        start, end = fields.get("start"), fields.get("end")
        plain = ("id", "attempted", "reason", "source", *_TESTS)
        rule = Rule(
            label=None if drop else fields.get("label"),
            line=place.line,
            forward_only=fields.get("direction") == "forward",
            window=window(start, end, place) if start or end else None,
            where=AllOf(conditions) if len(conditions) > 1 else next(iter(conditions), None),
            **{key: fields[key] for key in plain if key in fields},
        )
        if not (rule.label or drop or table):
            raise place.error(f"rule {rule.id!r} has no 'label'. Add one, or 'drop: true'.")
        if rule.label in (BENIGN, UNKNOWN) and fields.get("is_renamed"):
            rule = replace(rule, attempted=None)
        if rule.attempted and (drop or rule.label in (BENIGN, UNKNOWN)):
            raise place.error(
                f"rule {rule.id!r} labels no attack, so it cannot be 'attempted'. Remove that key."
            )
        for column in sorted(rule.where.columns) if rule.where and not rule.forward_only else ():
            if mirror(column) not in self._vocabulary.columns:
                raise place.error(
                    f"rule {rule.id!r} would read {column} as {mirror(column)} on a flow recorded backwards, "
                    "and there is no such column. Add 'direction: forward'."
                )
        yield from self._rules_of_table(rule, table, drop=drop) if table else [rule]


def _one_kind_for_each_label(table: TupleTable, says: list[Rule]) -> tuple[TupleTable, list[Rule]]:
    """Spellings of one class do not disagree. Among overlapping rows, an attack wins and unknown loses."""
    numbers: dict[tuple[str | None, str | None], int] = {}
    renumbered = [numbers.setdefault((rule.label, rule.attempted), len(numbers)) for rule in says]
    firsts = [renumbered.index(number) for number in numbers.values()]
    last_rank = max(kind.rank for kind in table.kinds)
    ranks: dict[str | None, int] = {BENIGN: last_rank + 1, UNKNOWN: last_rank + 2} if table.by_overlap else {}
    kinds = tuple(
        table.kinds[at]._replace(rank=ranks.get(says[at].label, table.kinds[at].rank)) for at in firsts
    )
    kind_of_row = np.array(renumbered, np.int16)[table.kind_of_row]
    return replace(table, kinds=kinds, kind_of_row=kind_of_row), [says[at] for at in firsts]
