"""A source's labels, as class codes."""

import functools
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.labels.language.load import load_pack
from flowlab.learn.data.classes import UNLABELLED, Classes
from flowlab.learn.data.matrix import coded
from flowlab.schema.classes import BENIGN, Taxonomy, folded, is_benign, is_unlabelled

MAX_CLASSES = 200


class Truth(NamedTuple):
    classes: Classes
    codes: Array  # UNLABELLED where there is no label
    attempted: Array
    spellings: list[str]  # each class as the source spells it


@functools.cache
def default_taxonomy() -> Taxonomy:
    pack = load_pack("cicids2017")
    assert pack is not None
    return pack.taxonomy


def read_truth(table: pa.Table, known: Classes, benign: Collection[str]) -> Truth:
    """Classes that `known` lacks are added to it. `benign` lists further labels that mean no attack."""
    places, words = _label_words(table)
    first_rows = np.unique(places, return_index=True)[1]
    naming = _Naming(known, benign)
    stated = zip(words, *(_cells(table, name, first_rows) for name in ("family", "is_attack")), strict=True)
    names = [naming.class_of(word, family, is_attack) for word, family, is_attack in stated]
    classes = known.with_more(naming.families)
    lookup = np.array([UNLABELLED if name is None else classes.names.index(name) for name in names], np.intp)
    attempted = np.zeros(len(table), np.bool_)
    if "attempted" in table.column_names:
        attempted = table["attempted"].cast(pa.bool_()).fill_null(False).to_numpy()
    spelling = {name: word for word, name in sorted(zip(words, names, strict=True), reverse=True)}
    return Truth(classes, lookup[places], attempted, [spelling.get(name, name) for name in classes.names])


class _Naming:
    """A source that states families has its own taxonomy. Any other is read with the default pack's."""

    def __init__(self, known: Classes, benign: Collection[str]) -> None:
        self.families: dict[str, str] = {}
        self._names = {folded(name): name for name in known.names}
        self._benign = benign
        self._taxonomy = default_taxonomy()

    def class_of(self, word: str, family: object, is_attack: object) -> str | None:
        is_known = folded(word) in self._names
        if is_attack is False or (not is_attack and not is_known and is_benign(word, self._benign)):
            return BENIGN
        if is_attack is None and not is_known and is_unlabelled(word):
            return None
        name = BENIGN if folded(word) in map(folded, self._benign) else word.strip() or "ATTACK"
        if not family and folded(name) not in self._names:
            name = self._taxonomy.canonical(name) or name
        name = self._names.setdefault(folded(name), name)
        if name == BENIGN and is_attack:
            raise FlowlabError(f"Flows labelled {word!r} are also marked as attacks. Correct one of the two.")
        if not family or is_benign(str(family)):
            family = self._taxonomy.families.get(name, name)
        self.families.setdefault(name, str(family))
        return name


def _label_words(table: pa.Table) -> tuple[Array, list[str]]:
    """Rows get one word for each pair of label and `is_attack`, so that its first row speaks for all."""
    if not {"label", "is_attack"} & set(table.column_names):
        raise FlowlabError(
            "The source has no labels. Label it with `flowlab label`, or name its label column "
            "with --column label=NAME."
        )
    blank = np.zeros(len(table), np.int32), [""]
    labels, words = coded(table["label"]) if "label" in table.column_names else blank
    marks, _ = coded(table["is_attack"]) if "is_attack" in table.column_names else blank
    if len(words) > MAX_CLASSES:
        raise FlowlabError(
            f"The source has {len(words):,} different labels, and the limit is {MAX_CLASSES}. "
            "Name the column that holds the classes with --column label=NAME."
        )
    pairs, places = np.unique(marks.astype(np.int64) * MAX_CLASSES + labels, return_inverse=True)
    return places, [words[pair % MAX_CLASSES] for pair in pairs]


def _cells(table: pa.Table, name: str, rows: Array) -> list[object]:
    return table[name].take(rows).to_pylist() if name in table.column_names else [None] * len(rows)
