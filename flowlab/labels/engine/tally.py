"""What labelling did to some flows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from flowlab.kernels.compiled import Array

_PAGE = 1 << 16

# A set of numbers that JSON can hold: for each page that has any, its bits in hexadecimal.
Bits = dict[str, str]


@dataclass
class Tally:
    """Tallies of batches add up with `+`. Every flow is in `labels`, `unlabelled` or `dropped`."""

    labels: Counter[str] = field(default_factory=Counter)
    rules: Counter[str] = field(default_factory=Counter)  # dropped flows too
    attempted: Counter[str] = field(default_factory=Counter)  # by attack class, whatever became of them
    dropped: Counter[str] = field(default_factory=Counter)  # by rule
    unlabelled: int = 0
    undecidable: int = 0  # those of the unlabelled that the pack may cover
    unknown: int = 0  # those of the unlabelled that a rule calls unknown
    unclaimed: int = 0  # benign, because no rule matches
    lacking: Counter[str] = field(default_factory=Counter)  # the undecidable, by a column that is missing
    contested: int = 0  # flows that two classes claim
    attempt_unknown: int = 0  # labelled, with `attempted` null
    # By rule, the batches in which it decided no flow: those with a flow in its window, and those
    # with a flow that it matches, or may match, even so.
    due: Counter[str] = field(default_factory=Counter, compare=False)
    matching: Counter[str] = field(default_factory=Counter, compare=False)
    met_rows: Bits = field(default_factory=dict)  # of the pack's tables, one after the other

    @staticmethod
    def total(tallies: Iterable["Tally"]) -> "Tally":
        total = Tally()
        for tally in tallies:
            total += tally
        return total

    @property
    def flows(self) -> int:
        """The flows that were kept."""
        return self.labels.total() + self.unlabelled

    def matched_nothing(self, rule_id: str) -> bool:
        return not (self.rules[rule_id] or self.matching[rule_id])

    def is_silent(self, rule_id: str) -> bool:
        """A rule matches nothing, though flows start in its window."""
        return bool(self.due[rule_id]) and self.matched_nothing(rule_id)

    def __iadd__(self, other: "Tally") -> Self:
        for name, count in vars(other).items():
            if isinstance(count, int):
                setattr(self, name, getattr(self, name) + count)
            elif name != "met_rows":
                getattr(self, name).update(count)
        for page, bits in other.met_rows.items():
            self.met_rows[page] = f"{int(self.met_rows.get(page, '0'), 16) | int(bits, 16):x}"
        return self

    def __add__(self, other: "Tally") -> "Tally":
        return Tally.total([self, other])


def bits_of(numbers: Array) -> Bits:
    bits, ordered = {}, np.sort(numbers)
    pages, firsts = np.unique(ordered // _PAGE, return_index=True)
    for page, its_numbers in zip(pages, np.split(ordered, firsts)[1:], strict=True):
        is_set = np.zeros(its_numbers[-1] % _PAGE + 1, np.bool_)
        is_set[its_numbers % _PAGE] = True
        bits[str(page)] = np.packbits(is_set, bitorder="little")[::-1].tobytes().hex()
    return bits


def mask_of(bits: Bits, count: int) -> Array:
    """For each number below `count`, whether it is in the set."""
    pages = (
        int(bits.get(str(page), "0"), 16).to_bytes(_PAGE // 8, "little") for page in range(-(-count // _PAGE))
    )
    return np.unpackbits(np.frombuffer(b"".join(pages), np.uint8), count=count, bitorder="little").view(
        np.bool_
    )
