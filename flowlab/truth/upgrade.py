"""A pack in version 1 of the language becomes one in today's, which means the same."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo

from flowlab.base.times import MINUTE, format_time, parse_time, parse_zone
from flowlab.base.yaml_reader import Node
from flowlab.labels.language.load import rule_entries
from flowlab.labels.language.rule_reader import Tables, table_name
from flowlab.schema.classes import folded, split_attempted
from flowlab.tables.options import ReadOptions

_COMPARED_TIME = re.compile(r"""((?:start|end)_time\s*[<>=!]=?\s*)("[^"]*"|'[^']*'|[^\s()]+)""")
_LABEL_HEADERS = ("label", "attack_category", "attack_cat")


def from_language_1(entries: dict[str, Node], reading: ReadOptions) -> Tables:
    """Changes `entries`, and returns the lists of connections as that version read them.

    A time of day was one instant. Every label but Benign and Normal was an attack, Background too.
    A list's label came only from one of three headers.
    """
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
        said: list[tuple[str, str | None]] = [
            (rule["label"].text(), None) for rule in rules if "label" in rule
        ]
        kinds = (kind for table in tables.values() for kind in table.kinds)
        said += [(split_attempted(kind.label)[0], kind.family) for kind in kinds if kind.label]
        classes: dict[str, tuple[str, str | None]] = {}
        for label, family in said:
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
