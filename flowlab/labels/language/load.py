"""The YAML of a pack, and the tables that it names, become a `Pack`."""

import re
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path

from flowlab.base.times import parse_zone
from flowlab.base.yaml_reader import Node
from flowlab.labels.language.adjust import adjusted
from flowlab.labels.language.clauses import Window
from flowlab.labels.language.conditions import Vocabulary
from flowlab.labels.language.keys import LANGUAGE, PACK_KEYS, RULE_KEYS
from flowlab.labels.language.pack import Pack
from flowlab.labels.language.rule_reader import RuleReader, Tables, listed, prose, window
from flowlab.labels.language.values import NAME, HostSets, parse_name, union
from flowlab.labels.options import MAX_OFFSET, MAX_SLACK
from flowlab.labels.rows.stored import Contents
from flowlab.schema import columns as catalogue
from flowlab.schema.classes import BENIGN, LabelMap, Taxonomy

DEFAULT_PACK = "cicids2017"
SHIPPED = Path(__file__).parents[3] / "label_rules"


def shipped_packs() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def pack_entries(root: Node) -> dict[str, Node]:
    entries = root.mapping(PACK_KEYS, required=["rules"])
    if "covers" not in entries:
        raise root.error(
            "the pack does not say what time it covers. "
            "Add 'covers: {start: ..., end: ...}' or 'covers: always'."
        )
    return entries


def rule_entries(parent: dict[str, Node]) -> Iterator[dict[str, Node]]:
    """Of each rule and group in a pack or a group, as written."""
    for item in parent["rules"].sequence() if "rules" in parent else ():
        yield (entries := item.mapping(RULE_KEYS))
        yield from rule_entries(entries)


def renames_in(entries: dict[str, Node]) -> LabelMap:
    renames = entries["rename"].mapping() if "rename" in entries else {}
    return LabelMap({old: new.parsed(parse_name) for old, new in renames.items()})


def pack_of(root: Node, files: dict[str, Contents], tables: Tables, timezone: str | None) -> Pack:
    """`files` starts with the text of `root`. `timezone` serves a pack that names none."""
    entries = pack_entries(root)
    if "version" in entries:
        entries["version"].choice([str(LANGUAGE), "1"])
    vocabulary = _vocabulary(entries, timezone)
    covers = _covers(entries["covers"], vocabulary)
    taxonomy = _taxonomy(entries["classes"]) if "classes" in entries else Taxonomy()
    is_open = "classes" not in entries
    reader = RuleReader(vocabulary, taxonomy, tables, renames_in(entries), open_taxonomy=is_open)
    timeouts = entries["timeouts"].mapping(["idle", "active"]) if "timeouts" in entries else {}
    pack = Pack(
        name=Path(next(iter(files))).stem,
        path=root.path,
        title=prose(entries.get("title")),
        source=prose(entries.get("source")),
        checked=prose(entries.get("checked")),
        rules=reader.read(entries["rules"], prose(entries.get("source"))),
        taxonomy=reader.taxonomy,
        covers=covers,
        timezone=vocabulary.zone or UTC,
        given_timezone=timezone,
        hosts=dict(vocabulary.hosts),
        timeouts={name: node.number() for name, node in timeouts.items()},
        keep_duplicates=entries["keep_duplicates"].boolean() if "keep_duplicates" in entries else None,
        files=files,
    )
    slack = _seconds(entries.get("slack"), 0, MAX_SLACK)
    return adjusted(pack, slack, _seconds(entries.get("clock_offset"), -MAX_OFFSET, MAX_OFFSET))


def _seconds(node: Node | None, least: float, most: float) -> float:
    if node and not least <= node.number() <= most:
        raise node.error(f"{node.name} is {node.text()}; give seconds from {least:,} to {most:,}.")
    return node.number() if node else 0.0


def _vocabulary(entries: dict[str, Node], timezone: str | None) -> Vocabulary:
    ours = {*catalogue.IDENTIFIERS, *catalogue.FEATURE_NAMES}
    ours |= {feature.name for features in catalogue.FEATURE_SETS.values() for feature in features}
    extra = set(listed(entries["extra_columns"], _extra_column)) if "extra_columns" in entries else set()
    given_zone = parse_zone(timezone) if timezone else None
    return Vocabulary(
        columns=sorted(ours | extra),
        extra_columns=extra - ours,
        hosts=_host_sets(entries["hosts"]) if "hosts" in entries else HostSets(),
        zone=entries["timezone"].parsed(parse_zone) if "timezone" in entries else given_zone,
    )


def _extra_column(name: str) -> str:
    if name in catalogue.LABEL_COLUMNS:
        raise ValueError(f"rules write {name}, so they cannot read it. Remove it.")
    return name


def _host_sets(node: Node) -> HostSets:
    sets = HostSets()
    for name, members in node.mapping().items():
        if not re.fullmatch(NAME, name) or name == "any":
            raise members.error(f"{name!r} cannot name a host set. Use a word such as web-servers.")
        sets[name] = union(listed(members, sets.parse).values())
    return sets


def _covers(node: Node, vocabulary: Vocabulary) -> tuple[Window, ...]:
    if isinstance(node.value, str) and node.value.lower() == "always":
        return ()
    if isinstance(node.value, str) or not node.value:
        raise node.error(
            "'covers' must be 'always', or '{start: 2017-07-03, end: 2017-07-07}', or a list of those."
        )
    parse = vocabulary.time
    windows = []
    for item in node.sequence():
        bounds = item.mapping(["start", "end"], required=["start", "end"])
        windows.append(window(bounds["start"].parsed(parse), bounds["end"].parsed(parse), item))
    return tuple(windows)


def _taxonomy(node: Node) -> Taxonomy:
    taxonomy = Taxonomy()
    for name, entry in node.mapping().items():
        details = entry.mapping(["family", "aliases"]) if isinstance(entry.value, dict) else {"family": entry}
        label = BENIGN if taxonomy.canonical(name) == BENIGN else name
        has_family = label != BENIGN and "family" in details and not details["family"].is_null
        aliases = details["aliases"].sequence() if "aliases" in details else []
        try:
            label = parse_name(label)
            taxonomy.add(label, details["family"].parsed(parse_name) if has_family else label)
            for alias in aliases:
                taxonomy.add_spelling(alias.text(), label)
        except ValueError as error:
            raise entry.error(str(error)) from error
    return taxonomy
