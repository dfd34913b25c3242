"""Packs from their files, from datasets and from drafts, with the tables that they name."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import yaml

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.paths import StrPath
from flowlab.base.times import parse_zone
from flowlab.base.yaml_reader import Node, read_yaml
from flowlab.dataset.entries import Manifest
from flowlab.dataset.labelled import RULES
from flowlab.labels.language.adjust import adjusted, without_files
from flowlab.labels.language.load import (
    SHIPPED,
    pack_entries,
    pack_of,
    renames_in,
    rule_entries,
    shipped_packs,
)
from flowlab.labels.language.pack import Form, Pack
from flowlab.labels.language.rule_reader import table_name
from flowlab.labels.options import AUTO, BY_FILE, BY_FOLDER
from flowlab.labels.rows.stored import ROWS_SUFFIX, Contents, contents_of, read_rows
from flowlab.labels.rows.table import TupleTable
from flowlab.schema.classes import LabelMap, is_unlabelled
from flowlab.tables.options import NO_OPTIONS, ReadOptions
from flowlab.truth.upgrade import former_classes, labels_said, upgraded

ALL_BENIGN, NONE = "benign", "none"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".labeled", ".binetflow", ".jsonl", ".ndjson", ".xlsx")
_ROOM_FOR_NAMES = 32  # a pack may list every file of a dataset that has one for each flow
_UNLISTED = {"id": "unlisted", "label": "unknown", "reason": "The truth does not mention it."}

Entries = dict[str, object]  # keys of the pack language
Unmentioned = Literal["benign", "unknown"]

# A record of attacks leaves the rest benign. A truth that lists benign traffic too knows nothing of the rest.
_UNMENTIONED: dict[Form, Unmentioned] = {
    **dict.fromkeys(("attack log", "connections", "alerts", "benign"), "benign"),
    **dict.fromkeys(("flows", "packets", "names", "verdicts"), "unknown"),
}


class Changes(NamedTuple):
    """What options say of a pack's labels. They are written into its text, which a dataset stores."""

    names: LabelMap = LabelMap()
    unmentioned: Unmentioned | None = None
    stored_labels: Collection[str] = ()  # in an audit, `names` may be about these instead


NO_CHANGES = Changes()


@dataclass(frozen=True)
class Draft:
    """A pack that flowlab writes for the user, which a dataset stores and the user can edit."""

    form: Form
    path: Path  # what it was made from
    head: Entries
    rules: list[Entries]
    table: TupleTable | None = None  # the one that its rules name
    originals: dict[str, Contents] = field(default_factory=dict)  # to store beside the pack
    spellings: Sequence[str] = ()  # of its classes, where its rules already have their new names


def of_table(form: Form, table: TupleTable, title: str, reason: str) -> Draft:
    name, key = printable_name(table.path), "truth" if table.by_overlap else "exact"
    rule: Entries = {"id": name_of(table.path), key: name, "reason": reason}
    return Draft(form, table.path, {"title": title, "source": name}, [rule], table)


def name_of(path: Path) -> str:
    """conn for conn.log.labeled. It names the pack and its rules."""
    return printable_name(path).lstrip(".").partition(".")[0] or "truth"


def printable_name(path: Path) -> str:
    return printable(path.resolve().name)


def printable(text: str) -> str:
    """A path may hold bytes that are no text, which YAML cannot."""
    return "".join(each if each.isprintable() and each != "\\" else "_" for each in text).strip()


def load_pack(
    name_or_path: StrPath, reading: ReadOptions = NO_OPTIONS, changes: Changes = NO_CHANGES
) -> Pack:
    """A shipped pack by its name, a pack file or a list of connections."""
    path = SHIPPED / f"{name_or_path}.yaml" if name_or_path in shipped_packs() else Path(name_or_path)
    if not path.is_file():
        cure = did_you_mean(str(name_or_path), [*shipped_packs(), AUTO, BY_FOLDER, BY_FILE, ALL_BENIGN, NONE])
        raise FlowlabError(f"{name_or_path} is neither a file nor the name of a pack. {cure}")
    if suffix_of(path) in TABLE_SUFFIXES:
        name = Path(path.name.removesuffix(".gz")).stem
        rule: Entries = {"id": name, "exact": path.name, "reason": "The list has its 5-tuple and time."}
        draft = Draft("connections", path, {"title": "A list of connections", "source": path.name}, [rule])
        return drafted_pack(draft, changes, reading)
    root = read_yaml(path, room=_ROOM_FOR_NAMES if path.name.startswith((BY_FILE, BY_FOLDER)) else 1)
    return _pack(root, {path.name: path.read_bytes()}, reading, changes)


