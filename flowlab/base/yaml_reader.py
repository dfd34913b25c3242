"""Strict YAML: one document, no tags, no repeated key, and limits that keep a bad file quick to refuse."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from flowlab.base.errors import FlowlabError
from flowlab.base.yaml_nodes import Node

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000  # with every alias written out
MAX_EXPANDED_BYTES = 8 * MAX_BYTES

_MERGE_KEY = "<<"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_yaml(path: Path) -> Node:
    with path.open("rb") as file:
        return parse_yaml(file.read(MAX_BYTES + 1), path)


def parse_yaml(contents: bytes, path: Path) -> Node:
    """The document in `contents`. Errors name `path`."""
    if len(contents) > MAX_BYTES:
        raise FlowlabError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a YAML file.")
    try:
        return _Composer(yaml.parse(contents, _LOADER), path).document()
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

    def __init__(self, events: Iterator[yaml.Event], path: Path) -> None:
        self._events = events
        self._path = path
        self._anchors: dict[str, Node] = {}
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
        if self._values > MAX_VALUES or self._bytes > MAX_EXPANDED_BYTES:
            raise place.error(
                f"with its aliases written out, the file is over the limit of {MAX_VALUES:,} values "
                f"or {MAX_EXPANDED_BYTES >> 20} MiB."
            )


def _named(node: Node, name: str, line: int = 0) -> Node:
    return Node(node.value, node.path, line or node.line, name, node.quoted)
