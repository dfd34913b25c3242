"""Classes, their families, and the spellings that mean them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

BENIGN = "BENIGN"
NOT_A_CLASS = re.compile(r"[\W\d_]*|true|false|yes|no|none|null|nan|#?n/?a|unknown", re.IGNORECASE)

# CIC-IDS2017's dash arrives as a hyphen, an en dash, byte 0x96 or the replacement character.
_SEPARATORS = re.compile("[\\s_\\-\u200b\u2010-\u2015\x96\ufffd]+")
_ANY_ATTACK = {"attack", "malicious"}
# As in CTU-13's "From-Normal-V42-Grill" and "Background-UDP-Established". Wider than what `train` takes for
# benign, since a doubt here only reports a change.
_NO_ATTACK = re.compile(r"(?<![a-z])(benign|normal|background|unlabell?ed)(?![a-z])", re.IGNORECASE)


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

    def refinements(self, names: Sequence[str]) -> Iterator[tuple[int, int]]:
        """The places of each broad name, a family or plain "attack", and of each name that it takes in."""
        families = [folded(self.families.get(name, name)) for name in names]
        known = set(map(folded, self.families.values()))
        for broad, word in enumerate(map(folded, names)):
            is_any = word in _ANY_ATTACK
            if is_any or (word in known and word not in self.spellings):
                for narrow, name in enumerate(names):
                    if narrow != broad and (is_any or families[narrow] == word) and self._is_attack(name):
                        yield broad, narrow

    def _is_attack(self, name: str) -> bool:
        if name in self.families:
            return name != BENIGN
        return not (NOT_A_CLASS.fullmatch(name) or _NO_ATTACK.search(name))

    def add(self, name: str, family: str) -> None:
        if name != BENIGN and folded(family) == folded(BENIGN):
            raise ValueError(f"{name!r} would be an attack. Make it an alias of {BENIGN} instead.")
        self.add_spelling(name, name)
        self.families[name] = family

    def add_spelling(self, spelling: str, name: str) -> None:
        if self.spellings.setdefault(folded(spelling), name) != name:
            raise ValueError(f"{spelling!r} already means {self.canonical(spelling)!r}. Use one name for it.")
