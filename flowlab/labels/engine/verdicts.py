"""What a test says of each flow: no, maybe or yes.

Maybe is the answer when a column is missing, a value is null, or a coarse time straddles a bound.
In this order, `and` is the minimum and `or` is the maximum.
"""

from abc import ABC, abstractmethod

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows

NO, MAYBE, YES = 0, 1, 2


def verdicts(holds: Array, known: Array | None = None) -> Array:
    answers: Array = holds.view(np.int8) + holds.view(np.int8)
    if known is not None:
        answers[~known] = MAYBE
    return answers


def everywhere(answer: int, flows: Flows) -> Array:
    return np.full(len(flows), answer, np.int8)


class Clause(ABC):
    """One test of a flow. `str` gives it in the words of a condition."""

    @property
    @abstractmethod
    def columns(self) -> frozenset[str]: ...

    def mirrored(self) -> "Clause":
        """The same test for a flow that was recorded from the other side."""
        return self

    def moved(self, nanoseconds: int) -> "Clause":
        """The same test with every time in it this much later."""
        return self

    def test(self, flows: Flows) -> Array:
        """NO, MAYBE or YES for each flow. Do not write to the result: rules that share a clause share it."""
        if self not in flows.answers:
            flows.answers[self] = self._test(flows) if self._can_test(flows) else everywhere(MAYBE, flows)
        answers: Array = flows.answers[self]
        return answers

    def _can_test(self, flows: Flows) -> bool:
        return all(column in flows for column in self.columns)

    @abstractmethod
    def _test(self, flows: Flows) -> Array: ...


_OTHER_SIDE = {"src": "dst", "dst": "src", "fwd": "bwd", "bwd": "fwd"}


def mirror(column: str) -> str:
    """dst_port for src_port, bwd_pkt_count for fwd_pkt_count, duration for duration."""
    return "_".join(_OTHER_SIDE.get(word, word) for word in column.split("_"))
