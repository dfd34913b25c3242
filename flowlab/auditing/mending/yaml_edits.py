"""Set keys of a pack's YAML, and keep the rest of its text and its comments as they are."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from flowlab.base.errors import FlowlabError
from flowlab.base.yaml_reader import Node, parse_yaml

TOP = ""  # in place of a rule's id, for the keys of the pack itself

_PLAIN = re.compile(r"-?\w([\w./+-]|[ :](?=\w))*", re.ASCII)
_NULL = re.compile("null|~", re.IGNORECASE)
_WIDTH = 110

Tree = Any  # dicts, lists, text and None


class Edit(NamedTuple):
    values: Mapping[str, str]
    comments: Sequence[str]


class _Splice(NamedTuple):
    start: int
    stop: int
    text: str


def edited(text: str, edits: Mapping[str, Edit], first_rules: Sequence[Tree] = ()) -> str:
    """`edits` are by rule id. A pack that cannot be changed in place, as when the value is one that other
    rules refer to with an alias, is written out afresh."""
    wanted = _tree_of(text)
    wanted["rules"] = [*first_rules, *_listed(wanted["rules"])] if first_rules else wanted["rules"]
    for entry in (wanted, *_rules_in(wanted)):
        if edit := edits.get((entry.get("id") or TOP).strip()):
            entry.update(edit.values)
    with suppress(FlowlabError, yaml.YAMLError):
        if _tree_of(in_place := _spliced(text, edits)) == wanted:
            return in_place
    return _spliced(yaml.safe_dump(wanted, sort_keys=False, allow_unicode=True, width=_WIDTH), edits)


def comment(text: str, indent: int = 0) -> str:
    """Whole lines. Nothing in the text can end one."""
    safe = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    lead = " " * indent + "# "
    lines = textwrap.wrap(safe, _WIDTH, initial_indent=lead, subsequent_indent=lead, break_on_hyphens=False)
    return "".join(f"{line}\n" for line in lines)


def _tree_of(text: str) -> Tree:
    def plain(node: Node) -> Tree:
        if isinstance(node.value, dict):
            return {key: plain(entry) for key, entry in node.value.items()}
        if isinstance(node.value, list):
            return [plain(item) for item in node.value]
        return None if node.is_null else node.value

    return plain(parse_yaml(text.encode(), Path("mended.yaml")))


def _listed(value: Tree) -> list[Tree]:
    return value if isinstance(value, list) else [value]


def _rules_in(group: Tree) -> Iterator[Tree]:
    for entry in _listed(group["rules"]):
        yield from _rules_in(entry) if "rules" in entry else [entry]


def _spliced(text: str, edits: Mapping[str, Edit]) -> str:
    root = next(yaml.compose_all(text, yaml.BaseLoader))
    pieces, done = [], 0
    for splice in sorted(_splices(text, root, edits), key=lambda each: each[:2]):
        pieces += [text[done : splice.start], splice.text]
        done = splice.stop
    return "".join([*pieces, text[done:]])


def _splices(text: str, node: yaml.Node, edits: Mapping[str, Edit], is_top: bool = True) -> Iterator[_Splice]:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _splices(text, item, edits, is_top=False)
        return
    entries = {key.value: (key, value) for key, value in node.value}
    if "rules" in entries:
        yield from _splices(text, entries["rules"][1], edits, is_top=False)
    name = TOP if is_top else entries["id"][1].value.strip() if "id" in entries else None
    if name is None or name not in edits:
        return
    # New keys go before this one, and comments above its line.
    anchor = entries.get("rules" if is_top else "id", node.value[0])[0].start_mark
    mark = anchor if is_top else node.start_mark
    line_start = mark.index - mark.column
    indent = len(text[line_start:]) - len(text[line_start:].lstrip(" "))
    yield _Splice(line_start, line_start, "".join(comment(each, indent) for each in edits[name].comments))
    for key, value in edits[name].values.items():
        entry = (
            f"{key}: {value if _PLAIN.fullmatch(value) and not _NULL.fullmatch(value) else json.dumps(value)}"
        )
        if key in entries:
            yield _Splice(entries[key][0].start_mark.index, _end_of(entries[key][1]), entry)
        elif is_top:
            yield _Splice(anchor.index, anchor.index, entry + _separator(node, anchor.column))
        else:
            end = _end_of(entries["id"][1])
            yield _Splice(end, end, _separator(node, anchor.column) + entry)


def _separator(mapping: Any, column: int) -> str:
    return ", " if mapping.flow_style else "\n" + " " * column


def _end_of(value: yaml.Node) -> int:
    """A list with dashes is said to end where the next key starts."""
    is_dashed = isinstance(value, yaml.SequenceNode) and not value.flow_style
    return _end_of(value.value[-1]) if is_dashed else int(value.end_mark.index)
