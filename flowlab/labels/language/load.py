"""Find a pack by name or path, and read it."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from pathlib import Path

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.paths import StrPath
from flowlab.base.yaml_nodes import Node
from flowlab.base.yaml_reader import read_yaml
from flowlab.base.zones import parse_zone
from flowlab.labels.language.adjust import adjusted
from flowlab.labels.language.clauses import Window
from flowlab.labels.language.conditions import Vocabulary
from flowlab.labels.language.keys import FIRST_LANGUAGE, LANGUAGE, PACK_KEYS
from flowlab.labels.language.pack import Pack, Rule
from flowlab.labels.language.rule_reader import RuleReader, listed, prose, window
from flowlab.labels.language.values import NAME, HostSets, parse_name, union
from flowlab.labels.options import AUTO, BY_NAME, MAX_OFFSET, MAX_SLACK
from flowlab.labels.traffic import SourceReader
from flowlab.labels.truth.exact import TupleTable
from flowlab.labels.truth.ground_truth import read_ground_truth
from flowlab.labels.truth.stored import ROWS_SUFFIX, Contents, contents_of, read_rows
from flowlab.schema import columns as catalogue
from flowlab.schema.classes import BENIGN, Taxonomy

DEFAULT_PACK = "cicids2017"
SHIPPED = Path(__file__).parents[3] / "label_rules"

_TABLE_NAME = re.compile(r".*\.(csv|tsv|txt|log|jsonl|ndjson)(\.gz)?", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """What a pack's own file leaves open."""

    timezone: str | None = None
    language: int = LANGUAGE
    read_source: SourceReader | None = None
    tables: dict[str, TupleTable] = field(default_factory=dict)  # already read, by their name in the pack

    @property
    def zone(self) -> tzinfo | None:
        return parse_zone(self.timezone) if self.timezone else None

    def ground_truth(self, path: Path) -> TupleTable:
        """The first language ignored columns such as `type`, which may now give the label."""
        return read_ground_truth(path, self.zone, loosely=self.language > FIRST_LANGUAGE)


def shipped_packs() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def load_pack(name_or_path: StrPath, reading: Reading | None = None) -> Pack | None:
    """A shipped pack by its name, a pack file or a ground-truth CSV. "none" gives None."""
    if name_or_path == "none":
        return None
    path = SHIPPED / f"{name_or_path}.yaml" if name_or_path in shipped_packs() else Path(name_or_path)
    if not path.is_file():
        cure = did_you_mean(str(name_or_path), [*shipped_packs(), AUTO, *BY_NAME, "none"])
        raise FlowlabError(f"{name_or_path} is neither a file nor the name of a pack. {cure}")
    if _TABLE_NAME.fullmatch(path.name):
        return ground_truth_pack(path, reading or Reading())
    return pack_of(read_yaml(path), {path.name: path.read_bytes()}, reading or Reading())


def require_pack(name_or_path: StrPath, reading: Reading | None = None) -> Pack:
    if (pack := load_pack(name_or_path, reading)) is None:
        raise FlowlabError(f"This needs a pack, not 'none'. {did_you_mean('', shipped_packs())}")
    return pack


def ground_truth_pack(path: Path, reading: Reading) -> Pack:
    name, taxonomy = Path(path.name.removesuffix(".gz")).stem, Taxonomy()
    table = reading.ground_truth(path)
    vocabulary = Vocabulary((), (), HostSets(), None, reading.language)
    reader = RuleReader(vocabulary, taxonomy, lambda *_: None, open_taxonomy=True)
    template = Rule(
        id=name, label=None, reason="The ground truth lists its 5-tuple and time.", source=path.name
    )
    return Pack(
        name=name,
        path=path,
        title=f"Ground truth of {len(table):,} rows",
        rules=tuple(reader.exact_rules(template, table)),
        taxonomy=taxonomy,
        timezone=reading.zone or UTC,
        given_timezone=reading.timezone,
        language=reading.language,
        files={path.name: contents_of(path)},
    )


