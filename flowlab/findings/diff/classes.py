"""One name for each class on both sides of a diff, so that a spelling is not a change."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flowlab.base.compiled import Array
from flowlab.findings.diff.sides import Sides, coded, decode
from flowlab.labels.taxonomy import BENIGN, Taxonomy, folded

UNLABELLED = "(unlabelled)"


@dataclass(frozen=True)
class Classes:
    names: list[str]  # benign first, unlabelled last
    codes: Array  # each row's place in `names`
    spellings: dict[str, list[str]]  # of the classes that are written in several ways
    comparable: bool  # false when a side has no label at all


def classes_of(sides: Sides, taxonomies: Sequence[Taxonomy]) -> Classes:
    """Spellings are read by the first of the taxonomies that knows most of them."""
    columns = [coded(side, "label") for side in sides.both]
    old, new = (column.dictionary.to_pylist() for column in columns)
    taxonomy = max(taxonomies, key=lambda each: sum(bool(each.canonical(word)) for word in old + new))
    # A taxonomy may join classes that both sides tell apart, and a move between those is a change.
    told_apart = _in_several_spellings(old, taxonomy) & _in_several_spellings(new, taxonomy)
    first_spelling = {folded(word): word for word in reversed(old + new)}
    meaning = {
        word: name
        if (name := taxonomy.canonical(word)) and name not in told_apart
        else first_spelling[folded(word)]
        for word in old + new
    }
    names = [*sorted(set(meaning.values()), key=lambda name: (name != BENIGN, name.casefold())), UNLABELLED]
    places = {name: place for place, name in enumerate(names)}
    codes = [
        decode(column, [places[meaning[word]] for word in words], places[UNLABELLED])
        for column, words in zip(columns, (old, new), strict=True)
    ]
    spellings: dict[str, list[str]] = {name: [] for name in names}
    for word, name in meaning.items():
        spellings[name].append(word)
    several = {name: sorted(words) for name, words in spellings.items() if len(words) > 1}
    return Classes(names, np.concatenate(codes), several, comparable=bool(old and new))


def _in_several_spellings(words: list[str], taxonomy: Taxonomy) -> set[str]:
    counts = Counter(taxonomy.canonical(word) for word in set(map(folded, words)))
    return {name for name, count in counts.items() if name and name != BENIGN and count > 1}
