"""Training, validation and test rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import Examples

SPLITS = ("grouped", "time", "random")
PARTS = ("train", "validation", "test")
_TRAIN, _VALIDATION, _TEST = range(3)

Shares = tuple[float, ...]  # of the three parts, in percent


class Split(NamedTuple):
    """Row numbers."""

    train: Array
    validation: Array
    test: Array


def split_rows(examples: Examples, method: str, shares: Shares, seed: int) -> Split:
    """Each class is cut on its own, so that a rare one reaches every part if it can.

    But for `random`, no connection and no feature row is in two parts. Connections stay whole, and a
    held-out row that still repeats a row of an earlier part is in none.
    """
    if method == "random":
        # scikit-learn draws class by class in the order of the labels, so take them as the source sorts.
        return _random(np.argsort(np.argsort(examples.spellings))[examples.truth], shares, seed)
    if method == "time":
        assert examples.times is not None
        groups = examples.connections
        rank = np.full(len(groups), np.iinfo(np.int64).max)
        np.minimum.at(rank, groups, examples.times)
    else:
        groups = examples.groups
        rank = _shuffled_rank(groups, examples.truth, shares, seed)
    part = _deal(groups, rank, examples.truth, shares)
    earliest = np.full(len(part), _TEST)
    np.minimum.at(earliest, examples.twins, part)
    fresh = part == earliest[examples.twins]
    return Split(*(np.flatnonzero(fresh & (part == each)) for each in range(3)))


def _shuffled_rank(groups: Array, truth: Array, shares: Shares, seed: int) -> Array:
    """A group that would fill a held-out part of its class by itself comes first, and so trains."""
    rank = np.random.default_rng(seed).random(len(groups))
    room = np.bincount(truth)[truth] * min(shares) / 100
    oversized = np.bincount(groups)[groups] > np.maximum(room, len(groups) / 100)
    rank[groups[oversized]] -= 1
    return rank


def _deal(groups: Array, rank: Array, truth: Array, shares: Shares) -> Array:
    """Each row's part. A group that holds several classes is dealt with the rarest of them."""
    part_of_group = np.full(len(groups), -1)
    for rows in _rows_by_class(truth):
        members, sizes = np.unique(groups[rows], return_counts=True)
        free = part_of_group[members] < 0
        members, sizes = members[free], sizes[free]
        order = np.argsort(rank[members], kind="stable")
        part_of_group[members[order]] = _cut(sizes[order], shares)
    parts: Array = part_of_group[groups]
    return parts


def _rows_by_class(truth: Array) -> Iterator[Array]:
    """Rarest first."""
    for code in np.argsort(np.bincount(truth), kind="stable"):
        yield np.flatnonzero(truth == code)


def _cut(sizes: Array, shares: Shares) -> Array:
    """The part of each group in a row of groups. Two groups go to training and test, and one to training."""
    if len(sizes) < len(PARTS):
        return np.array([_TRAIN, _TEST])[: len(sizes)]
    middles = 100 * (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    first, second = np.searchsorted(middles, np.cumsum(shares[:2]))
    first = np.clip(first, 1, len(sizes) - 2)
    second = np.clip(second, first + 1, len(sizes) - 1)
    return np.repeat([_TRAIN, _VALIDATION, _TEST], [first, second - first, len(sizes) - second])


def _random(truth: Array, shares: Shares, seed: int) -> Split:
    """The threshold paper's two calls of `train_test_split`. Classes too small for them are dealt apart."""
    from sklearn.model_selection import train_test_split

    is_rare = np.bincount(truth)[truth] * min(shares) < 2 * 100
    rare, common = np.flatnonzero(is_rare), np.flatnonzero(~is_rare)
    part = _deal(np.arange(len(rare)), np.random.default_rng(seed).random(len(rare)), truth[rare], shares)
    parts = [common] * 3
    if len(common):
        held_out = shares[_VALIDATION] + shares[_TEST]
        train, rest = train_test_split(
            common, test_size=held_out / 100, stratify=truth[common], random_state=seed
        )
        test_size = shares[_TEST] / held_out
        parts = [train, *train_test_split(rest, test_size=test_size, stratify=truth[rest], random_state=seed)]
    return Split(*(np.concatenate([rows, rare[part == each]]) for each, rows in enumerate(parts)))
