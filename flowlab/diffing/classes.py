"""One name for each class on both sides of a diff, so that a spelling is not a change."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from flowlab.schema.classes import BENIGN, Taxonomy, folded

UNLABELLED = "(unlabelled)"


@dataclass(frozen=True)
class DiffClasses:
    names: list[str]  # benign first, unlabelled last
    codes: list[list[int]]  # for each side, the place in `names` of no label and then of each spelling
    spellings: dict[str, list[str]]  # of the classes that are written in several ways
    comparable: bool  # false when a side has no label at all
    refinements: list[tuple[int, int]]  # a broad class and one that it takes in, as "attack" does DDoS

    @cached_property
    def broadest(self) -> list[int]:
        """For each class, the broadest that takes it in."""
        broadest = list(range(len(self.names)))
        sizes = Counter(broad for broad, _ in self.refinements)
        for broad, narrow in sorted(self.refinements, key=lambda pair: (sizes[pair[0]], pair[0])):
            broadest[broad] = broadest[narrow] = broad
        return broadest


def classes_of(old: list[str], new: list[str], taxonomies: Sequence[Taxonomy]) -> DiffClasses:
    """Each side's spellings are read by the first of the taxonomies that knows most of them."""
    taxonomy = max(taxonomies, key=lambda each: sum(bool(each.canonical(word)) for word in old + new))
    # A taxonomy may join classes that both sides tell apart, and a move between those is a change.
    told_apart = _in_several_spellings(old, taxonomy) & _in_several_spellings(new, taxonomy)
    first_spelling = {folded(word): word for word in reversed(old + new)}
    classes = taxonomy.classes_of(old) + taxonomy.classes_of(new)
    first_spelling |= {folded(name): name for name in reversed(classes) if name and name not in told_apart}
    meaning = {
        word: first_spelling[folded(word if name in told_apart else name)] if name else UNLABELLED
        for word, name in zip(old + new, classes, strict=True)
    }
    known = set(meaning.values()) - {UNLABELLED}
    names = [*sorted(known, key=lambda name: (name != BENIGN, name.casefold())), UNLABELLED]
    places = {name: place for place, name in enumerate(names)}
    codes = [[places[UNLABELLED], *(places[meaning[word]] for word in words)] for words in (old, new)]
    spellings: dict[str, list[str]] = {name: [] for name in names}
    for word, name in meaning.items():
        spellings[name].append(word)
    several = {name: sorted(words) for name, words in spellings.items() if len(words) > 1}
    on_both = {places[meaning[word]] for word in old} & {places[meaning[word]] for word in new}
    refinements = [pair for pair in taxonomy.refinements(names[:-1]) if not on_both.issuperset(pair)]
    return DiffClasses(names, codes, several, bool(old and new), refinements)


def _in_several_spellings(words: list[str], taxonomy: Taxonomy) -> set[str]:
    counts = Counter(taxonomy.canonical(word) for word in set(map(folded, words)))
    return {name for name, count in counts.items() if name and name != BENIGN and count > 1}