def stored_pack(dataset: Path, manifest: Manifest, changes: Changes = NO_CHANGES) -> Pack | None:
    """The dataset's own copy of the pack that labelled it, with the options that it had."""
    if not (rules := manifest["rules"]):
        return None
    path = dataset / RULES / Path(rules["file"]).name
    if not path.is_file():
        raise FlowlabError(
            f"{dataset} has lost {path}, its copy of the rules. Put it back, or name the pack with "
            "--rules (for an export, in a run of 'flowlab label')."
        )
    pack = load_pack(path, ReadOptions(timezone=rules.get("timezone")), changes)
    pack = adjusted(pack, rules.get("slack", 0.0), rules.get("clock_offset", 0.0))
    pack = replace(pack, form=rules.get("form", pack.form))
    return without_files(pack, tuple(rules.get("foreign_files", ())))


def drafted_pack(draft: Draft, changes: Changes, reading: ReadOptions = NO_OPTIONS) -> Pack:
    unlisted = [_UNLISTED] if _UNMENTIONED[draft.form] == "unknown" else []
    tree = {"covers": "always", **draft.head, "rules": draft.rules + unlisted}
    files = {f"{name_of(draft.path)}.yaml": _text(tree), **draft.originals}
    pack = replace(_pack(_node(tree, draft.path), files, reading, changes, draft), form=draft.form)
    # Its author never saw the lines of the text, but a log has rows.
    return replace(pack, rules=tuple(replace(rule, line=pack.row_of(rule)) for rule in pack.rules))


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _pack(
    root: Node, files: dict[str, Contents], reading: ReadOptions, changes: Changes, draft: Draft | None = None
) -> Pack:
    """`files` starts with the text of `root`."""
    entries, given_zone, as_written = pack_entries(root), reading.timezone, _tree(root)
    if "timezone" in entries:
        entries["timezone"].parsed(parse_zone)
        reading = replace(reading, timezone=entries["timezone"].text())
    tables = upgraded(entries, reading)
    if draft and draft.table:
        tables["truth", printable_name(draft.path)] = draft.table
    files |= {name + ROWS_SUFFIX: table for (_, name), table in tables.items()}
    rules = list(rule_entries(entries))
    for key, node in (entry for rule in rules for entry in rule.items() if entry[0] in ("exact", "truth")):
        if (key, name := table_name(node)) not in tables:
            tables[key, name], stored = _table(key, node, reading)
            files |= stored
    if changes.names:
        said = [*labels_said(entries, tables), *renames_in(entries).renames.values(), *changes.stored_labels]
        changes.names.check_against([*said, *(draft.spellings if draft else ())])
    _change(entries, changes)
    if (tree := _tree(root)) != as_written:
        files[next(iter(files))] = _text(tree)
    return pack_of(root, files, tables, given_zone)


def _table(key: str, node: Node, reading: ReadOptions) -> tuple[TupleTable, dict[str, Contents]]:
    """With what a dataset stores of it: a list as it is, unless it needs options, and otherwise its rows."""
    name = table_name(node)
    path, rows = node.path.parent / name, node.path.parent / (name + ROWS_SUFFIX)
    # The readers are imported late, since a default build has no use for them.
    if key == "exact" and path.is_file():
        from flowlab.truth.rows import read_connections

        table = read_connections(path, reading)
        if reading == ReadOptions(timezone=reading.timezone):
            return table, {name: contents_of(path)}
    elif key == "truth" and path.exists():
        from flowlab.truth.forms import read_overlapping

        table = read_overlapping(path, reading)
    elif rows.is_file():
        table = read_rows(rows)
    else:
        raise node.error(f"{path} does not exist. The path is relative to the pack.")
    return table, {name + ROWS_SUFFIX: table}


def _change(entries: dict[str, Node], changes: Changes) -> None:
    rules, path = entries["rules"].sequence(), entries["rules"].path
    if names := former_classes(path).then(renames_in(entries)).then(changes.names):
        entries["rename"] = _node(names.renames, path)
    last = rules[-1].mapping() if rules else {}
    takes_the_rest = "label" in last and last.keys() <= {"id", "label", "reason", "source"}
    if changes.unmentioned == "unknown" and not takes_the_rest:
        entries["rules"] = replace(entries["rules"], value=[*rules, _node(_UNLISTED, path)])
    elif changes.unmentioned == "benign" and takes_the_rest and is_unlabelled(last["label"].text()):
        entries["rules"] = replace(entries["rules"], value=rules[:-1])


def _node(tree: object, path: Path) -> Node:
    if isinstance(tree, dict):
        return Node({key: _node(entry, path) for key, entry in tree.items()}, path, 0)
    items = [_node(item, path) for item in tree] if isinstance(tree, list) else str(tree)
    return Node(items, path, 0, quoted=True)


def _tree(node: Node) -> object:
    if isinstance(node.value, dict):
        return {key: _tree(entry) for key, entry in node.value.items()}
    if isinstance(node.value, list):
        return [_tree(item) for item in node.value]
    return None if node.is_null else node.value


def _text(tree: object) -> bytes:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(tree, Dumper=dumper, sort_keys=False, allow_unicode=True, width=110).encode()
