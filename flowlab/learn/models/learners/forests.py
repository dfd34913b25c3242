"""scikit-learn's trees and forests, kept as plain arrays so that they outlive its versions."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from flowlab.kernels.compiled import Array, inlined, kernel
from flowlab.learn.models.learners.task import Task, load_arrays, save_arrays

LEAF = -1
_CACHE_ROWS = 256
_NODE = np.dtype([("children", np.int32, 2), ("feature", np.uint32), ("threshold", np.float32)], align=True)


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
        forest = cls(**load_arrays(path))
        forest.check()
        return forest

    def save(self, path: Path) -> None:
        save_arrays(path, {each.name: getattr(self, each.name) for each in fields(self)})

    def probabilities(self, inputs: Array, trees: slice = slice(None)) -> Array:
        if inputs.shape[1] != len(self.shares):
            raise ValueError(f"the forest takes {len(self.shares)} inputs")
        totals, (roots, nodes) = np.zeros((len(inputs), self.votes.shape[1])), self.packed
        scratch = np.empty((3, _CACHE_ROWS), np.int32)
        _add_votes(np.ascontiguousarray(inputs, np.float32), roots[trees], nodes, self.votes, totals, scratch)
        return totals / len(roots[trees])

    @cached_property
    def packed(self) -> tuple[Array, Array]:
        """The roots, and the splits in 16 bytes each. A leaf is known as ~ its row in `votes`."""
        is_split = self.children[:, 0] != LEAF
        known_as = np.where(is_split, np.cumsum(is_split) - 1, ~self.children[:, 1]).astype(np.int32)
        nodes, exact = np.empty(is_split.sum(), _NODE), self.thresholds[is_split]
        nodes["children"], nodes["feature"] = known_as[self.children[is_split]], self.features[is_split]
        near = exact.astype(np.float32)  # inputs are float32, so rounding down changes no answer
        nodes["threshold"] = np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)
        return known_as[self.roots], nodes

    def importance(self) -> Array:
        return self.shares

    def check(self) -> None:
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


@inlined
def next_node(nodes: Array, place: int, inputs: Array, row: int | np.uint32) -> int:
    """Indices are unsigned, which spares each a test for being negative."""
    node = nodes[np.uint32(place)]
    goes_right = inputs[np.uint32(row), node.feature] > node.threshold
    return int(node.children[np.uint32(goes_right)])


@kernel
def _add_votes(
    inputs: Array, roots: Array, nodes: Array, votes: Array, totals: Array, scratch: Array
) -> None:
    """Many rows go down a tree a step at a time, and without a branch, so that no step waits for another."""
    rows, places, leaves = scratch[0], scratch[1], scratch[2]
    for start in range(0, len(inputs), _CACHE_ROWS):
        count = min(_CACHE_ROWS, len(inputs) - start)
        for root in roots:
            for each in range(count):
                rows[each], places[each], leaves[each] = each, root, root
            walking = count if root >= 0 else 0
            while walking:
                still = np.uint64(0)
                for each in range(walking):
                    row = np.uint32(rows[each])
                    place = next_node(nodes, places[each], inputs, start + row)
                    rows[still], places[still], leaves[row] = row, place, place
                    still += np.uint64(place >= 0)
                walking = int(still)
            for each in range(count):
                total, vote = totals[np.uint32(start + each)], votes[np.uint32(~leaves[each])]
                for target in range(len(vote)):
                    total[target] += vote[target]
