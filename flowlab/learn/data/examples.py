"""Labelled flows in memory, the one way to sample them, and the one way to deal them into folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes

FOLDS = 5

Data = TypeVar("Data", bound=Any)  # anything that takes row numbers, a mask or a slice in brackets
Other = TypeVar("Other", bound=Any)
_BY_ROW = ("truth", "groups", "weights", "rows")


@dataclass(frozen=True)
class Examples(Generic[Data]):
    """Labelled flows, and what is known of them so far: features, a model's inputs, scores or alerts."""

    data: Data
    truth: Array  # class codes
    classes: Classes
    groups: Array  # flows that share a number are not independent
    weights: Array  # how many flows each row stands for: 1, unless they are a sample
    rows: Array  # their places in the source, from 0
    name: str = ""  # what a report calls them

    @classmethod
    def of(cls, data: Data, truth: Array, classes: Classes, **given: Any) -> Self:
        """Unless told otherwise, each row is one flow, independent of the others."""
        rows = np.arange(len(truth))
        usual: dict[str, Any] = {"groups": rows, "weights": np.ones_like(rows), "rows": rows}
        return cls(data, truth.astype(np.intp), classes, **usual | given)

    @classmethod
    def joined(cls, pieces: Sequence["Examples[Data]"], name: str = "") -> "Examples[Data]":
        """One piece's classes may go on past another's."""
        join: Any = getattr(pieces[0].data, "joined", np.concatenate)
        return cls(
            data=join([each.data for each in pieces]),
            classes=max((each.classes for each in pieces), key=len),
            name=name or pieces[0].name,
            **{column: np.concatenate([getattr(each, column) for each in pieces]) for column in _BY_ROW},
        )

    def __len__(self) -> int:
        return len(self.truth)

    def only(self, rows: Array | slice) -> Self:
        if not isinstance(rows, slice) and rows.dtype == np.bool_ and rows.all():
            return self
        return replace(self, **{column: getattr(self, column)[rows] for column in ("data", *_BY_ROW)})

    def having(self, data: Other) -> "Examples[Other]":
        return Examples(data, self.truth, self.classes, self.groups, self.weights, self.rows, self.name)

    @property
    def is_attack(self) -> Array:
        return self.truth > 0

    @property
    def benign_weights(self) -> Array:
        return np.where(self.is_attack, 0, self.weights)

    @property
    def is_sample(self) -> bool:
        return bool((self.weights != 1).any())

    def count(self, chosen: Array | slice = slice(None)) -> int:
        """The flows that these rows, or all, stand for."""
        return int(self.weights[chosen].sum())

    def by_class(self, chosen: Array | slice = slice(None)) -> list[int]:
        counts = np.bincount(self.truth[chosen], self.weights[chosen], len(self.classes))
        return list(map(int, counts))

    def sample(self, most: int, seed: int = 0) -> Self:
        if len(self) <= most:
            return self
        places, weights = sample(self.truth, fair_quotas(self.truth, most), seed, self.weights)
        return replace(self.only(places), weights=weights)


def sample(kinds: Array, quotas: Array | int, seed: int, weights: Array | None = None) -> tuple[Array, Array]:
    """At most its quota of places for each kind, rising, and how many flows each then stands for.

    A kind's flows are cut into equal stretches and one is drawn from each, so a sample spans files and days.
    A row that already stands for several flows, by `weights`, may be drawn several times.
    """
    rng, places, widths = np.random.default_rng(seed), [np.zeros(0, np.intp)], [np.zeros(0, np.int64)]
    for kind in np.flatnonzero(sizes_of(kinds)):
        members = np.flatnonzero(kinds == kind)
        ends = None if weights is None else weights[members].cumsum()
        flows = len(members) if ends is None else ends[-1]
        quota = min(flows, quotas if isinstance(quotas, int) else quotas[kind])
        edges = np.linspace(0, flows, quota + 1).astype(np.int64)
        drawn = rng.integers(edges[:-1], edges[1:])
        places.append(members[drawn if ends is None else np.searchsorted(ends, drawn, side="right")])
        widths.append(np.diff(edges))
    order = np.argsort(np.concatenate(places))
    return np.concatenate(places)[order], np.concatenate(widths)[order]


def some(rows: Array, most: int, weights: Array | None = None) -> Array:
    """A sample of these rows, whatever their class."""
    return rows[sample(np.zeros(len(rows), np.uint8), most, 0, weights)[0]]


def fair_quotas(truth: Array, most: int) -> Array:
    """Benign flows are the most varied, so they may take half. The attack classes share the rest evenly."""
    counts = sizes_of(truth).astype(np.int64)
    benign, attacks = _shared(np.array([counts[0], counts[1:].sum()]), most)
    return np.append(benign, _shared(counts[1:], attacks))


def _shared(wishes: Array, total: int) -> Array:
    """Equal shares of `total`, where nobody gets more than they wish."""
    shares = np.zeros_like(wishes)
    for waiting, place in zip(range(len(wishes), 0, -1), np.argsort(wishes), strict=True):
        shares[place] = min(wishes[place], total // waiting)
        total -= shares[place]
    return shares


def folds(groups: Array, count: int = FOLDS, kinds: Array | None = None) -> Array:
    """Each row's fold. Whole groups take turns, the largest first, and kind by kind if there are `kinds`.

    scikit-learn's GroupKFold does much the same, but in a Python loop over what may be a million groups.
    """
    _, firsts, group, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    order = np.lexsort([-sizes] if kinds is None else [-sizes, kinds[firsts]])
    return np.asarray(np.argsort(order)[group] % count)


def sizes_of(groups: Array, count: int | None = None) -> Array:
    """`np.bincount` in a quarter of the memory."""
    sizes = np.zeros(int(groups.max(initial=0)) + 1 if count is None else count, np.uint32)
    np.add.at(sizes, groups, np.uint32(1))
    return sizes
