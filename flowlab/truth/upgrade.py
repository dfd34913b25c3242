"""A pack that an earlier release stored becomes one of today's, which means the same."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from typing import Any

from flowlab.base.times import MINUTE, format_time, parse_time, parse_zone
from flowlab.base.yaml_reader import Node
from flowlab.dataset.labelled import RULES
from flowlab.labels.language.load import rule_entries
from flowlab.labels.language.rule_reader import Tables, table_name
from flowlab.labels.rows.table import TupleTable
from flowlab.schema.classes import BENIGN, LabelMap, folded, is_benign, split_attempted
from flowlab.tables.options import ReadOptions

_COMPARED_TIME = re.compile(r"""((?:start|end)_time\s*[<>=!]=?\s*)("[^"]*"|'[^']*'|[^\s()]+)""")
_LABEL_HEADERS = ("label", "attack_category", "attack_cat")


def manifest_of(pack: Path) -> dict[str, Any]:
    """If it is a dataset's copy of its pack, which keeps its meaning also when it is named by its path."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if (folder := pack.resolve().parent).name == RULES:
            manifest = json.loads((folder.parent / "manifest.json").read_bytes())
            return manifest if manifest["rules"]["file"] == pack.name else {}
    return {}


def former_classes(pack: Path) -> LabelMap:
    """A class such as Legitimate, which is a word for benign today, keeps its name and stays an attack."""
    manifest = manifest_of(pack)
    labels = manifest["labels"] if manifest and "form" not in manifest["rules"] else ()
    return LabelMap({label: label for label in labels if label != BENIGN and is_benign(label)})


def labels_said(entries: dict[str, Node], tables: Tables) -> dict[str, str | None]:
    """By a pack's rules and its tables, each with the family that its first row gives it."""
    said: dict[str, str | None] = {
        rule["label"].text(): None for rule in rule_entries(entries) if "label" in rule
    }
    for kind in (kind for table in tables.values() for kind in table.kinds):
        if kind.label:
            said.setdefault(split_attempted(kind.label)[0], kind.family)
    return said


def upgraded(entries: dict[str, Node], reading: ReadOptions) -> dict[tuple[str, str], TupleTable]:
    """Changes `entries` if they are in version 1, and returns the lists of connections as that read them.

    A time of day was one instant. Every label but Benign and Normal was an attack, Background too.
    A list's label came only from one of three headers.
    """
    manifest = manifest_of(entries["rules"].path)
    stored_version = manifest and manifest["rules"].get("language", 1)
    if (entries["version"].text() if "version" in entries else str(stored_version)) != "1":
        return {}
    from flowlab.tables.sheets import sheet_header
    from flowlab.truth.rows import read_connections

    entries.pop("version", None)
    zone, rules = parse_zone(reading.timezone) if reading.timezone else None, list(rule_entries(entries))
    covers = [each.value for each in entries["covers"].sequence() if isinstance(each.value, dict)]
    for node in (each[key] for each in (*covers, *rules) for key in ("start", "end") if key in each):
        node.value = _instant(node.text(), zone)
    for node in (item for rule in rules if "where" in rule for item in rule["where"].sequence()):
        node.value = _COMPARED_TIME.sub(lambda test: f"{test[1]}'{_instant(test[2], zone)}'", node.text())

    tables = {}
    for name in {table_name(rule["exact"]) for rule in rules if "exact" in rule}:
        if (path := entries["rules"].path.parent / name).is_file():
            has_label = not set(_LABEL_HEADERS).isdisjoint(sheet_header(path))
            tables["exact", name] = read_connections(path, reading, has_label=has_label)
    if "classes" not in entries:
        classes: dict[str, tuple[str, str | None]] = {}
        for label, family in labels_said(entries, tables).items():
            classes.setdefault(folded(label), (label, family))
        place = entries["rules"]
        families = {name: replace(place, value=family or name) for name, family in classes.values()}
        entries["classes"] = replace(place, value=families)
    return tables


def _instant(text: str, zone: tzinfo | None) -> str:
    """With all nine decimals. A date stays its whole day, and a mistake stays for the reader to name."""
    text = text.strip("'\"")
    with suppress(ValueError):
        first, last = parse_time(text, zone)
        if last - first < MINUTE:
            return f"{format_time(first)[:19]}.{first % 10**9:09d}Z"
    return text
