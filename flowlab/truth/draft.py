"""A pack that flowlab writes for the user, which a dataset stores and the user can edit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from flowlab.labels.language.pack import Form
from flowlab.labels.rows.stored import Contents
from flowlab.labels.rows.table import TupleTable

Entries = dict[str, object]  # keys of the pack language
Unmentioned = Literal["benign", "unknown"]

# A record of attacks leaves the rest benign. A truth that lists benign traffic too knows nothing of the rest.
UNMENTIONED: dict[Form, Unmentioned] = {
    **dict.fromkeys(("attack log", "connections", "alerts", "benign"), "benign"),
    **dict.fromkeys(("flows", "packets", "names", "verdicts"), "unknown"),
}


@dataclass(frozen=True)
class Draft:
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
