"""How rare a flow's exact values are in benign traffic, in features that repeat, such as ports and windows.

A surprise is minus the natural logarithm of a probability.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from flowlab.kernels.compiled import Array, kernel
from flowlab.learn.models.learners.forests import LEAF, Forest, next_node
from flowlab.learn.models.learners.task import load_arrays, save_arrays

_MOST_SINGLES = 0.1  # a feature repeats if fewer benign flows than this have a value to themselves
_CACHE_ROWS = 64
_ARRAYS = ("features", "starts", "values", "of_value", "of_new")
_Arrays = tuple[Array, ...]


@dataclass(frozen=True)
class Rarity:
    features: Array  # those that repeat
    starts: Array  # where each one's values begin, and where the last one's end
    values: Array  # ascending within a feature
    of_value: Array  # the surprise at a value as rare as this one
    of_new: Array  # the same for a value that no benign flow had, by feature
    # A tree for each feature, whose vote is the surprise at a new value given the flow's other features:
    # a new port is usual for a flow that began before the capture did, and not for one with a handshake.
    contexts: Forest | None

    @classmethod
    def fit(cls, benign: Array) -> Self:
        features, values, of_value, of_new, trees = [], [], [], [], []
        for feature, column in enumerate(benign.T):
            distinct, place, counts = np.unique(column, return_inverse=True, return_counts=True)
            others = counts[place] - 1  # each flow stands in for a new one, so it does not count itself
            if np.mean(others == 0) < _MOST_SINGLES:
                as_rare = np.searchsorted(np.sort(others), np.append(counts, 0), side="right")
                surprises = -np.log((as_rare + 1) / (len(benign) + 1))
                features.append(feature)
                values.append(distinct)
                of_value.append(surprises[:-1])
                of_new.append(surprises[-1])
                trees.append(_context_tree(benign, feature, others == 0))
        return cls(
            features=np.array(features, np.int64),
            starts=np.cumsum([0, *map(len, values)]),
            values=np.concatenate([np.zeros(0, np.float32), *values]),
            of_value=np.concatenate([np.zeros(0), *of_value]),
            of_new=np.array(of_new, np.float64),
            contexts=_as_forest(trees, benign.shape[1]) if trees else None,
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_arrays(folder / "rarity.npz")
        contexts = Forest.load(folder / "rarity-contexts.npz") if len(arrays["features"]) else None
        rarity = cls(**arrays, contexts=contexts)
        rarity._check()
        return rarity

    def save(self, folder: Path) -> None:
        save_arrays(folder / "rarity.npz", {name: getattr(self, name) for name in _ARRAYS})
        if self.contexts:
            self.contexts.save(folder / "rarity-contexts.npz")

    def surprises(self, inputs: Array) -> tuple[Array, Array]:
        """For each flow, the greatest at any of its values, and the greatest at a new one in its context."""
        rarest, newest = found = np.zeros((2, len(inputs)))
        if self.contexts is None:
            return rarest, newest
        if inputs.shape[1] != len(self.contexts.shares):
            raise ValueError(f"the rare values are of {len(self.contexts.shares)} inputs")
        tables = tuple(getattr(self, name) for name in _ARRAYS)
        scratch = np.empty(_CACHE_ROWS, np.float32), np.empty(_CACHE_ROWS, np.uint64)
        _look_up(inputs, tables, (*self.contexts.packed, self.contexts.votes), found, scratch)
        return rarest, newest

    def _check(self) -> None:
        """The kernel checks no bounds."""
        if self.contexts and not (
            self.features.shape == self.of_new.shape == self.starts[1:].shape == self.contexts.roots.shape
            and self.values.shape == self.of_value.shape == (self.starts[-1],)
            and self.contexts.votes.shape[1:] == (1,)
            and (np.diff(self.starts, prepend=-1) > 0).all()
            and np.isin(self.features, range(len(self.contexts.shares))).all()
        ):
            raise ValueError("the rare values point outside themselves")


def _context_tree(benign: Array, feature: int, is_single: Array) -> Any:
    from sklearn.tree import DecisionTreeRegressor

    others = benign.copy()
    others[:, feature] = 0
    tree = DecisionTreeRegressor(max_leaf_nodes=3, min_samples_leaf=20, random_state=0)
    return tree.fit(others, is_single).tree_


def _as_forest(trees: list[Any], inputs: int) -> Forest:
    """A leaf's chance of a new value is Good and Turing's: its share of single ones, here smoothed."""
    forest = Forest.of_trees(trees, np.zeros(inputs))
    sizes = np.concatenate([tree.n_node_samples[tree.children_left == LEAF] for tree in trees])[:, None]
    return replace(forest, votes=-np.log((forest.votes * sizes + 1) / (sizes + 2)))


@kernel
def _look_up(inputs: Array, tables: _Arrays, trees: _Arrays, found: Array, scratch: _Arrays) -> None:
    """Many rows take each step of a binary search together, so that no step waits for the one before."""
    features, starts, values, of_value, of_new = tables
    roots, nodes, votes = trees
    (sought, lows), rarest, newest = scratch, found[0], found[1]
    for start in range(0, len(inputs), _CACHE_ROWS):
        count = min(_CACHE_ROWS, len(inputs) - start)
        for place, feature in enumerate(features):
            for each in range(count):
                sought[each], lows[each] = inputs[start + each, feature], starts[place]
            left = starts[place + 1] - starts[place]
            while left > 1:
                half = np.uint64(left // 2)
                for each in range(count):
                    lows[each] += half * np.uint64(values[lows[each] + half] <= sought[each])
                left -= left // 2
            for each in range(count):
                row = np.uint64(start + each)
                if values[lows[each]] == sought[each]:
                    rarest[row] = max(rarest[row], of_value[lows[each]])
                else:
                    rarest[row] = max(rarest[row], of_new[place])
                    node = int(roots[place])
                    while node >= 0:
                        node = next_node(nodes, node, inputs, start + each)
                    newest[row] = max(newest[row], votes[~node, 0])
