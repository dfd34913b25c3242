"""scikit-learn's trees and forests, kept as plain arrays so that they outlive its versions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from flowlab.kernels.compiled import Array, kernel
from flowlab.learn.models.learners.task import Task

LEAF = -1
_CACHE_ROWS = 512


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, end to end."""

    roots: Array
    children: Array  # left and right; at a leaf, LEAF and the leaf's row in `votes`
    features: Array
    thresholds: Array  # a value above it goes right
    votes: Array
    shares: Array  # each input's importance
    suffix: ClassVar[str] = ".npz"

    @classmethod
    def fit(cls, task: Task) -> Self:
        return cls.of(_estimator(task).fit(*task.train, sample_weight=task.weights))

    @classmethod
    def of(cls, fitted: Any) -> Self:
        """From scikit-learn's fitted tree or forest."""
        trees = [each.tree_ for each in getattr(fitted, "estimators_", [fitted])]
        return cls.of_trees(trees, fitted.feature_importances_)

    @classmethod
    def of_trees(cls, trees: list[Any], shares: Array) -> Self:
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
        leaves = children[:, 0] == LEAF
        children[~leaves] += np.repeat(roots, sizes)[~leaves, None]
        children[leaves, 1] = np.arange(leaves.sum())
        return cls(
            roots=roots,
            children=children.astype(np.int32),
            features=np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            thresholds=np.concatenate([tree.threshold for tree in trees]),
            votes=np.vstack([tree.value[tree.children_left == LEAF, 0] for tree in trees]),
            shares=shares,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            forest = cls(**stored)
        forest._check()
        return forest

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **vars(self))

    def probabilities(self, inputs: Array) -> Array:
        if inputs.shape[1] != len(self.shares):
            raise ValueError(f"the forest takes {len(self.shares)} inputs")
        totals = np.zeros((len(inputs), self.votes.shape[1]))
        nodes = self.children, self.features, self.thresholds
        scratch = np.empty((2, _CACHE_ROWS), np.uint32)
        _add_votes(inputs, self.roots, nodes, self.votes, totals, scratch)
        return totals / len(self.roots)

    def importance(self) -> Array:
        return self.shares

    def _check(self) -> None:
        """The kernel checks no bounds. Children come after their parent, so every walk ends."""
        nodes = len(self.children)
        shapes = [each.shape for each in (self.children, self.features, self.thresholds)]
        splits = np.flatnonzero(self.children[:, 0] != LEAF)
        if shapes != [(nodes, 2), (nodes,), (nodes,)] or not (
            len(self.roots)
            and _within(self.roots, 0, nodes)
            and _within(self.children[splits], splits[:, None] + 1, nodes)
            and _within(self.features[splits], 0, len(self.shares))
            and _within(np.delete(self.children[:, 1], splits), 0, len(self.votes))
        ):
            raise ValueError("a tree points outside itself")


def _within(indices: Array, start: Array | int, end: int) -> bool:
    return bool(((start <= indices) & (indices < end)).all())


def _estimator(task: Task) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    shared = {"max_depth": task.settings["depth"], "random_state": task.seed}
    if task.kind == "decision-tree":
        return DecisionTreeClassifier(**shared)
    shared |= {"n_estimators": task.settings["trees"], "n_jobs": task.threads}
    if task.kind == "random-forest":
        return RandomForestClassifier(**shared)
    return ExtraTreesClassifier(max_leaf_nodes=task.settings["leaves"], **shared)


@kernel
def _add_votes(
    inputs: Array,
    roots: Array,
    nodes: tuple[Array, Array, Array],
    votes: Array,
    totals: Array,
    scratch: Array,
) -> None:
    """Many rows go down a tree a step at a time, so that no step waits for the one before.

    Indices are unsigned, which spares each a test for being negative.
    """
    children, features, thresholds = nodes
    rows, places = scratch[0], scratch[1]
    for start in range(0, len(inputs), _CACHE_ROWS):
        for root in roots:
            walking = min(_CACHE_ROWS, len(inputs) - start)
            for each in range(walking):
                rows[each], places[each] = start + each, root
            while walking:
                still = 0
                for each in range(walking):
                    row, node = rows[each], places[each]
                    if children[node, 0] == LEAF:
                        for target in range(votes.shape[1]):
                            totals[row, target] += votes[children[node, 1], target]
                    else:
                        goes_right = inputs[row, np.uint32(features[node])] > thresholds[node]
                        rows[still], places[still] = row, children[node, np.uint32(goes_right)]
                        still += 1
                walking = still
