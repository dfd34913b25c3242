"""Flows whose label a forest confidently contradicts. Only trees that never saw a flow judge it.

Wrong labels stand apart: their flows get next to no votes, and few others of that label are in doubt. Classes
that merely look alike shade into each other. So for each pair of classes, the limit on votes is lowered until
the flows below it are clearly more than the borderline flows would explain.

The numbers here were chosen on the tuning half of `benchmarks/wrong_labels.py`.
"""

from collections.abc import Mapping
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.auditing.features.sample import LabelledSample
from flowlab.base.parallel import job_count
from flowlab.kernels.compiled import Array

RIVAL_VOTES = 0.7  # the least share of the votes for another class
_TWO_RIVALS_VOTES = 0.95  # or for two, which may look alike
_LIMITS = (0.01, 0.02, 0.05, 0.1)  # on the share of the votes for a flow's own class
_RECOGNISED = 0.5  # a flow with a greater share is recognised; from the highest limit to this, borderline
_CLEAR_EXCESS = 3  # times as many flows
_FEWEST_RECOGNISED = 3  # flows; with fewer, the features say nothing of the class
_DECISIVE_LEAD = 0.85  # votes

_TREES = 48
_SCREENING_TREES = 10
_FEWEST_SPLITS = 4  # tried at a node, which becomes a leaf if each cuts off only one flow
_MOST_CLASSES = 100
_MOST_SHARES = 100_000  # of classes in the leaves of one tree, which bounds the forest's memory
_NOT_JUDGED = -1


class _Tree(NamedTuple):
    nodes: Any  # scikit-learn's `tree_`
    shares: Array  # by node and class
    has_seen: Array  # by place in the sample, and last for a flow outside it


class _Doubted(NamedTuple):
    rows: Array
    own: Array  # the share of the votes for the flow's own class
    rivals: Array  # the strongest other class
    first: Array  # its share
    second: Array  # the share of the next


class SecondOpinion:
    def __init__(self, sample: LabelledSample, sizes: Mapping[int, int]) -> None:
        self._labels = np.array(sample.largest_classes(sizes, _MOST_CLASSES))
        # The forest numbers its own classes. The last entry serves NO_CLASS.
        self._classes = np.full(len(sample.weights) + 1, _NOT_JUDGED)
        self._classes[self._labels] = np.arange(len(self._labels))
        rows = np.flatnonzero(self._classes[sample.labels] != _NOT_JUDGED)
        self._flows, classes = sample.flows[rows], self._classes[sample.labels[rows]]
        inputs = _on_log_scale(sample.matrix)[rows]
        self._trees = _grow(inputs, classes, sample.weights[self._labels])

        doubted = self._doubted(self._flows, classes, inputs, np.full(len(classes), _RECOGNISED))
        recognised = np.bincount(np.delete(classes, doubted.rows), minlength=len(self._labels))
        self._limits = _limits_by_pair(classes, doubted, len(self._labels))
        self._limits[recognised < _FEWEST_RECOGNISED] = _NOT_JUDGED

    def suspects(self, flows: Array, labels: Array, matrix: Array) -> pa.Table:
        classes = self._classes[labels]
        most = np.append(self._limits.max(axis=1), _NOT_JUDGED)[classes]
        rows, own, rivals, first, second = self._doubted(flows, classes, _on_log_scale(matrix), most)
        is_confident = (first >= RIVAL_VOTES) | (first + second >= _TWO_RIVALS_VOTES)
        found = {"flow": flows[rows], "label": labels[rows], "rival": self._labels[rivals], "votes": first}
        return pa.table(found).filter(is_confident & (own <= self._limits[classes[rows], rivals]))

    def _doubted(self, flows: Array, classes: Array, inputs: Array, most: Array) -> _Doubted:
        """The flows whose class gets no more than their `most` share of the votes.

        The vote on a flow ends once its class is well ahead of that share, which is mostly at the first tree.
        """
        places = np.searchsorted(self._flows, flows)
        places[self._flows.take(places, mode="clip") != flows] = len(self._flows)
        rows, lead = np.arange(len(flows)), np.where(most == _NOT_JUDGED, np.inf, 0)
        for tree in self._trees[:_SCREENING_TREES]:
            shares = tree.shares[tree.nodes.apply(inputs), classes[rows]]
            lead += np.where(tree.has_seen[places[rows]], 0, shares - most[rows])
            is_open = lead < _DECISIVE_LEAD
            rows, lead, inputs = rows[is_open], lead[is_open], inputs[is_open]
        votes = self._votes(inputs, places[rows])
        cells = np.arange(len(rows)), classes[rows]
        own = votes[cells]
        votes[cells] = 0
        ranked = np.sort(votes, axis=1)
        columns = rows, own, votes.argmax(axis=1), ranked[:, -1], ranked[:, -2]
        return _Doubted._make(column[own <= most[rows]] for column in columns)

    def _votes(self, inputs: Array, places: Array) -> Array:
        """Each class's share of them, for each flow."""
        votes, judges = np.zeros((len(inputs), len(self._labels))), np.zeros((len(inputs), 1))
        for tree in self._trees if len(inputs) else ():
            is_judge = ~tree.has_seen[places, None]
            votes += np.where(is_judge, tree.shares[tree.nodes.apply(inputs)], 0)
            judges += is_judge
        return np.minimum(votes / np.maximum(judges, 1), 1)


