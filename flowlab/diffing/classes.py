"""One name for each class on both sides of a diff, so that a spelling is not a change."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flowlab.diffing.sides import Sides, coded, decode
from flowlab.kernels.compiled import Array
from flowlab.schema.classes import BENIGN, Taxonomy, folded

UNLABELLED = "(unlabelled)"


@dataclass(frozen=True)
class DiffClasses:
    names: list[str]  # benign first, unlabelled last
    codes: Array  # each row's place in `names`
    spellings: dict[str, list[str]]  # of the classes that are written in several ways
    comparable: bool  # false when a side has no label at all
    refinements: list[tuple[int, int]]  # a broad class and one that it takes in, as "attack" does DDoS

    def differ(self, old_rows: Array, new_rows: Array) -> Array:
        old, new, count = self.codes[old_rows], self.codes[new_rows], len(self.names)
        differ: Array = old != new
        if self.refinements:
            agreeing = [one * count + other for pair in self.refinements for one, other in (pair, pair[::-1])]
            differ &= ~np.isin(old.astype(np.int64) * count + new, agreeing)
        return differ

    def likenesses(self) -> list[Array]:
        """Each row's class and then, if some are broad, the broadest that takes it in."""
        broadest = np.arange(len(self.names), dtype=np.int32)
        sizes = Counter(broad for broad, _ in self.refinements)
        for broad, narrow in sorted(self.refinements, key=lambda pair: (sizes[pair[0]], pair[0])):
            broadest[[broad, narrow]] = broad
        return [self.codes, broadest[self.codes]] if self.refinements else [self.codes]


def classes_of(sides: Sides, taxonomies: Sequence[Taxonomy]) -> DiffClasses:
    """Spellings are read by the first of the taxonomies that knows most of them."""
    columns = [coded(side, "label") for side in sides.both]
    old, new = (column.dictionary.to_pylist() for column in columns)
    taxonomy = max(taxonomies, key=lambda each: sum(bool(each.canonical(word)) for word in old + new))
    # A taxonomy may join classes that both sides tell apart, and a move between those is a change.
    told_apart = _in_several_spellings(old, taxonomy) & _in_several_spellings(new, taxonomy)
    first_spelling = {folded(word): word for word in reversed(old + new)}
    classes = taxonomy.classes_of(old) + taxonomy.classes_of(new)
    first_spelling |= {folded(name): name for name in reversed(classes) if name}
    meaning = {
        word: first_spelling[folded(word if name in told_apart else name)] if name else UNLABELLED
        for word, name in zip(old + new, classes, strict=True)
    }
    known = set(meaning.values()) - {UNLABELLED}
    names = [*sorted(known, key=lambda name: (name != BENIGN, name.casefold())), UNLABELLED]
    places = {name: place for place, name in enumerate(names)}
    codes = [
        decode(column, [places[meaning[word]] for word in words], places[UNLABELLED])
        for column, words in zip(columns, (old, new), strict=True)
    ]
    spellings: dict[str, list[str]] = {name: [] for name in names}
    for word, name in meaning.items():
        spellings[name].append(word)
    several = {name: sorted(words) for name, words in spellings.items() if len(words) > 1}
    on_both = {places[meaning[word]] for word in old} & {places[meaning[word]] for word in new}
    refinements = [pair for pair in taxonomy.refinements(names[:-1]) if not on_both.issuperset(pair)]
    return DiffClasses(names, np.concatenate(codes), several, bool(old and new), refinements)


def _in_several_spellings(words: list[str], taxonomy: Taxonomy) -> set[str]:
    counts = Counter(taxonomy.canonical(word) for word in set(map(folded, words)))
    return {name for name, count in counts.items() if name and name != BENIGN and count > 1}
