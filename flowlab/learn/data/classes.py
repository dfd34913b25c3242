"""The three tiers: every class belongs to a family, and every family is benign or an attack."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.schema.classes import BENIGN

TIERS = ("binary", "family", "fine")
UNLABELLED = -1


class Tier(NamedTuple):
    names: tuple[str, ...]
    of_class: Array  # each class's place in `names`


@dataclass(frozen=True)
class Classes:
    """A class's code is its place here. Code 0 is always benign."""

    names: tuple[str, ...]
    families: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.names[:1] != (BENIGN,) or len(self.names) != len(self.families):
            raise ValueError(f"classes must start with {BENIGN} and have one family each")

    def __len__(self) -> int:
        return len(self.names)

    @property
    def attacks(self) -> tuple[str, ...]:
        return self.names[1:]

    def tier(self, tier: str) -> Tier:
        binary = (BENIGN, *["ATTACK"] * len(self.attacks))
        by_class = {"binary": binary, "family": self.families, "fine": self.names}[tier]
        names = tuple(dict.fromkeys(by_class))
        return Tier(names, np.array([names.index(name) for name in by_class]))

    def route(self, given_attack: Array) -> Array:
        """From a column for each attack class: the code of the likeliest class in the likeliest family."""
        family_of = self.tier("family").of_class[1:]
        by_family = [given_attack[:, family_of == code].sum(axis=1) for code in range(1, family_of.max() + 1)]
        family = 1 + np.argmax(by_family, axis=0)
        return np.asarray(1 + np.where(family_of == family[:, None], given_attack, -1).argmax(axis=1))

    def with_more(self, families: dict[str, str]) -> "Classes":
        """These classes under the same codes, then the new ones by name."""
        new = sorted(families.keys() - set(self.names))
        return Classes((*self.names, *new), (*self.families, *(families[name] for name in new)))


ONLY_BENIGN = Classes((BENIGN,), (BENIGN,))
