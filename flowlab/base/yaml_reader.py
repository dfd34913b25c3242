"""Strict YAML, as values that know their file and line.

A file has one document, no tags and no repeated key, and limits keep a bad one quick to refuse.
Scalars stay text until their reader asks for a type, because YAML's own guesses change values silently:
13:30 becomes 810, 0443 becomes 291, `no` becomes false, and nanoseconds are cut off.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import yaml

from flowlab.base.errors import FlowlabError, did_you_mean

T = TypeVar("T")

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000  # with every alias written out
MAX_EXPANDED_BYTES = 8 * MAX_BYTES

_MERGE_KEY = "<<"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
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


def read_yaml(path: Path, *, room: int = 1) -> Node:
    with path.open("rb") as file:
        return parse_yaml(file.read(room * MAX_BYTES + 1), path, room=room)


def parse_yaml(contents: bytes, path: Path, *, room: int = 1) -> Node:
    """The document in `contents`. Errors name `path`. `room` multiplies the limits on its size."""
    if len(contents) > room * MAX_BYTES:
        raise FlowlabError(f"{path} is over the limit of {room * MAX_BYTES >> 20} MiB for a YAML file.")
    try:
        return _Composer(yaml.parse(contents, _LOADER), path, room).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, contents, path) from error
    except yaml.reader.ReaderError as error:
        line = contents.count(b"\n", 0, error.position) + 1
        raise FlowlabError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error


def _syntax_error(error: yaml.MarkedYAMLError, contents: bytes, path: Path) -> FlowlabError:
    line = error.problem_mark.line if error.problem_mark else 0
    nearby = b"".join(contents.splitlines()[max(line - 1, 0) : line + 1])
    if b"\t" in nearby or "\xa0".encode() in nearby:
        cure = "Use plain spaces, not tabs or non-breaking spaces."
    else:
        cure = "Check the indentation, and put quotes round any value that holds ': ', '#' or brackets."
    began = error.context_mark.line if error.context_mark else line
    context = f" {error.context} from line {began + 1}" if began != line else ""
    return FlowlabError(f"{path}, line {line + 1}: {error.problem}{context}. {cure}")


class _Composer:
    """Builds nodes from the parser's events, and weighs an alias as the value that it stands for."""

    def __init__(self, events: Iterator[yaml.Event], path: Path, room: int) -> None:
        self._events = events
        self._path = path
        self._anchors: dict[str, Node] = {}
        self._most_values, self._most_bytes = room * MAX_VALUES, room * MAX_EXPANDED_BYTES
        self._values = 0
        self._bytes = 0

    def document(self) -> Node:
        nodes = (event for event in self._events if isinstance(event, yaml.NodeEvent))
        if (first := next(nodes, None)) is None:
            raise FlowlabError(f"{self._path} is empty.")
        root = self._node(first, 0)
        for event in nodes:
            if not (extra := self._node(event, 0)).is_null:
                raise extra.error("a second document starts here. Remove the '---' above it.")
        return root

    def _node(self, event: yaml.Event, depth: int) -> Node:
        assert isinstance(event, yaml.NodeEvent) and event.start_mark
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            place = Node("", self._path, line)
            if event.anchor not in self._anchors:
                raise place.error(f"no &{event.anchor} is defined above. If this is text, put it in quotes.")
            self._weigh_alias(self._anchors[event.anchor], place, depth)
            return self._anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, self._path, line, quoted=bool(event.style))
        else:
            node = Node([] if isinstance(event, yaml.SequenceStartEvent) else {}, self._path, line)
        if tag := getattr(event, "tag", None):
            raise node.error(f"YAML tags ({tag}) are not allowed. If this is text, put it in quotes.")
        self._weigh(node, node, depth)
        if isinstance(node.value, list):
            node.value.extend(self._children(depth))
        elif isinstance(node.value, dict):
            node.value.update(self._entries(depth))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield _named(self._node(event, depth + 1), "this entry")

    def _entries(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        children = self._children(depth)
        for key in children:
            name = _named(key, "a key").text()
            if name in entries:
                raise key.error(
                    f"{name!r} was already given on line {entries[name].line}. "
                    "Remove one, or start a new list item with '- '."
                )
            entries[name] = _named(next(children), repr(name), key.line)
        if _MERGE_KEY in entries:
            for merged in entries.pop(_MERGE_KEY).sequence():
                entries = {**merged.mapping(), **entries}
        return entries

    def _weigh_alias(self, node: Node, place: Node, depth: int) -> None:
        self._weigh(node, place, depth)
        if not isinstance(node.value, str):
            for child in node.value.values() if isinstance(node.value, dict) else node.value:
                self._weigh_alias(child, place, depth + 1)

    def _weigh(self, node: Node, place: Node, depth: int) -> None:
        self._values += 1
        self._bytes += len(node.value)
        if depth > MAX_DEPTH:
            raise place.error(f"values are nested more than {MAX_DEPTH} deep, which is the limit.")
        if self._values > self._most_values or self._bytes > self._most_bytes:
            raise place.error(
                f"with its aliases written out, the file is over the limit of {self._most_values:,} values "
                f"or {self._most_bytes >> 20} MiB."
            )


def _named(node: Node, name: str, line: int = 0) -> Node:
    return Node(node.value, node.path, line or node.line, name, node.quoted)