def _on_log_scale(matrix: Array) -> Array:
    """A flow on each line. Trees draw thresholds evenly, and would waste them on a feature's long tail.

    Read as an integer, a float's bits are about its logarithm. That is quick, and finite for NaN too.
    """
    with np.errstate(over="ignore"):
        return matrix.astype(np.float32).view(np.int32).astype(np.float32).T


def _grow(inputs: Array, classes: Array, weights: Array) -> list[_Tree]:
    """A flow stands for the weight of its class.

    The leaves are weighted afterwards, so the forest's own out-of-bag votes do not serve. Given the weights,
    scikit-learn would draw each tree's flows by them, and lose the rare classes that the sample kept.
    """
    from sklearn.ensemble import ExtraTreesClassifier  # slow, and a source with one class needs none

    forest = ExtraTreesClassifier(
        _TREES,
        min_samples_leaf=2,  # one wrong label cannot have a leaf to itself
        max_leaf_nodes=_MOST_SHARES // len(weights),
        max_features=max(isqrt(inputs.shape[1]), _FEWEST_SPLITS),
        bootstrap=True,
        max_samples=len(classes) // 2,
        n_jobs=job_count(None),
        random_state=0,
    ).fit(inputs, classes)
    trees = []
    for estimator, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        has_seen = np.bincount(drawn, minlength=len(classes) + 1) > 0
        trees.append(_Tree(estimator.tree_, _weighted(estimator.tree_.value[:, 0], weights), has_seen))
    return trees


def _weighted(shares: Array, weights: Array) -> Array:
    """By node and class.

    A thinly sampled class is absent from most of the small leaves in which it has a real share. To make up
    for those, it can get up to four votes where it is present.
    """
    flows, majoritys_weight = shares * weights, weights[shares.argmax(axis=1), None]
    totals = flows.sum(axis=1, keepdims=True) - flows + shares * np.minimum(weights, majoritys_weight)
    weighted: Array = np.minimum(flows / totals, 4).astype(np.float32)
    return weighted


def _limits_by_pair(classes: Array, doubted: _Doubted, count: int) -> Array:
    pairs = classes[doubted.rows] * count + doubted.rivals

    def by_pair(is_counted: Array) -> Array:
        return np.bincount(pairs[is_counted], minlength=count**2).reshape(count, count)

    borderline_density = by_pair(doubted.own > _LIMITS[-1]) / (_RECOGNISED - _LIMITS[-1])
    limits = np.full((count, count), _NOT_JUDGED, np.float64)
    for limit in _LIMITS:
        limits[by_pair(doubted.own <= limit) >= _CLEAR_EXCESS * borderline_density * limit] = limit
    np.fill_diagonal(limits, _NOT_JUDGED)
    return limits
