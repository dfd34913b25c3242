"""A YAML value that knows its file and line.

Scalars stay text until their reader asks for a type, because YAML's own guesses change values silently:
13:30 becomes 810, 0443 becomes 291, `no` becomes false, and nanoseconds are cut off.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from flowlab.base.errors import FlowlabError, did_you_mean

T = TypeVar("T")

_INTEGER = r"[+-]?[0-9]{1,30}"
_NUMBER = r"[+-]?([0-9]{1,30}(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(eq=False, slots=True)
class Node:
    """`name` and `line` are those of the key that holds the value, if there is one."""

    value: "str | list[Node] | dict[str, Node]"
    path: Path
    line: int
    name: str = "the file"
    quoted: bool = False

    def error(self, message: str) -> FlowlabError:
        return FlowlabError(f"{self.path}, line {self.line}: {message}")

    @property
    def is_null(self) -> bool:
        return self.value in _NULLS and not self.quoted

    def mapping(
        self, known: Collection[str] | None = None, required: Collection[str] = ()
    ) -> "dict[str, Node]":
        """The entries, after checking that every key is known and no required one is missing."""
        if not isinstance(self.value, dict):
            raise self._wrong_kind("lines of 'key: value'")
        for key, entry in self.value.items():
            if known is not None and key not in known:
                raise entry.error(f"unknown key {key!r}. {did_you_mean(key, known)}")
        for key in required:
            if key not in self.value:
                raise self.error(f"{self.name} has no '{key}'. Add it.")
        return self.value

    def sequence(self) -> "list[Node]":
        """The items of a list. A lone value counts as a list of one."""
        if self.is_null:
            raise self._wrong_kind("a value or a list")
        return self.value if isinstance(self.value, list) else [self]

    def text(self) -> str:
        if not isinstance(self.value, str) or self.is_null or not self.value.strip():
            raise self._wrong_kind("one value")
        return self.value.strip()

    def parsed(self, parse: Callable[[str], T]) -> T:
        """What `parse` makes of the text. Its ValueError becomes an error at this line."""
        try:
            return parse(self.text())
        except ValueError as error:
            raise self.error(str(error)) from error

    def integer(self) -> int:
        if not re.fullmatch(_INTEGER, self.text()):
            raise self._wrong_kind("a whole number")
        return int(self.text())

    def number(self) -> float:
        if not re.fullmatch(_NUMBER, self.text()):
            raise self._wrong_kind("a number such as 2.5")
        return float(self.text())

    def boolean(self) -> bool:
        if self.text().lower() not in _BOOLEANS:
            raise self._wrong_kind("true or false")
        return _BOOLEANS[self.text().lower()]

    def choice(self, known: Collection[str]) -> str:
        """One of the known words, in any case."""
        for word in known:
            if word.casefold() == self.text().casefold():
                return word
        raise self.error(f"{self.name} cannot be {self.text()!r}. {did_you_mean(self.text(), known)}")

    def plain(self) -> object:
        """For settings of no fixed type. Only decimal numbers, true, false and null are converted."""
        if isinstance(self.value, dict):
            return {key: entry.plain() for key, entry in self.value.items()}
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if self.quoted:
            return self.value
        if self.is_null:
            return None
        if self.value.lower() in ("true", "false"):
            return self.boolean()
        if re.fullmatch(_INTEGER, self.value):
            return self.integer()
        return self.number() if re.fullmatch(_NUMBER, self.value) else self.value

    def _wrong_kind(self, wanted: str) -> FlowlabError:
        if isinstance(self.value, str):
            found = repr(self.value[:60]) if self.value.strip() and not self.is_null else "empty"
        else:
            found = "a list" if isinstance(self.value, list) else "a mapping"
        return self.error(f"{self.name} is {found}; it must be {wanted}.")
