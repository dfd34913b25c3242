"""The flows that a rule accepts, as ranges per column, so that rules can be compared without data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.labels.engine.verdicts import Clause
from flowlab.labels.language.clauses import (
    HAS_PORTS,
    AllOf,
    Comparison,
    Hosts,
    IsNull,
    Macs,
    Not,
    OneOf,
    Paths,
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
        """Some flow may lie in both. `other_tests` count only where they plainly exclude each other."""
        tests = self.other_tests | other.other_tests
        if any(Not((test,)) in tests for test in tests):
            return False
        if any(isinstance(test, IsNull) and test.column in self.spans | other.spans for test in tests):
            return False
        paths = [test for test in tests if isinstance(test, Paths)]
        if len(paths) == 2 and not any(map(_matches_a_pattern_of, paths, reversed(paths))):
            return False
        return all(common(self.of(column), other.of(column)) for column in self.spans.keys() | other.spans)

    def holds(self, other: "Region", apart_from: str = "") -> bool:
        """Every flow of `other` surely lies in this."""
        columns = self.spans.keys() - {apart_from}
        return self.other_tests <= other.other_tests and all(
            contains(self.spans[column], other.of(column)) for column in columns
        )


class Outlines:
    """The least and greatest value that each rule accepts in each column, to compare many rules at once.

    Rounding can only make the answers more generous, so the regions themselves have the last word.
    """

    def __init__(self, rules: list[list[Region]]) -> None:
        self.columns = sorted({"start_time"}.union(*(side.spans for sides in rules for side in sides)))
        bounds = [[self._bounds(sides[at]) for sides in rules] for at in (0, -1)]
        shaped = np.array(bounds, np.float64).reshape(2, len(rules), len(self.columns), 2)
        self._lows, self._highs = shaped[..., 0], shaped[..., 1]  # by side, rule and column

    def meeting(self, rule: int) -> Array:
        """The earlier rules that may share a flow with this one."""
        lows, highs = self._lows[:, np.newaxis, :rule], self._highs[:, np.newaxis, :rule]
        meets = (lows <= self._highs[:, rule, np.newaxis]) & (self._lows[:, rule, np.newaxis] <= highs)
        return np.flatnonzero(np.any(meets.all(axis=-1), axis=(0, 1)))

    def shadowing(self, rule: int) -> Array:
        """The earlier rules that may each take this one's flows for a while, if they may for all its time."""
        lows, highs = self._lows[:, :rule], self._highs[:, :rule]
        own_lows, own_highs = self._lows[:, rule, None, None], self._highs[:, rule, None, None]
        time = self.columns.index("start_time")
        holds = (lows <= own_lows) & (own_highs <= highs)
        holds[..., time] = ((lows <= own_highs) & (own_lows <= highs))[..., time]
        picks = np.flatnonzero(np.any(holds.all(axis=-1), axis=(0, 1)))
        first, last = lows[0, picks, time].min(initial=math.inf), highs[0, picks, time].max(initial=-math.inf)
        return (
            picks if first <= self._lows[0, rule, time] and self._highs[0, rule, time] <= last else picks[:0]
        )

    def _bounds(self, side: Region) -> list[Range]:
        spans = (side.of(column) or EVERYTHING for column in self.columns)
        return [(each[0][0], each[-1][1]) for each in spans]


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


def _matches_a_pattern_of(one: Paths, other: Paths) -> bool:
    return any(map(one.matches, other.patterns))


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
        case Macs(column, addresses):
            numbers = (int(address.replace(":", ""), 16) for address in addresses)
            return column, merged((number, number + 1) for number in numbers)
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
