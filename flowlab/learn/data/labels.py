"""A source's labels, as class codes. `schema/classes.py` says what each label means."""

import functools
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import UNLABELLED, Classes
from flowlab.learn.data.examples import sizes_of
from flowlab.learn.data.matrix import coded
from flowlab.schema.classes import BENIGN, LabelMap, Taxonomy, folded, is_benign, refuse_doubtful
from flowlab.sources.flow_source import FlowSource
from flowlab.truth.packs import load_pack

MAX_CLASSES = 200
TRUTH_COLUMNS = ("label", "family", "is_attack", "attempted")
_UNNAMED = "ATTACK"  # the class of a flow that is marked as an attack and has no label


class UntrainableError(FlowlabError):
    """The labels leave nothing to tell apart."""


class _Statement(NamedTuple):
    """What a row says of itself."""

    label: str
    family: str
    is_attack: bool | None


class SourceLabels(NamedTuple):
    classes: Classes
    spellings: list[dict[str, int]]  # for each class: the source's labels for it, with their numbers of flows
    codes: Array  # each flow's class, or UNLABELLED
    is_apart: Array  # whether it is a labelled attempt, and those are kept apart

    @property
    def is_used(self) -> Array:
        return np.asarray((self.codes != UNLABELLED) & ~self.is_apart)


def read_labels(
    source: FlowSource,
    known: Classes,
    benign: Collection[str],
    label_map: Mapping[str, str],
    *,
    attempted_apart: bool,
) -> SourceLabels:
    """Classes that `known` lacks are added to it. `benign` lists further labels that mean no attack.

    What a label means can depend on the others, so all are read before any is judged.
    """
    numbers: dict[_Statement, int] = {}
    stated, attempted = [], []
    for batch in source.batches(TRUTH_COLUMNS, "Reading labels"):
        places, found = _statements(batch.table)
        stated.append(np.array([numbers.setdefault(each, len(numbers)) for each in found], np.uint16)[places])
        attempted.append(_attempted(batch.table))
        if len({each.label for each in numbers}) > MAX_CLASSES:
            raise FlowlabError(
                f"The source has more than {MAX_CLASSES} different labels, which is the limit. "
                "Name the column that holds the classes with --column label=NAME."
            )
    of_flow = np.concatenate(stated)
    counts = Counter(dict(zip(numbers, sizes_of(of_flow, len(numbers)).tolist(), strict=True)))
    commonest = [each for each, _ in counts.most_common()]
    classes, code_of = _classes(commonest, known, benign, LabelMap(label_map), source.meter)
    spellings: list[dict[str, int]] = [{} for _ in classes.names]
    for each, code in code_of.items():
        if code != UNLABELLED:
            spellings[code][each.label] = spellings[code].get(each.label, 0) + counts[each]
    codes = np.array([code_of[each] for each in numbers], np.int16)[of_flow]
    is_apart = np.concatenate(attempted) & (codes != UNLABELLED) & attempted_apart
    labels = SourceLabels(classes, spellings, codes, is_apart)
    if not labels.is_used.any():
        wanted = "labelled and more than attempted" if is_apart.any() else "labelled"
        raise UntrainableError(
            f"Of the source's {len(codes):,} flows, none is {wanted}. "
            "Label them with 'flowlab label' and a rule pack that covers their time."
        )
    return labels


@functools.cache
def default_taxonomy(pack: str = "cicids2017") -> Taxonomy:
    return load_pack(pack).taxonomy


def _statements(table: pa.Table) -> tuple[Array, list[_Statement]]:
    """Each row's place in a list of the distinct statements."""
    if not {"label", "is_attack"} & set(table.column_names):
        raise FlowlabError(
            "The source has no labels. Label it with 'flowlab label', or name its label column "
            "with --column label=NAME."
        )
    columns = [_words(table, name) for name in _Statement._fields]
    shape = [max(len(words), 1) for _, words in columns]
    keys, places = np.unique(
        np.ravel_multi_index([codes for codes, _ in columns], shape), return_inverse=True
    )
    labels, families, marks = (words for _, words in columns)
    return places, [
        _Statement(labels[label].strip(), families[family], {"true": True, "false": False}.get(marks[mark]))
        for label, family, mark in zip(*np.unravel_index(keys, shape), strict=True)
    ]


