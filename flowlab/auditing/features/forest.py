"""A forest of extremely randomised trees, in which each flow is judged only by trees that never saw it.

It is written here so that an audit needs no learning library. Bit t of a flow's random bits says whether
tree t may learn from it, so half of the trees are left to judge it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from flowlab.auditing.features.hashing import mixed
from flowlab.base.parallel import in_order, job_count
from flowlab.kernels.compiled import Array, helper, inlined, kernel

TREES = 64
_SMALLEST_LEAF = 3  # flows; one wrong label cannot have a leaf to itself
_CANDIDATES = 12  # splits that are compared at each node
_MOST_DRAWS = 100  # of splits, since many leave one side empty
_PROBE = 128  # flows of a node on which they are compared
_WELL_MIXED = 0.4  # in Gini impurity
_CHANCE_GAIN = 4  # as a chi-square of one degree of freedom
_DECISIVE_LEAD = 0.85  # votes
_WHOLE_VOTE = 64  # as a leaf stores it, in a byte

# The children of a node are `next` and `next + 1`. A leaf's `next` is its row of shares.
_NODE = np.dtype([("threshold", np.float64), ("feature", np.int32), ("next", np.int32)])
_LEAF = -1


class Forest(NamedTuple):
    nodes: Array  # of all trees
    roots: Array
    shares: Array  # of each class in each leaf

    def votes(self, columns: Array, bits: Array) -> Array:
        """Each class's share of the votes, for each flow."""
        votes = np.zeros((len(bits), self.shares.shape[1]), np.float32)
        _vote(self, columns, bits, votes)
        return np.minimum(votes, 1)

    def doubted(self, columns: Array, bits: Array, classes: Array, most: float) -> Array:
        """The flows whose class gets at most this share of the votes. A negative class is not judged.

        The vote on a flow ends once its class is well ahead of that share, which is mostly at the first tree.
        """
        is_doubted = np.zeros(len(bits), np.bool_)
        _doubt(self, columns, bits, classes, most, is_doubted)
        return np.flatnonzero(is_doubted)


class _Examples(NamedTuple):
    columns: Array  # a feature on each line
    classes: Array


class _Workspace(NamedTuple):
    """What a kernel needs to grow one tree. Node n holds `rows[starts[n]:stops[n]]`."""

    rows: Array
    nodes: Array
    starts: Array
    stops: Array
    waiting: Array  # nodes that are yet to be split
    counts: Array  # by side of a split, and class


def grow_forest(columns: Array, classes: Array, weights: Array, bits: Array) -> Forest:
    """`classes` count from 0; negative ones are left out. A flow stands for `weights[its class]` flows."""
    grow = partial(_tree, _Examples(columns, classes), weights, bits)
    nodes, shares, roots, node_count, leaf_count = [], [], [], 0, 0
    for tree, leaves in in_order((partial(grow, number) for number in range(TREES)), job_count(None)):
        tree["next"] += np.where(tree["feature"] == _LEAF, leaf_count, node_count).astype(np.int32)
        nodes.append(tree)
        shares.append(leaves)
        roots.append(node_count)
        node_count, leaf_count = node_count + len(tree), leaf_count + len(leaves)
    return Forest(np.concatenate(nodes), np.array(roots), np.concatenate(shares))


def _tree(examples: _Examples, weights: Array, bits: Array, number: int) -> tuple[Array, Array]:
    """Its nodes, and the shares in its leaves."""
    rows = np.flatnonzero((bits >> np.uint64(number) & np.uint64(1) == 1) & (examples.classes >= 0))
    most = 2 * len(rows) // _SMALLEST_LEAF + 1
    starts, stops, waiting = np.zeros((3, most), np.int64)
    work = _Workspace(
        rows, np.zeros(most, _NODE), starts, stops, waiting, np.zeros((2, len(weights)), np.int64)
    )
    nodes = work.nodes[: _grow(examples, work, np.uint64(number))].copy()
    leaves = np.flatnonzero(nodes["feature"] == _LEAF)
    leaves = leaves[np.argsort(starts[leaves])]
    nodes["next"][leaves] = np.arange(len(leaves))
    cells = (
        np.repeat(np.arange(len(leaves)), (stops - starts)[leaves]) * len(weights) + examples.classes[rows]
    )
    counts = np.bincount(cells, minlength=len(leaves) * len(weights)).reshape(len(leaves), -1)
    return nodes, np.rint(np.minimum(_WHOLE_VOTE * _shares(counts, weights), 255)).astype(np.uint8)


def _shares(counts: Array, weights: Array) -> Array:
    """By leaf and class.

    A thinly sampled class is absent from most of the small leaves in which it has a real share. To make up
    for those, it can get more than a whole vote where it is present.
    """
    flows, majoritys_weight = counts * weights, weights[counts.argmax(axis=1), None]
    totals = flows.sum(axis=1, keepdims=True) - flows + counts * np.minimum(weights, majoritys_weight)
    shares: Array = flows / np.maximum(totals, 1)
    return shares


