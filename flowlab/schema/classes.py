"""What a label means: benign, no label at all, or a class of attack. Every command reads labels by this."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

BENIGN = "BENIGN"
ANY_ATTACK = "Attack"  # the class of a 1 in a column of 0 and 1
NOT_A_CLASS = re.compile(r"[\W\d_]*|true|false|yes|no|none|null|nan|#?n/?a|unknown", re.IGNORECASE)

# CIC-IDS2017's dash arrives as a hyphen, an en dash, byte 0x96 or the replacement character.
_SEPARATORS = re.compile("[\\s_\\-\u200b\u2010-\u2015\x96\ufffd]+")
_BENIGN_WORDS = {"benign", "normal", "benigntraffic", "normaltraffic"}
_NO, _YES = {"0", "0.0", "false"}, {"1", "1.0", "true"}
_NO_LABEL_WORDS = {"", "unlabelled", "unlabeled", "unknown", "background", "nan"}
_BROADEST_WORDS = {"attack", "malicious"}
# As in CTU-13's "From-Normal-V42-Grill" and "Background-UDP-Established".
_QUALIFIED = re.compile(r"\s*(?:(?:from|to)[-_ ])?(benign|normal|background)[-_ ]", re.IGNORECASE)
_NUMBER = re.compile(r"\s*-?[\d.]+\s*")


def folded(spelling: str) -> str:
    """Case, spaces, dashes, underscores, a final full stop and Unicode's forms never tell classes apart."""
    if _NUMBER.fullmatch(spelling):  # but -1 and 1 are two classes
        return spelling.strip()
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", spelling)).rstrip(".").casefold()


def is_benign(label: str, stated: Collection[str] = ()) -> bool:
    """`stated` are the labels that the user calls benign. If one is a code, then 0 is just another code."""
    zero = () if any(map(_NUMBER.fullmatch, stated)) else _NO
    return _head(label) in _BENIGN_WORDS or folded(label) in {*zero, *map(folded, stated)}


def is_unlabelled(label: str) -> bool:
    """Whether the label only says that nobody knows."""
    return _head(label) in _NO_LABEL_WORDS


def _head(label: str) -> str:
    return folded(found[1] if (found := _QUALIFIED.match(label)) else label)


@dataclass
class Taxonomy:
    """`families` maps each class to its family; `spellings` maps each folded spelling to its class."""

    families: dict[str, str] = field(default_factory=lambda: {BENIGN: BENIGN})
    spellings: dict[str, str] = field(default_factory=lambda: {"benign": BENIGN, "normal": BENIGN})

    def canonical(self, spelling: str) -> str | None:
        """The class that this taxonomy lists under a spelling, or None."""
        return self.spellings.get(folded(spelling))

    def classes_of(self, labels: Sequence[str], benign: Collection[str] = ()) -> list[str | None]:
        """What each of a column's distinct labels means, or None where it is no label.

        A class that the taxonomy lacks goes by the first of its spellings.
        """
        is_binary = all(folded(label) in _NO | _YES or is_unlabelled(label) for label in labels)
        first_spelling = {folded(label): label.strip() for label in reversed(labels)}

        def class_of(label: str) -> str | None:
            listed = self.canonical(label)
            if folded(label) in map(folded, benign) or (not listed and is_benign(label, benign)):
                return BENIGN
            if listed or is_unlabelled(label):
                return listed
            if is_binary:
                return self.canonical(ANY_ATTACK) or ANY_ATTACK
            return first_spelling[folded(label)]

        return [class_of(label) for label in labels]

    def refinements(self, names: Sequence[str]) -> Iterator[tuple[int, int]]:
        """The places of each broad class, a family or plain "attack", and of each class that it takes in."""
        families = [folded(self.families.get(name, name)) for name in names]
        known = set(map(folded, self.families.values()))
        for broad, word in enumerate(map(folded, names)):
            is_any = word in _BROADEST_WORDS
            if is_any or (word in known and word not in self.spellings):
                for narrow, name in enumerate(names):
                    if narrow != broad and name != BENIGN and (is_any or families[narrow] == word):
                        yield broad, narrow

    def add(self, name: str, family: str) -> None:
        if name != BENIGN and folded(family) == folded(BENIGN):
            raise ValueError(f"{name!r} would be an attack. Make it an alias of {BENIGN} instead.")
        self.add_spelling(name, name)
        self.families[name] = family

    def add_spelling(self, spelling: str, name: str) -> None:
        if self.spellings.setdefault(folded(spelling), name) != name:
            raise ValueError(f"{spelling!r} already means {self.canonical(spelling)!r}. Use one name for it.")