def _words(table: pa.Table, name: str) -> tuple[Array, list[str]]:
    if name not in table.column_names:
        return np.zeros(len(table), np.intp), [""]
    return coded(table[name].cast(pa.bool_()) if name == "is_attack" else table[name])


def _attempted(table: pa.Table) -> Array:
    if "attempted" not in table.column_names:
        return np.zeros(len(table), np.bool_)
    return np.asarray(table["attempted"].cast(pa.bool_()).fill_null(False).to_numpy())


def _classes(
    commonest: list[_Statement], known: Classes, benign: Collection[str], label_map: LabelMap, meter: str
) -> tuple[Classes, dict[_Statement, int]]:
    taxonomy = default_taxonomy() if _is_published(commonest, meter) else Taxonomy()
    stated = _renamed(commonest, label_map, taxonomy)
    unmarked = [each.label for each in stated.values() if each.is_attack is None]
    refuse_doubtful((label for label in unmarked if folded(label) not in map(folded, known.names)), benign)
    labels = list(dict.fromkeys(each.label for each in stated.values()))
    meanings = dict(zip(labels, taxonomy.classes_of(labels, benign), strict=True))
    namer = _ClassNames(known, benign, taxonomy)
    names = {each: namer.class_of(new, meanings[new.label]) for each, new in stated.items()}
    classes = known.with_more(namer.families)
    codes = {each: UNLABELLED if name is None else classes.names.index(name) for each, name in names.items()}
    return classes, codes


def _renamed(
    found: list[_Statement], label_map: LabelMap, taxonomy: Taxonomy
) -> dict[_Statement, _Statement]:
    """A new name overrules a row's mark. It keeps the family, unless classes of several families take it."""
    names = {
        each: label_map.get(each.label) or label_map.get(taxonomy.canonical(each.label) or "")
        for each in found
    }
    renamed = {each: each for each in found}
    for each, name in names.items():
        if name:
            merged = [other for other in found if folded(names[other] or other.label) == folded(name)]
            staying = {other.family for other in merged if not names[other]}
            families = staying or {"" if other.family == other.label else other.family for other in merged}
            renamed[each] = _Statement(name, min(families) if len(families) == 1 else "", None)
    return renamed


def _is_published(found: Collection[_Statement], meter: str) -> bool:
    """CIC-IDS2017's releases spell its classes in many ways. Any other source's names are its own."""
    return "CICFlowMeter" in meter and all(
        not each.family and (not each.label or default_taxonomy().canonical(each.label)) for each in found
    )


class _ClassNames:
    """A new class takes its commonest spelling. One that a model knows keeps the model's."""

    def __init__(self, known: Classes, benign: Collection[str], taxonomy: Taxonomy) -> None:
        self.families: dict[str, str] = {}
        self._known = {folded(name): name for name in known.attacks}
        self._by_listed = {_listed(name)[0]: name for name in known.attacks}
        self._new: dict[str, str] = {}
        self._benign, self._taxonomy = set(map(folded, benign)), taxonomy

    def class_of(self, stated: _Statement, meaning: str | None) -> str | None:
        label = stated.label
        if stated.is_attack is False or folded(label) in self._benign:
            return BENIGN
        if self._taxonomy.canonical(label) == BENIGN:
            if stated.is_attack:
                raise FlowlabError(
                    f"Flows labelled {label!r} are also marked as attacks. Correct one of the two."
                )
            return BENIGN
        if folded(label) in self._known:
            return self._known[folded(label)]
        if meaning in (BENIGN, None):
            if not stated.is_attack:
                return meaning
            meaning = label = label or _UNNAMED
        listed, family = _listed(label)
        if known := self._known.get(folded(meaning)) or (not stated.family and self._by_listed.get(listed)):
            return known
        name = self._new.setdefault(folded(meaning), self._taxonomy.canonical(label) or label)
        self.families.setdefault(name, stated.family if _is_family(stated.family) else family or name)
        return name


def _is_family(word: str) -> bool:
    return bool(word) and not is_benign(word)


def _listed(label: str) -> tuple[str, str | None]:
    """The class and the family under which a shipped pack lists a label; else the label, and no family."""
    for taxonomy in map(default_taxonomy, ("cicids2017", "cicids2018-liu")):
        if (name := taxonomy.canonical(label)) and name != BENIGN:
            return name, taxonomy.families[name]
    return label, None
