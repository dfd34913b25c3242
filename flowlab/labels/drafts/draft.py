"""A pack that flowlab writes for the user."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from flowlab.base.yaml_reader import parse_yaml
from flowlab.labels.language.load import Reading, pack_of
from flowlab.labels.language.pack import Pack
from flowlab.labels.truth.exact import TupleTable
from flowlab.labels.truth.stored import Contents

Entries = dict[str, object]  # keys of the pack language


@dataclass(frozen=True)
class Draft:
    path: Path  # what it was made from
    head: Entries
    rules: list[Entries]
    rows: dict[str, int] = field(default_factory=dict)  # the row of `path` behind each rule, by id
    tables: dict[str, TupleTable] = field(default_factory=dict)  # by their name in the rules
    originals: dict[str, Contents] = field(default_factory=dict)  # to store beside the pack

    def pack(self) -> Pack:
        entries = {"covers": "always", **self.head, "rules": self.rules}
        text = yaml.safe_dump(entries, sort_keys=False, allow_unicode=True, width=110).encode()
        files = {f"{name_of(self.path)}.yaml": text, **self.originals}
        pack = pack_of(parse_yaml(text, self.path), files, Reading(tables=self.tables))
        return replace(
            pack, rules=tuple(replace(rule, line=self.rows.get(rule.id, 0)) for rule in pack.rules)
        )


def name_of(path: Path) -> str:
    """conn for conn.log.labeled. It names the pack and its rules."""
    return printable_name(path).lstrip(".").partition(".")[0] or "truth"


def printable_name(path: Path) -> str:
    return printable(path.resolve().name)


def printable(text: str) -> str:
    """A path may hold bytes that are no text, which YAML cannot."""
    return "".join(each if each.isprintable() and each != "\\" else "_" for each in text).strip()


def left_unknown(reason: str) -> Entries:
    return {"id": "unlisted", "label": "unknown", "reason": reason}
