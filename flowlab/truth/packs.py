"""Packs from their files, from datasets and from drafts, with the tables that they name."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import yaml

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.paths import StrPath
from flowlab.base.times import parse_zone
from flowlab.base.yaml_reader import Node, parse_yaml, read_yaml
from flowlab.dataset.entries import Manifest
from flowlab.dataset.labelled import RULES
from flowlab.labels.language.adjust import adjusted, without_files
from flowlab.labels.language.keys import LANGUAGE
from flowlab.labels.language.load import (
    SHIPPED,
    pack_entries,
    pack_of,
    renames_in,
    rule_entries,
    shipped_packs,
)
from flowlab.labels.language.pack import Pack
from flowlab.labels.language.rule_reader import Tables, table_name
from flowlab.labels.options import AUTO, BY_FILE, BY_FOLDER
from flowlab.labels.rows.stored import ROWS_SUFFIX, Contents, contents_of, read_rows
from flowlab.labels.rows.table import TupleTable
from flowlab.schema.classes import LabelMap, is_unlabelled
from flowlab.tables.options import NO_OPTIONS, ReadOptions
from flowlab.truth.draft import UNMENTIONED, Draft, Unmentioned, name_of, printable_name
from flowlab.truth.upgrade import from_language_1

ALL_BENIGN, NONE = "benign", "none"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".labeled", ".binetflow", ".jsonl", ".ndjson", ".xlsx")
_ROOM_FOR_NAMES = 32  # a pack may list every file of a dataset that has one for each flow
_UNLISTED = {"id": "unlisted", "label": "unknown", "reason": "The truth does not mention it."}


class Changes(NamedTuple):
    """What options say of a pack's labels. They are written into its text, which a dataset stores."""

    names: LabelMap = LabelMap()
    unmentioned: Unmentioned | None = None


NO_CHANGES = Changes()


def load_pack(
    name_or_path: StrPath, reading: ReadOptions = NO_OPTIONS, changes: Changes = NO_CHANGES
) -> Pack | None:
    """A shipped pack by its name, a pack file or a list of connections. "none" gives None."""
    if name_or_path == NONE:
        return None
    path = SHIPPED / f"{name_or_path}.yaml" if name_or_path in shipped_packs() else Path(name_or_path)
    if not path.is_file():
        cure = did_you_mean(str(name_or_path), [*shipped_packs(), AUTO, BY_FOLDER, BY_FILE, ALL_BENIGN, NONE])
        raise FlowlabError(f"{name_or_path} is neither a file nor the name of a pack. {cure}")
    files: dict[str, Contents]
    if is_list := suffix_of(path) in TABLE_SUFFIXES:
        name = Path(path.name.removesuffix(".gz")).stem
        rule = {"id": name, "exact": path.name, "reason": "The list has its 5-tuple and time."}
        text = _text(
            {"title": "A list of connections", "source": path.name, "covers": "always", "rules": [rule]}
        )
        root, files = parse_yaml(text, path), {f"{name}.yaml": text}
    else:
        room = _ROOM_FOR_NAMES if path.name.startswith((BY_FILE, BY_FOLDER)) else 1
        root, files = read_yaml(path, room=room), {path.name: path.read_bytes()}
    pack = _pack(root, files, reading, changes, language=language_of(path))
    return replace(pack, form="connections") if is_list else pack


def require_pack(
    name_or_path: StrPath, reading: ReadOptions = NO_OPTIONS, changes: Changes = NO_CHANGES
) -> Pack:
    if (pack := load_pack(name_or_path, reading, changes)) is None:
        raise FlowlabError(f"This needs a pack, not 'none'. {did_you_mean('', shipped_packs())}")
    return pack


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
    pack = require_pack(path, ReadOptions(timezone=rules.get("timezone")), changes)
    pack = adjusted(pack, rules.get("slack", 0.0), rules.get("clock_offset", 0.0))
    pack = replace(pack, form=rules.get("form", pack.form))
    return without_files(pack, tuple(rules.get("foreign_files", ())))


def drafted_pack(draft: Draft, changes: Changes) -> Pack:
    unlisted = [_UNLISTED] if (changes.unmentioned or UNMENTIONED[draft.form]) == "unknown" else []
    text = _text({"covers": "always", **draft.head, "rules": draft.rules + unlisted})
    files = {f"{name_of(draft.path)}.yaml": text, **draft.originals}
    tables = {("truth", printable_name(draft.path)): draft.table} if draft.table else {}
    root = parse_yaml(text, draft.path, room=_ROOM_FOR_NAMES)
    pack = replace(_pack(root, files, NO_OPTIONS, Changes(changes.names), known=tables), form=draft.form)
    # Its author never saw the lines of the text, but a log has rows.
    return replace(pack, rules=tuple(replace(rule, line=pack.row_of(rule)) for rule in pack.rules))


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def language_of(path: Path) -> int:
    """A dataset's copy of its pack keeps its meaning, also when it is named by its path."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if (folder := path.resolve().parent).name == RULES:
            stored = json.loads((folder.parent / "manifest.json").read_bytes())["rules"]
            return int(stored.get("language", 1)) if stored["file"] == path.name else LANGUAGE
    return LANGUAGE


def _pack(
    root: Node,
    files: dict[str, Contents],
    reading: ReadOptions,
    changes: Changes,
    *,
    language: int = LANGUAGE,
    known: Tables | None = None,
) -> Pack:
    """`files` starts with the text of `root`."""
    entries, given_zone = pack_entries(root), reading.timezone
    if "timezone" in entries:
        entries["timezone"].parsed(parse_zone)
        reading = replace(reading, timezone=entries["timezone"].text())
    is_old = entries["version"].text() == "1" if "version" in entries else language == 1
    if is_old:
        known = from_language_1(entries, reading)
    tables = dict(known or {})
    files |= {name + ROWS_SUFFIX: table for (_, name), table in tables.items()}
    named = [
        entry for rule in rule_entries(entries) for entry in rule.items() if entry[0] in ("exact", "truth")
    ]
    for key, node in named:
        if (key, name := table_name(node)) not in tables:
            tables[key, name], stored = _table(key, node, reading)
            files |= stored
    if _change(entries, changes) or is_old:
        files[next(iter(files))] = _text(_tree(root))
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


def _change(entries: dict[str, Node], changes: Changes) -> bool:
    """Whether there was anything to change."""
    rules, path = entries["rules"].sequence(), entries["rules"].path
    if changes.names:
        entries["rename"] = parse_yaml(_text(renames_in(entries).then(changes.names).renames), path)
    last = rules[-1].mapping() if rules else {}
    takes_the_rest = "label" in last and last.keys() <= {"id", "label", "reason", "source"}
    if changes.unmentioned == "unknown" and not takes_the_rest:
        entries["rules"] = replace(entries["rules"], value=[*rules, parse_yaml(_text(_UNLISTED), path)])
    elif changes.unmentioned == "benign" and takes_the_rest and is_unlabelled(last["label"].text()):
        entries["rules"] = replace(entries["rules"], value=rules[:-1])
    else:
        return bool(changes.names)
    return True


def _tree(node: Node) -> object:
    if isinstance(node.value, dict):
        return {key: _tree(entry) for key, entry in node.value.items()}
    if isinstance(node.value, list):
        return [_tree(item) for item in node.value]
    return None if node.is_null else node.value


def _text(tree: object) -> bytes:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(tree, Dumper=dumper, sort_keys=False, allow_unicode=True, width=110).encode()
