"""The flows that a rule accepts, as ranges per column, so that rules can be compared without data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from flowlab.labels.engine.verdicts import Clause
from flowlab.labels.language.clauses import (
    HAS_PORTS,
    AllOf,
    Comparison,
    Hosts,
    Not,
    OneOf,
    Ports,
    Range,
    Window,
    merged,
)
from flowlab.schema.addresses import IPV4_PREFIX
from flowlab.schema.columns import FEATURES

Spans = list[Range]  # sorted and apart; each includes its start and not its end

EVERYTHING: Spans = [(-math.inf, math.inf)]
_WHOLE_NUMBERS = {"piece", *(feature.name for feature in FEATURES if feature.type == "int64")}


@dataclass(frozen=True)
class Region:
    spans: dict[str, Spans]
    other_tests: frozenset[Clause]  # those that ranges cannot express

    @property
    def is_empty(self) -> bool:
        return not all(self.spans.values())

    def of(self, column: str) -> Spans:
        return self.spans.get(column, EVERYTHING)

    def meets(self, other: "Region") -> bool:
        """Some flow may lie in both. `other_tests` count only where one is the other's opposite."""
        tests = self.other_tests | other.other_tests
        if any(Not((test,)) in tests for test in tests):
            return False
        return all(common(self.of(column), other.of(column)) for column in self.spans.keys() | other.spans)

    def holds(self, other: "Region", apart_from: str = "") -> bool:
        """Every flow of `other` surely lies in this."""
        columns = self.spans.keys() - {apart_from}
        return self.other_tests <= other.other_tests and all(
            contains(self.spans[column], other.of(column)) for column in columns
        )


def region(clause: Clause) -> Region:
    spans: dict[str, Spans] = {}
    other_tests = set()
    for part in _conjuncts(clause):
        if (accepted := _spans(part)) is None:
            other_tests.add(part)
        else:
            column, ranges = accepted
            spans[column] = common(spans.get(column, EVERYTHING), ranges)
    return Region(spans, frozenset(other_tests))


def common(one: Spans, other: Spans) -> Spans:
    return complement(merged(complement(one) + complement(other)))


def contains(outer: Spans, inner: Spans) -> bool:
    return not common(inner, complement(outer))


def complement(spans: Spans) -> Spans:
    edges = [-math.inf, *(edge for span in spans for edge in span), math.inf]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


def _conjuncts(clause: Clause) -> Iterator[Clause]:
    if isinstance(clause, AllOf):
        for part in clause.parts:
            yield from _conjuncts(part)
    else:
        yield from (clause, HAS_PORTS) if isinstance(clause, Ports) else (clause,)


def _spans(clause: Clause) -> tuple[str, Spans] | None:
    match clause:
        case Window(start, end, column):
            return column, [(start, end + 1)]
        case Hosts(column):
            offsets = {4: IPV4_PREFIX << 32, 6: 1 << 128}  # the versions never meet
            ranges = ((offsets[version], each) for version in offsets for each in clause.ranges[version])
            return column, merged((offset + low, offset + high + 1) for offset, (low, high) in ranges)
        case OneOf(column, listed):
            return column, merged((_at_least(column, low), _above(column, high)) for low, high in listed)
        case Comparison(column, sign, int() | float() as number):
            edge = _at_least(column, number) if sign in ("<", ">=") else _above(column, number)
            return column, [(-math.inf, edge) if "<" in sign else (edge, math.inf)]
        case Not((part,)) if accepted := _spans(part):
            return accepted[0], complement(accepted[1])
    return None


def _at_least(column: str, number: float) -> float:
    return math.ceil(number) if column in _WHOLE_NUMBERS else number


def _above(column: str, number: float) -> float:
    return math.floor(number) + 1 if column in _WHOLE_NUMBERS else math.nextafter(number, math.inf)