def pack_of(root: Node, own_files: dict[str, Contents], reading: Reading) -> Pack:
    """`own_files` starts with the text of `root`."""
    entries = root.mapping(PACK_KEYS, required=["rules"])
    if "covers" not in entries:
        raise root.error(
            "the pack does not say what time it covers. "
            "Add 'covers: {start: ..., end: ...}' or 'covers: always'."
        )
    vocabulary = _vocabulary(entries, reading)
    covers = _covers(entries["covers"], vocabulary)
    taxonomy = _taxonomy(entries["classes"]) if "classes" in entries else Taxonomy()
    timezone = entries["timezone"].text() if "timezone" in entries else reading.timezone
    tables = _Tables(replace(reading, timezone=timezone, language=vocabulary.language))
    reader = RuleReader(vocabulary, taxonomy, tables.read, open_taxonomy="classes" not in entries)
    rules = reader.read(entries["rules"], prose(entries.get("source")))
    timeouts = entries["timeouts"].mapping(["idle", "active"]) if "timeouts" in entries else {}
    pack = Pack(
        name=Path(next(iter(own_files))).stem,
        path=root.path,
        title=prose(entries.get("title")),
        source=prose(entries.get("source")),
        checked=prose(entries.get("checked")),
        rules=rules,
        taxonomy=taxonomy,
        covers=covers,
        timezone=vocabulary.zone or UTC,
        given_timezone=reading.timezone,
        hosts=dict(vocabulary.hosts),
        timeouts={name: node.number() for name, node in timeouts.items()},
        keep_duplicates=entries["keep_duplicates"].boolean() if "keep_duplicates" in entries else None,
        language=vocabulary.language,
        files=own_files | tables.files,
    )
    slack = _seconds(entries.get("slack"), 0, MAX_SLACK)
    return adjusted(pack, slack, _seconds(entries.get("clock_offset"), -MAX_OFFSET, MAX_OFFSET))


class _Tables:
    """Reads each table of a pack once, and lists what a dataset stores of it."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._tables = {("truth", name): table for name, table in reading.tables.items()}
        self.files: dict[str, Contents] = {}

    def read(self, key: str, name: str, path: Path) -> TupleTable | None:
        stored = path.with_name(path.name + ROWS_SUFFIX)
        if (key, name) in self._tables:
            table = self._tables[key, name]
        elif key == "exact" and path.is_file():
            table = self._reading.ground_truth(path)
        elif key == "truth" and stored.is_file():
            table = read_rows(stored)
        elif key == "truth" and path.exists():
            from flowlab.labels.truth.forms import read_truth  # a default build has no use for the readers

            table = read_truth(path, self._reading.timezone, self._reading.read_source)
        else:
            return None
        self._tables[key, name] = table
        self.files |= {name: contents_of(path)} if key == "exact" else {name + ROWS_SUFFIX: table}
        return table


def _seconds(node: Node | None, least: float, most: float) -> float:
    if node and not least <= node.number() <= most:
        raise node.error(f"{node.name} is {node.text()}; give seconds from {least:,} to {most:,}.")
    return node.number() if node else 0.0


def _vocabulary(entries: dict[str, Node], reading: Reading) -> Vocabulary:
    ours = {*catalogue.IDENTIFIERS, *catalogue.FEATURE_NAMES}
    ours |= {feature.name for features in catalogue.FEATURE_SETS.values() for feature in features}
    extra = set(listed(entries["extra_columns"], _extra_column)) if "extra_columns" in entries else set()
    versions = [str(number) for number in range(1, LANGUAGE + 1)]
    return Vocabulary(
        columns=sorted(ours | extra),
        extra_columns=extra - ours,
        hosts=_host_sets(entries["hosts"]) if "hosts" in entries else HostSets(),
        zone=entries["timezone"].parsed(parse_zone) if "timezone" in entries else reading.zone,
        language=int(entries["version"].choice(versions)) if "version" in entries else reading.language,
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
