"""The tests that rules are made of."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import translate
from functools import cached_property, reduce
from ipaddress import IPv4Network, IPv6Network
from typing import Any, ClassVar, Self

import numpy as np

from flowlab.base.times import EARLIEST, LATEST, format_time
from flowlab.base.wording import first_few
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.verdicts import YES, Clause, everywhere, mirror, verdicts
from flowlab.schema.protocols import WITH_PORTS

Network = IPv4Network | IPv6Network
Range = tuple[Any, Any]  # both ends are included

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_MAC = re.compile(r"[0-9a-f]{2}([:-][0-9a-f]{2}){5}|[0-9a-f]{4}(\.[0-9a-f]{4}){2}")
_WHOLE_NAME = re.compile(r"(?=/)([^*?[]|\[[*?[]])*((?<=/)\*)?")
_FEW_RANGES = 12  # more than these are quicker to search than to try in turn


@dataclass(frozen=True)
class _OnColumn(Clause):
    column: str

    @property
    def columns(self) -> frozenset[str]:
        return frozenset({self.column})

    def mirrored(self) -> Self:
        return replace(self, column=mirror(self.column))


@dataclass(frozen=True)
class Window(Clause):
    """The flow starts from `start` to `end`, both included, in nanoseconds since 1970."""

    start: int = EARLIEST
    end: int = LATEST
    column: str = "start_time"

    @property
    def columns(self) -> frozenset[str]:
        return frozenset({self.column})

    def widened(self, before: int, after: int) -> Self:
        """An open end stays open."""
        return replace(self, start=_later(self.start, -before), end=_later(self.end, after))

    def moved(self, nanoseconds: int) -> Self:
        return self.widened(-nanoseconds, nanoseconds)

    def overlaps(self, start: int, end: int) -> bool:
        return max(self.start, start) <= min(self.end, end)

    def _test(self, flows: Flows) -> Array:
        times, known = flows.numbers(self.column)
        blur = flows.blur_ns
        surely = (times >= self.start) & (times <= (self.end - blur if self.end < LATEST else LATEST))
        if not blur:
            return verdicts(surely, known)
        possibly = (times >= self.start - blur) & (times <= self.end)
        return verdicts(surely, (surely == possibly) & (True if known is None else known))

    def __str__(self) -> str:
        start = f" from {format_time(self.start)}" if self.start > EARLIEST else ""
        end = f" until {format_time(self.end)}" if self.end < LATEST else ""
        return self.column + start + end


@dataclass(frozen=True)
class Hosts(_OnColumn):
    networks: tuple[Network, ...]
    written: str = field(default="", compare=False)

    def __hash__(self) -> int:
        return hash((self.column, self.networks[:1], len(self.networks)))  # a set may hold thousands

    @cached_property
    def ranges(self) -> dict[int, list[Range]]:
        """By IP version."""
        return {
            version: merged((int(net[0]), int(net[-1])) for net in self.networks if net.version == version)
            for version in (4, 6)
        }

    def _test(self, flows: Flows) -> Array:
        addresses = flows.addresses(self.column)
        holds = addresses.is_ipv4 & within(addresses.ipv4, self.ranges[4])
        if self.ranges[6]:
            rows = np.flatnonzero(~addresses.is_ipv4)
            # Big-endian bytes sort as the 128-bit numbers do.
            as_bytes = addresses.packed[rows].astype(">u8").view("S16").ravel()
            holds[rows] = within(as_bytes, [(a.to_bytes(16), b.to_bytes(16)) for a, b in self.ranges[6]])
        return verdicts(holds, addresses.known)

    def __str__(self) -> str:
        return _membership(self.column, self.written or ", ".join(map(str, self.networks)))


@dataclass(frozen=True)
class OneOf(_OnColumn):
    """A number, such as the protocol, lies in one of some ranges."""

    ranges: tuple[Range, ...]
    written: str = field(default="", compare=False)

    def _test(self, flows: Flows) -> Array:
        values, known = flows.numbers(self.column)
        return verdicts(within(values, merged(self.ranges)), known)

    @property
    def listed(self) -> str:
        ranges = (str(low) if low == high else f"{low}-{high}" for low, high in self.ranges)
        return self.written or ", ".join(ranges)

    def __str__(self) -> str:
        return _membership(self.column, self.listed)


HAS_PORTS = OneOf("protocol", tuple((number, number) for number in WITH_PORTS))


class Ports(OneOf):
    """Never ICMP, whose port columns hold a type and a code."""

    @property
    def columns(self) -> frozenset[str]:
        return frozenset({self.column, "protocol"})

    def _test(self, flows: Flows) -> Array:
        answers: Array = np.minimum(super()._test(flows), HAS_PORTS.test(flows))
        return answers


@dataclass(frozen=True)
class TextIn(_OnColumn):
    texts: tuple[str, ...]

    def _test(self, flows: Flows) -> Array:
        return verdicts(*flows.look_up(self.column, lambda text: text in self.texts))

    def __str__(self) -> str:
        return _membership(self.column, ", ".join(map(repr, self.texts)))


@dataclass(frozen=True)
class Macs(_OnColumn):
    addresses: tuple[str, ...]  # as `plain_mac` gives them

    def _test(self, flows: Flows) -> Array:
        wanted = frozenset(self.addresses)
        return verdicts(*flows.look_up(self.column, lambda text: plain_mac(text) in wanted))

    def __str__(self) -> str:
        return _membership(self.column, ", ".join(self.addresses))


@dataclass(frozen=True)
class Paths(Clause):
    """The path of the flow's capture, or else of its table, ends like one of some wildcard patterns.

    A pattern that starts with a slash must match the whole path.
    """

    patterns: tuple[str, ...]

    @property
    def columns(self) -> frozenset[str]:
        return frozenset({"capture"})

    def matches(self, path: str) -> bool:
        if self.whole_names is not None:
            return not self.whole_names.isdisjoint(_names_of(path))
        return self._expression.match(_names_of(path)[0]) is not None

    @cached_property
    def whole_names(self) -> frozenset[str] | None:
        """The files, and the folders with a closing slash, if every pattern is all of one of these."""
        if not all(map(_WHOLE_NAME.fullmatch, self.patterns)):
            return None
        return frozenset(re.sub(r"\[(.)]", r"\1", each.removesuffix("*")) for each in self.patterns)

    @cached_property
    def _expression(self) -> re.Pattern[str]:
        return re.compile(
            "|".join(translate(each if each[0] == "/" else f"*/{each}") for each in self.patterns)
        )

    def _test(self, flows: Flows) -> Array:
        return verdicts(*flows.look_up("capture", self.matches))

    def __str__(self) -> str:
        return f"capture is like {first_few(self.patterns, _FEW_RANGES)}"


class PathListing:
    """Finds the first of many `Paths` of whole names that a path matches."""

    def __init__(self, tests: Sequence[Paths]) -> None:
        self.count = len(tests)
        self._places: dict[str, int] = {}
        for place, test in enumerate(tests):
            for name in test.whole_names or ():
                self._places.setdefault(name, place)

    def place_of(self, path: str) -> int:
        """Or -1."""
        return min((self._places[name] for name in _names_of(path) if name in self._places), default=-1)


def _names_of(path: str) -> list[str]:
    """/a/b.pcap, then /a/ and /."""
    whole = "/" + path.replace("\\", "/").lstrip("/")
    return [whole, *(whole[: slash.end()] for slash in re.finditer("/", whole))]


class IsNull(_OnColumn):
    def _test(self, flows: Flows) -> Array:
        return verdicts(np.asarray(flows.array(self.column).is_null(nan_is_null=True)))

    def __str__(self) -> str:
        return f"{self.column} is null"


@dataclass(frozen=True)
class Comparison(Clause):
    """A column against a number, or against the column that `other` names."""

    column: str
    sign: str
    other: int | float | str

    @property
    def columns(self) -> frozenset[str]:
        return frozenset({self.column, self.other} if isinstance(self.other, str) else {self.column})

    def mirrored(self) -> "Comparison":
        other = mirror(self.other) if isinstance(self.other, str) else self.other
        return Comparison(mirror(self.column), self.sign, other)

    def _test(self, flows: Flows) -> Array:
        values, known = flows.numbers(self.column)
        others, others_known = (
            flows.numbers(self.other) if isinstance(self.other, str) else (self.other, None)
        )
        if others_known is not None:
            known = others_known if known is None else known & others_known
        return verdicts(COMPARISONS[self.sign](values, others), known)

    def __str__(self) -> str:
        return f"{self.column} {self.sign} {self.other}"


@dataclass(frozen=True)
class _Compound(Clause):
    parts: tuple[Clause, ...]
    word: ClassVar[str]

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset().union(*(part.columns for part in self.parts))

    def mirrored(self) -> Self:
        return replace(self, parts=tuple(part.mirrored() for part in self.parts))

    def moved(self, nanoseconds: int) -> Self:
        return replace(self, parts=tuple(part.moved(nanoseconds) for part in self.parts))

    def _can_test(self, flows: Flows) -> bool:
        return True  # the parts that have their columns may settle it

    def __str__(self) -> str:
        texts = (f"({part})" if isinstance(part, AnyOf) else str(part) for part in self.parts)
        return f" {self.word} ".join(texts)


class AllOf(_Compound):
    word = "and"

    def _test(self, flows: Flows) -> Array:
        answers = everywhere(YES, flows)
        for part in self.parts:
            if not np.minimum(answers, part.test(flows), out=answers).any():
                break
        return answers


class AnyOf(_Compound):
    word = "or"

    def _test(self, flows: Flows) -> Array:
        return reduce(np.maximum, (part.test(flows) for part in self.parts))


class Not(_Compound):
    """The opposite of its one part."""

    def _test(self, flows: Flows) -> Array:
        return YES - self.parts[0].test(flows)

    def __str__(self) -> str:
        part = self.parts[0]
        if isinstance(part, Hosts | OneOf | TextIn | Macs):
            test = str(part).removeprefix(part.column)
            return part.column + (test.replace("==", "!=", 1) if test.startswith(" ==") else f" not{test}")
        return f"not ({part})"


def plain_mac(text: str) -> str | None:
    """aa:bb:cc:dd:ee:ff, from that or its spellings with dashes or dots. None for any other text."""
    if not _MAC.fullmatch(text := text.strip().lower()):
        return None
    return bytes.fromhex(re.sub(r"\W", "", text)).hex(":")


def _later(time: int, nanoseconds: int) -> int:
    return min(max(time + nanoseconds, EARLIEST), LATEST) if EARLIEST < time < LATEST else time


def merged(ranges: Iterable[Range]) -> list[Range]:
    """The same values, as sorted ranges that do not overlap."""
    result: list[Range] = []
    for low, high in sorted(ranges):
        if result and low <= result[-1][1]:
            result[-1] = (result[-1][0], max(high, result[-1][1]))
        else:
            result.append((low, high))
    return result


def within(values: Array, ranges: list[Range]) -> Array:
    """`ranges` are sorted and do not overlap."""
    if len(ranges) > _FEW_RANGES:
        lows, highs = np.array(ranges).T
        place = np.searchsorted(lows, values, side="right") - 1
        found: Array = (place >= 0) & (values <= highs[place])
        return found
    found = np.zeros(len(values), np.bool_)
    for low, high in ranges:
        found |= values == low if low == high else (values >= low) & (values <= high)
    return found


def _membership(column: str, listed: str) -> str:
    return f"{column} in [{listed}]" if re.search(r",|\d-\d|/", listed) else f"{column} == {listed}"
