"""Find a pack by name or path, and read it."""

import re
from datetime import UTC
from functools import partial
from pathlib import Path

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.paths import StrPath
from flowlab.base.yaml_nodes import Node
from flowlab.base.yaml_reader import read_yaml
from flowlab.base.zones import parse_zone
from flowlab.labels.language.clauses import Window
from flowlab.labels.language.conditions import Vocabulary
from flowlab.labels.language.keys import PACK_KEYS
from flowlab.labels.language.pack import Pack, Rule
from flowlab.labels.language.rule_reader import RuleReader, listed, prose, window
from flowlab.labels.language.times import parse_time
from flowlab.labels.language.values import NAME, HostSets, parse_name, union
from flowlab.labels.truth.ground_truth import read_ground_truth
from flowlab.schema import columns as catalogue
from flowlab.schema.classes import BENIGN, Taxonomy

DEFAULT_PACK = "cicids2017"
SHIPPED = Path(__file__).parents[3] / "label_rules"

_TABLE_NAME = re.compile(r".*\.(csv|tsv|txt)(\.gz)?", re.IGNORECASE)


def shipped_packs() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def load_pack(name_or_path: StrPath) -> Pack | None:
    """A shipped pack by its name, a pack file or a ground-truth CSV. "none" gives None."""
    if name_or_path == "none":
        return None
    path = SHIPPED / f"{name_or_path}.yaml" if name_or_path in shipped_packs() else Path(name_or_path)
    if not path.is_file():
        cure = did_you_mean(str(name_or_path), [*shipped_packs(), "none"])
        raise FlowlabError(f"{name_or_path} is neither a file nor the name of a pack. {cure}")
    return _ground_truth_pack(path) if _TABLE_NAME.fullmatch(path.name) else _file_pack(path)


def require_pack(name_or_path: StrPath) -> Pack:
    if (pack := load_pack(name_or_path)) is None:
        raise FlowlabError(f"This needs a pack, not 'none'. {did_you_mean('', shipped_packs())}")
    return pack


def _ground_truth_pack(path: Path) -> Pack:
    name, taxonomy = Path(path.name.removesuffix(".gz")).stem, Taxonomy()
    table = read_ground_truth(path, None)
    reader = RuleReader(Vocabulary((), (), HostSets(), None), taxonomy, open_taxonomy=True)
    template = Rule(
        id=name, label=None, reason="The ground truth lists its 5-tuple and time.", source=path.name
    )
    return Pack(
        name=name,
        path=path,
        title=f"Ground truth of {len(table):,} rows",
        rules=tuple(reader.exact_rules(template, table)),
        taxonomy=taxonomy,
        files={path.name: path.read_bytes()},
    )


def _file_pack(path: Path) -> Pack:
    root = read_yaml(path)
    entries = root.mapping(PACK_KEYS, required=["rules"])
    if "covers" not in entries:
        raise root.error(
            "the pack does not say what time it covers. "
            "Add 'covers: {start: ..., end: ...}' or 'covers: always'."
        )
    vocabulary = _vocabulary(entries)
    covers = _covers(entries["covers"], vocabulary)
    taxonomy = _taxonomy(entries["classes"]) if "classes" in entries else Taxonomy()
    reader = RuleReader(vocabulary, taxonomy, open_taxonomy="classes" not in entries)
    rules = reader.read(entries["rules"], prose(entries.get("source")))
    timeouts = entries["timeouts"].mapping(["idle", "active"]) if "timeouts" in entries else {}
    return Pack(
        name=path.stem,
        path=path,
        title=prose(entries.get("title")),
        source=prose(entries.get("source")),
        checked=prose(entries.get("checked")),
        rules=rules,
        taxonomy=taxonomy,
        covers=covers,
        timezone=vocabulary.zone or UTC,
        hosts=dict(vocabulary.hosts),
        timeouts={name: node.number() for name, node in timeouts.items()},
        files={name: (path.parent / name).read_bytes() for name in (path.name, *reader.tables)},
    )


def _vocabulary(entries: dict[str, Node]) -> Vocabulary:
    ours = {*catalogue.IDENTIFIERS, *catalogue.FEATURE_NAMES}
    ours |= {feature.name for features in catalogue.FEATURE_SETS.values() for feature in features}
    extra = set(listed(entries["extra_columns"], _extra_column)) if "extra_columns" in entries else set()
    return Vocabulary(
        columns=sorted(ours | extra),
        extra_columns=extra - ours,
        hosts=_host_sets(entries["hosts"]) if "hosts" in entries else HostSets(),
        zone=entries["timezone"].parsed(parse_zone) if "timezone" in entries else None,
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
    parse = partial(parse_time, zone=vocabulary.zone)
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