@kernel
def _grow(examples: _Examples, work: _Workspace, seed: np.uint64) -> int:
    """Returns the number of nodes."""
    work.stops[0], work.waiting[0], count, waiting = len(work.rows), 0, 1, 1
    while waiting:  # depth first, which keeps a branch's flows in the processor's cache
        waiting -= 1
        number = work.waiting[waiting]
        start, stop, node = work.starts[number], work.stops[number], work.nodes[number]
        rows, seed = work.rows[start:stop], mixed(seed)
        node.feature, node.threshold = _best_split(examples, rows, work.counts, seed)
        if node.feature != _LEAF:
            middle = start + _partition(examples.columns[node.feature], rows, node.threshold)
            work.starts[count], work.stops[count] = start, middle
            work.starts[count + 1], work.stops[count + 1] = middle, stop
            work.waiting[waiting], work.waiting[waiting + 1] = count, count + 1
            node.next, count, waiting = count, count + 2, waiting + 2
    return count


@helper
def _best_split(examples: _Examples, rows: Array, counts: Array, random: np.uint64) -> tuple[int, float]:
    """Thresholds lie between two flows' values, so neither units nor outliers matter."""
    best, best_purity, compared = (_LEAF, 0.0), 0.0, 0
    if len(rows) < 2 * _SMALLEST_LEAF or _is_pure(examples.classes, rows):
        return best
    step = len(rows) // _PROBE + 1
    for _ in range(_MOST_DRAWS):
        random = mixed(random)
        feature = _below(random, 0, len(examples.columns))
        values = examples.columns[feature]
        one, other = values[rows[_below(random, 16, len(rows))]], values[rows[_below(random, 40, len(rows))]]
        threshold = one / 2 + other / 2 if np.isfinite(one + other) else (one if one == one else other)
        purity = _purity(values, examples.classes, rows[compared % step :: step], threshold, counts)
        compared += purity > 0
        if purity > best_purity:
            best, best_purity = (feature, threshold), purity
        if compared == _CANDIDATES:
            break
    return (_LEAF, 0.0) if step == 1 and _is_chance(counts, len(rows), best_purity) else best


@helper
def _is_chance(counts: Array, size: int, purity: float) -> bool:
    """The classes are well mixed, and the best split gains no more than one would on shuffled labels."""
    impurity = 1.0
    for label in range(counts.shape[1]):
        impurity -= ((counts[0, label] + counts[1, label]) / size) ** 2
    return impurity > _WELL_MIXED and (purity - (1 - impurity)) * size < _CHANCE_GAIN * impurity


@inlined
def _below(random: np.uint64, skipped_bits: int, limit: int) -> int:
    return int(np.int64(random >> np.uint64(skipped_bits) & np.uint64(0xFFFFFF)) * limit >> 24)


@helper
def _is_pure(classes: Array, rows: Array) -> bool:
    for row in rows:  # noqa: SIM110, as kernels have no generators
        if classes[row] != classes[rows[0]]:
            return False
    return True


@helper
def _purity(values: Array, classes: Array, rows: Array, threshold: float, counts: Array) -> float:
    """One less the Gini impurity that a split leaves, or 0 if a side is too small."""
    counts[:] = 0
    for row in rows:
        counts[int(values[row] <= threshold), classes[row]] += 1
    purity = 0.0
    for side in counts:
        size = squares = 0
        for count in side:
            size, squares = size + count, squares + count * count
        if size < _SMALLEST_LEAF:
            return 0.0
        purity += squares / size
    return purity / len(rows)


@helper
def _partition(values: Array, rows: Array, threshold: float) -> int:
    """Move the rows that are not at or below the threshold to the front, and count them."""
    front = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[front] = rows[front], row
        front += not values[row] <= threshold
    return front


@inlined
def _is_judge(bits: np.uint64, tree: int) -> bool:
    return bool(bits >> np.uint64(tree) & np.uint64(1) == 0)


@inlined
def _judges(bits: np.uint64) -> int:
    count = 0
    for tree in range(TREES):
        count += _is_judge(bits, tree)
    return count


@inlined
def _leaf(forest: Forest, tree: int, columns: Array, row: int) -> int:
    node = forest.nodes[forest.roots[tree]]
    while node.feature != _LEAF:
        node = forest.nodes[node.next + (columns[node.feature, row] <= node.threshold)]
    return int(node.next)


@kernel
def _vote(forest: Forest, columns: Array, bits: Array, votes: Array) -> None:
    for row in range(len(bits)):
        unit = 1 / (_WHOLE_VOTE * _judges(bits[row]))
        for tree in range(TREES):
            if _is_judge(bits[row], tree):
                shares = forest.shares[_leaf(forest, tree, columns, row)]
                for label in range(len(shares)):
                    votes[row, label] += unit * shares[label]


@kernel
def _doubt(
    forest: Forest, columns: Array, bits: Array, classes: Array, most: float, is_doubted: Array
) -> None:
    for row in range(len(bits)):
        lead, tree = 0.0, 0  # the class's votes so far, beyond its share
        while classes[row] >= 0 and tree < TREES and lead < _DECISIVE_LEAD:
            if _is_judge(bits[row], tree):
                share = forest.shares[_leaf(forest, tree, columns, row), classes[row]] / _WHOLE_VOTE
                lead += share - most
            tree += 1
        is_doubted[row] = classes[row] >= 0 and lead <= 0
