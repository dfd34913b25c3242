"""Classes, their families, and the spellings that mean them."""

import re
import unicodedata
from dataclasses import dataclass, field

BENIGN = "BENIGN"

# CIC-IDS2017's dash arrives as a hyphen, an en dash, byte 0x96 or the replacement character.
_SEPARATORS = re.compile("[\\s_\\-\u200b\u2010-\u2015\x96\ufffd]+")


def folded(spelling: str) -> str:
    """Case, spaces, dashes, underscores, a final full stop and Unicode's forms never tell classes apart."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", spelling)).rstrip(".").casefold()


@dataclass
class Taxonomy:
    """`families` maps each class to its family; `spellings` maps each folded spelling to its class."""

    families: dict[str, str] = field(default_factory=lambda: {BENIGN: BENIGN})
    spellings: dict[str, str] = field(default_factory=lambda: {"benign": BENIGN, "normal": BENIGN})

    def canonical(self, spelling: str) -> str | None:
        """The class that a spelling means, or None."""
        return self.spellings.get(folded(spelling))

    def add(self, name: str, family: str) -> None:
        if name != BENIGN and folded(family) == folded(BENIGN):
            raise ValueError(f"{name!r} would be an attack. Make it an alias of {BENIGN} instead.")
        self.add_spelling(name, name)
        self.families[name] = family

    def add_spelling(self, spelling: str, name: str) -> None:
        if self.spellings.setdefault(folded(spelling), name) != name:
            raise ValueError(f"{spelling!r} already means {self.canonical(spelling)!r}. Use one name for it.")
