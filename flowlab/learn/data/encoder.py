"""Features become a model's inputs. Everything that this takes from data, it takes from training rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import Examples, some
from flowlab.learn.data.matrix import Matrix

UNSEEN = -1  # the code of text that no training row held
PORT = "dst_port"

_MAX_DIFFERENCES = 24
_MAX_FREQUENCIES = 8
_MAX_COUNTERS = 64
_SAMPLE = 20_000  # rows that pick the derived inputs
_CACHE_ROWS = 2048


@dataclass(frozen=True)
class Encoder:
    features: list[str]
    words: dict[str, list[str]]  # a text feature's training values, sorted; the place is the code
    # A tree cannot see that two counters differ, that an exact size is rare, or that a port is a name.
    differences: list[list[str]] = field(default_factory=list)
    frequencies: dict[str, list[list[float]]] = field(default_factory=dict)  # values seen again, and counts
    ports: list[int] = field(default_factory=list)

    @classmethod
    def fit(cls, matrix: Matrix) -> "Encoder":
        words = {
            name: sorted(known[int(code)] for code in np.unique(matrix.column(name)))
            for name, known in matrix.words.items()
        }
        return cls(list(matrix.names), words)

    def with_derived(self, training: Examples[Matrix]) -> "Encoder":
        """From the distinct rows, so that a repeated flow makes no value common."""
        matrix = training.data
        rows = np.sort(np.unique(matrix.fingerprints(), return_index=True)[1])
        counters = _counters(matrix, some(rows, _SAMPLE))
        frequencies = {}
        for name in _sizes(counters):
            values, counts = np.unique(matrix.column(name)[rows], return_counts=True)
            if (again := counts > 1).any():
                frequencies[name] = [values[again].tolist(), counts[again].tolist()]
        has_ports = PORT in matrix.names and PORT not in matrix.words
        ports = _usual_ports(matrix.column(PORT)[rows], training.truth[rows]) if has_ports else []
        return replace(self, differences=_often_equal(counters), frequencies=frequencies, ports=ports)

    @property
    def plain(self) -> "Encoder":
        return Encoder(self.features, self.words)

    @property
    def inputs(self) -> list[str]:
        differences = [f"{left} - {right}" for left, right in self.differences]
        frequencies = [f"frequency({name})" for name in self.frequencies]
        return [*self.features, *differences, *frequencies, *(f"{PORT} = {port}" for port in self.ports)]

    def encode(self, matrix: Matrix) -> Array:
        """The inputs, as float32. The matrix may have more columns than the features."""
        place = {name: position for position, name in enumerate(self.features)}
        sources = [matrix.names.index(name) for name in self.features]
        codes = {place[name]: self._codes(name, matrix.words[name]) for name in self.words}
        inputs = np.empty((len(matrix), len(self.inputs)), np.float32)
        for start in range(0, len(matrix), _CACHE_ROWS):
            block = slice(start, start + _CACHE_ROWS)
            columns = [matrix.values[source, block] for source in sources]
            for position, lookup in codes.items():
                columns[position] = lookup[columns[position].astype(np.intp)]
            columns += [columns[place[left]] - columns[place[right]] for left, right in self.differences]
            columns += [_frequency(columns[place[name]], *table) for name, table in self._tables.items()]
            columns += [columns[place[PORT]] == port for port in self.ports]
            inputs[block] = np.array(columns, np.float32).T
        return inputs

    def _codes(self, name: str, words: list[str]) -> Array:
        known = {word: code for code, word in enumerate(self.words[name])}
        return np.array([known.get(word, UNSEEN) for word in words], np.float32)

    @cached_property
    def _tables(self) -> dict[str, Array]:
        return {name: np.array(table, np.float32) for name, table in self.frequencies.items()}


def _frequency(column: Array, values: Array, counts: Array) -> Array:
    """A new value counts as 1, like one that a single training row held."""
    place = np.searchsorted(values, column).clip(max=len(values) - 1)
    return np.where(values[place] == column, counts[place], np.float32(1))


def _counters(matrix: Matrix, rows: Array) -> dict[str, Array]:
    """Features that hold many different whole numbers."""
    columns = {name: matrix.column(name)[rows] for name in matrix.names if name not in matrix.words}
    whole = [name for name, column in columns.items() if not (column % 1).any()]
    varied = [name for name in whole if len(np.unique(columns[name])) > 8]
    return {name: columns[name] for name in varied[:_MAX_COUNTERS]}


def _often_equal(counters: dict[str, Array]) -> list[list[str]]:
    """Pairs that agree often but not always, zeros aside, count nearly the same thing."""
    agreement = {}
    for (left, one), (right, other) in combinations(counters.items(), 2):
        counted = (one != 0) | (other != 0)
        agreement[left, right] = np.count_nonzero(counted & (one == other)) / np.count_nonzero(counted)
    pairs = [pair for pair, share in agreement.items() if 0.2 < share < 0.98]
    return [list(pair) for pair in sorted(pairs, key=lambda pair: -agreement[pair])[:_MAX_DIFFERENCES]]


def _sizes(counters: dict[str, Array]) -> list[str]:
    """The counters with the most values, among those whose values recur."""
    distinct = {name: len(np.unique(column)) for name, column in counters.items()}
    recurring = [name for name, count in distinct.items() if 64 < count < len(counters[name]) / 4]
    return sorted(recurring, key=lambda name: -distinct[name])[:_MAX_FREQUENCIES]


def _usual_ports(ports: Array, truth: Array) -> list[int]:
    """The port of each attack class that mostly uses one."""
    usual = set()
    for code in np.unique(truth[truth > 0]):
        values, counts = np.unique(ports[truth == code], return_counts=True)
        usual |= {int(port) for port in values[2 * counts > counts.sum()]}
    return sorted(usual)
