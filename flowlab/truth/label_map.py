"""--label-map and --benign, as one map from old names of classes to new."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.base.yaml_reader import read_yaml
from flowlab.labels.language.values import parse_name
from flowlab.schema.classes import (
    BENIGN,
    NOT_A_CLASS,
    LabelMap,
    folded,
    is_benign,
    is_doubtful,
    is_unlabelled,
)

_HEADERS = "old,new"
_HEADER_WORD = re.compile(r"(^|_)(old|new|from|to|(label|class|name|type)(e?s)?|category|family|group)(_|$)")


def read_label_map(source: StrPath | Mapping[str, str] | None, benign: Collection[str] = ()) -> LabelMap:
    """From a table of two columns, a YAML or JSON mapping, or a dict. The names in `benign` become BENIGN."""
    entries = [*_entries(source), *(("--benign", name, BENIGN) for name in benign)]
    if source and not isinstance(source, Mapping) and len(entries) == len(benign):
        raise FlowlabError(f"{source} renames nothing. Under the header {_HEADERS}, give each class a row.")
    renames: dict[str, str] = {}
    given: dict[str, tuple[str, str]] = {}
    for place, old, new in entries:
        try:
            if not old.strip():
                raise ValueError("the old name is missing. Write it, or remove the entry.")
            old, new = parse_name(old), _new_name(parse_name(new))
        except ValueError as error:
            raise FlowlabError(f"{place}: {error}") from error
        earlier = given.setdefault(folded(old), (place, new))[1]
        if folded(earlier) != folded(new):
            raise FlowlabError(f"{place}: {old!r} already becomes {earlier!r}. Give it one new name.")
        renames[old] = new
    names = LabelMap(renames)
    for place, new in given.values():
        if folded(names.apply(new)) != folded(new):
            raise FlowlabError(
                f"{place}: {new!r} is itself renamed. Write its last name, {names.apply(new)}."
            )
    return names


def _new_name(name: str) -> str:
    if not name:
        raise ValueError("the new name is missing. Write one, or BENIGN, or unknown for no label.")
    if is_unlabelled(name) and name.isalpha():
        return "unknown"
    if NOT_A_CLASS.fullmatch(name):
        raise ValueError(f"{name!r} does not say if it is an attack. Write {BENIGN}, or the attack's name.")
    return BENIGN if is_benign(name) and not is_doubtful(name) else name


def _entries(source: StrPath | Mapping[str, str] | None) -> Iterator[tuple[str, str, str]]:
    """Each with its place, for messages."""
    if source is None or isinstance(source, Mapping):
        yield from (("label_map", str(old), str(new)) for old, new in (source or {}).items())
    elif not Path(source).is_file():
        raise FlowlabError(f"{source} is not a file. --label-map takes a table headed {_HEADERS}.")
    elif Path(source).suffix.lower() in (".yaml", ".yml", ".json"):
        for old, node in read_yaml(Path(source)).mapping().items():
            yield f"{source}, line {node.line}", old, node.text()
    else:
        yield from _rows(Path(source))


def _rows(path: Path) -> Iterator[tuple[str, str, str]]:
    """A first row of other words than those of a header is an entry like the rest."""
    from flowlab.tables.sheets import read_sheet

    sheet = read_sheet(path)
    named = (pair for pair in (["old", "new"], ["from", "to"]) if sheet.columns.keys() >= {*pair})
    if len(titles := next(named, [*sheet.columns])) != 2:
        raise FlowlabError(f"{path} needs two columns, headed {_HEADERS}: each class, and its new name.")
    if any(sheet.header) and not any(map(_HEADER_WORD.search, titles)):
        old, new, *_ = filter(None, sheet.header)
        yield f"{path}, row {sheet.header_row}", old, new
    olds, news = (sheet.columns[title].to_pylist() for title in titles)
    for row, old, new in zip(sheet.rows, olds, news, strict=True):
        yield f"{path}, row {row}", old, new
