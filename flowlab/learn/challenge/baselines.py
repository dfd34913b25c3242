"""Detectors too simple to understand an attack. Where they score well, the data is easy."""

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.challenge.testbed import Alerts
from flowlab.learn.data.encoder import PORT, Encoder
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.splits import Split


class Stump:
    """One threshold on one feature."""

    def __init__(self, examples: Examples, rows: Array) -> None:
        from sklearn.tree import DecisionTreeClassifier

        self._encoder = Encoder.fit(examples.matrix, rows)
        self._tree = DecisionTreeClassifier(max_depth=1, random_state=0)
        inputs = self._encoder.encode(examples.matrix, rows)
        self._tree.fit(inputs, examples.truth[rows] > 0, sample_weight=_balanced(examples, rows))

    def alerts(self, examples: Examples, rows: Array) -> Array:
        return np.asarray(self._tree.predict(self._encoder.encode(examples.matrix, rows)))

    @property
    def rule(self) -> str:
        tree = self._tree.tree_
        if tree.node_count == 1:
            return "No feature divides the flows."
        name, threshold = self._encoder.features[tree.feature[0]], tree.threshold[0]
        words, above = self._encoder.words.get(name), tree.value[2].argmax()
        limit = repr(words[int(threshold)]) if words else f"{threshold:g}"
        return f"Alerts if {name} is {'above' if above else 'at most'} {limit}."


def port_lookup(examples: Examples, split: Split) -> Alerts:
    rows = split.train
    ports, place = np.unique(examples.matrix.column(PORT)[rows], return_inverse=True)
    evidence = np.bincount(place, np.where(examples.truth[rows], 1, -1) * _balanced(examples, rows))
    return lambda flows, tested: np.isin(flows.matrix.column(PORT)[tested], ports[evidence > 0])


def strongest_features(examples: Examples, rows: Array) -> list[str]:
    """Strongest first, by a small forest, so that the ranking is the same for every model."""
    from sklearn.ensemble import RandomForestClassifier

    if not examples.matrix.names:
        return []
    encoder = Encoder.fit(examples.matrix, rows)
    forest = RandomForestClassifier(20, max_depth=8, random_state=0)
    forest.fit(encoder.encode(examples.matrix, rows), examples.truth[rows] > 0, _balanced(examples, rows))
    return [encoder.features[place] for place in np.argsort(-forest.feature_importances_, kind="stable")]


def _balanced(examples: Examples, rows: Array) -> Array:
    """Weights by which attacks count as much as benign flows."""
    is_attack, weights = np.sign(examples.truth[rows]), examples.weights[rows]
    return np.asarray(weights / np.bincount(is_attack, weights)[is_attack])
