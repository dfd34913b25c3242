"""The text of a `where` condition becomes a clause. It is parsed, and never run."""

import re
from collections.abc import Callable, Collection
from datetime import tzinfo
from typing import NamedTuple

from flowlab.base.errors import did_you_mean
from flowlab.base.times import EARLIEST, LATEST, Time, parse_time
from flowlab.labels.engine.verdicts import Clause
from flowlab.labels.language.clauses import (
    COMPARISONS,
    AllOf,
    AnyOf,
    Comparison,
    Hosts,
    IsNull,
    Macs,
    Not,
    OneOf,
    Range,
    TextIn,
    Window,
)
from flowlab.labels.language.values import HostSets, parse_column, parse_mac, parse_port_range, union
from flowlab.schema.columns import CONN_STATES, TEXT_FEATURES
from flowlab.schema.protocols import protocol_number

MAX_DEPTH = 32

_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[<>=!]=|[^\s<>=!()\[\]{},"']+|\S""")
_NUMBER = re.compile(r"[+-]?(\d{1,18}(\.\d*)?|\.\d+)(e[+-]?\d{1,2})?", re.ASCII | re.IGNORECASE)
_BRACKETS = {"[": "]", "(": ")", "{": "}"}
_ADDRESSES, _PORTS = ("src_ip", "dst_ip"), ("src_port", "dst_port")
_TIMES, _TEXTS = ("start_time", "end_time"), ("end_reason", "capture", *TEXT_FEATURES)
_MACS = ("src_mac", "dst_mac")
_WORDS = {"end_reason": ("closed", "active", "idle", "reused", "capture_end"), "conn_state": CONN_STATES}


class Vocabulary(NamedTuple):
    """What the names in a pack's rules may mean."""

    columns: Collection[str]
    extra_columns: Collection[str]  # those of `columns` whose type only the source knows
    hosts: HostSets
    zone: tzinfo | None

    def time(self, text: str) -> Time:
        return parse_time(text, self.zone)


def parse_condition(text: str, vocabulary: Vocabulary) -> Clause:
    """Raises ValueError with the cause and the cure."""
    return _Parser(text, vocabulary).whole()


class _Parser:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._tokens = _TOKEN.findall(text)[::-1]
        self._vocabulary = vocabulary

    def whole(self) -> Clause:
        clause = self._any_of(0)
        if self._tokens:
            raise self._expected("'and' or 'or'")
        return clause

    def _any_of(self, depth: int) -> Clause:
        return self._joined(AnyOf, lambda: self._joined(AllOf, lambda: self._term(depth)))

    def _joined(self, kind: type[AllOf | AnyOf], part: Callable[[], Clause]) -> Clause:
        parts = [part()]
        while self._skip(kind.word):
            parts.append(part())
        return kind(tuple(parts)) if len(parts) > 1 else parts[0]

    def _term(self, depth: int) -> Clause:
        if depth > MAX_DEPTH:
            raise ValueError(f"the condition is nested more than {MAX_DEPTH} deep, which is the limit.")
        if self._skip("not"):
            return Not((self._term(depth + 1),))
        if self._skip("("):
            clause = self._any_of(depth + 1)
            self._require(")")
            return clause
        return self._test(parse_column(self._word("a column"), self._vocabulary.columns))

    def _test(self, column: str) -> Clause:
        if self._skip("is"):
            self._require("null")
            return IsNull(column)
        if self._skip("not"):
            self._require("in")
            return Not((self._membership(column, self._list()),))
        if self._skip("in"):
            return self._membership(column, self._list())
        sign = next((sign for sign in (*COMPARISONS, "=") if self._skip(sign)), None)
        if sign is None:
            raise self._expected(f"==, !=, <, <=, >, >=, 'in' or 'not in' after {column}")
        return self._comparison(column, "==" if sign == "=" else sign, self._word("a value"))

    def _comparison(self, column: str, sign: str, value: str) -> Clause:
        if column in _TIMES:
            return _time_comparison(column, sign, self._vocabulary.time(_unquoted(value)))
        is_number = column not in (*_ADDRESSES, *_TEXTS)
        if is_number and value in self._vocabulary.columns and value not in (*_ADDRESSES, *_TEXTS, *_TIMES):
            return Comparison(column, sign, value)
        if sign in ("==", "!="):
            test = self._membership(column, [value])
            return test if sign == "==" else Not((test,))
        if not is_number:
            raise ValueError(f"{column} has no order. Test it with ==, !=, 'in' or 'not in'.")
        return Comparison(column, sign, _number(column, value))

    def _membership(self, column: str, values: list[str]) -> Clause:
        texts = tuple(map(_unquoted, values))
        is_text = column in self._vocabulary.extra_columns and not all(map(_NUMBER.fullmatch, values))
        if column in _WORDS and (unknown := set(texts) - set(_WORDS[column])):
            raise ValueError(
                f"{column} is never {min(unknown)!r}. {did_you_mean(min(unknown), _WORDS[column])}"
            )
        if column in _MACS:
            return Macs(column, tuple(map(parse_mac, texts)))
        if column in _TEXTS or is_text:
            return TextIn(column, texts)
        if column in _TIMES:
            raise ValueError(f"{column} cannot be in a list. Compare it with <, <=, > or >=.")
        if column in _ADDRESSES:
            return Hosts(column, union(map(self._vocabulary.hosts.parse, texts)), ", ".join(texts))
        return OneOf(column, tuple(_range(column, text) for text in texts), ", ".join(texts))

    def _list(self) -> list[str]:
        closing = next((close for opening, close in _BRACKETS.items() if self._skip(opening)), None)
        values = [self._word("a value")]
        while closing and not self._skip(closing):
            self._require(",")
            values.append(self._word("a value"))
        return values

    def _skip(self, token: str) -> bool:
        found = bool(self._tokens) and self._tokens[-1].lower() == token
        if found:
            self._tokens.pop()
        return found

    def _require(self, token: str) -> None:
        if not self._skip(token):
            raise self._expected(f"'{token}'")

    def _word(self, wanted: str) -> str:
        if not self._tokens or re.fullmatch(r"""[<>=!]=?|[()\[\]{},"']""", self._tokens[-1]):
            raise self._expected(wanted)
        return str(self._tokens.pop())

    def _expected(self, wanted: str) -> ValueError:
        found = f"has {self._tokens[-1]!r}" if self._tokens else "ends"
        return ValueError(f"the condition {found} where it needs {wanted}.")


def _unquoted(value: str) -> str:
    return value[1:-1] if value[0] in "'\"" else value


def _number(column: str, text: str) -> int | float:
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"{column} is compared with {text!r}, which is not a plain number or a column.")
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


def _range(column: str, text: str) -> Range:
    if column in _PORTS:
        return parse_port_range(text)
    number = protocol_number(text) if column == "protocol" else _number(column, text)
    return number, number


def _time_comparison(column: str, sign: str, time: Time) -> Clause:
    if sign == "!=":
        return Not((_time_comparison(column, "==", time),))
    bounds = {
        "==": (time.first, time.last),
        "<": (EARLIEST, time.first - 1),
        "<=": (EARLIEST, time.last),
        ">": (time.last + 1, LATEST),
        ">=": (time.first, LATEST),
    }
    return Window(*bounds[sign], column)
