"""Cells that hold something, but no value of their column's kind.

A few become no value. Many show that the column is not what it was taken for.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from flowlab.kernels.compiled import Array
from flowlab.tables import values
from flowlab.tables.cells import BadRow, are_few
from flowlab.tables.layout import is_number
from flowlab.tables.plan import TIMES, PlannedColumn
from flowlab.tables.roles import OUR_FEATURES
from flowlab.tables.values import Column

TRUTHS = ("is_attack", "attempted")

_MAY_BE_NAMES = ("src_port", "dst_port", "protocol")  # such as 'http' and 'arp', in any number of rows
_STRAY_WORDS = 0.05  # with a larger share of them, a column of no known meaning is text


class OddCells(NamedTuple):
    cells: int
    row: int  # of the first
    text: str


class Oddities:
    """Those of one block, by places in it; or of the blocks that were added, by row numbers."""

    def __init__(self, origins: Mapping[str, PlannedColumn]) -> None:
        self._origins = origins
        self._filled, self._places = Counter[str](), dict[str, Array]()
        self.odd: dict[str, OddCells] = {}
        self.questions: dict[str, BadRow] = {}  # only the user can say what these columns mean

    def note(self, name: str, written: Column, read: Column) -> None:
        self._filled[name] = len(read) - read.null_count
        if read.null_count <= written.null_count:
            return
        text, origin = values.present(written), self._origins[name]
        if not len(places := np.flatnonzero(pc.and_(read.is_null(), text.is_valid()).to_numpy())):
            return
        self._filled[name] += len(places)
        self._places[name], self.odd[name] = places, OddCells(len(places), places[0], text[places[0]].as_py())
        if name in OUR_FEATURES and name not in _MAY_BE_NAMES and not origin.holds_units:
            for place, cell in zip(places.tolist(), text.take(places).to_pylist(), strict=True):
                if is_number(cell):  # so the first rows may have misled us about all the others
                    problem = f"{cell[:60]!r} in {origin.title} is not written like the numbers above it"
                    raise BadRow(place, f"{problem}. Use one decimal mark throughout, or {ignoring(origin)}")

    def refuse_row_of_words(self, places: Array) -> None:
        """It is a row of units, or the header of further rows whose columns are in another order."""
        numeric = {name for name in self._filled if self._origins[name].holds_numbers} - {
            *TIMES,
            *_MAY_BE_NAMES,
        }
        odd = [self._places[name] for name in numeric if name in self.odd and self.are_few(name)]
        if len(odd) > 1 and len(
            rows := np.flatnonzero(np.bincount(np.concatenate(odd)) > 0.75 * len(numeric))
        ):
            raise BadRow(
                int(places[rows[0]]),
                "it has words in place of most numbers. If it holds titles or units, remove it; a table "
                "with other columns needs its own file.",
            )

    def add(self, block: "Oddities", rows: Array) -> None:
        self._filled.update(block._filled)
        for name, (cells, place, text) in block.odd.items():
            known = self.odd.get(name, OddCells(0, int(rows[place]), text))
            self.odd[name] = known._replace(cells=known.cells + cells)
        for name, bad in block.questions.items():
            self.questions.setdefault(name, BadRow(int(rows[bad.index]), bad.problem))

    def are_few(self, name: str) -> bool:
        origin, cells, filled = self._origins[name], self.odd[name].cells, self._filled[name]
        if origin.is_open:
            return origin.role.is_measured and cells <= _STRAY_WORDS * filled
        return name in _MAY_BE_NAMES or are_few(cells, filled)

    def worded(self) -> set[str]:
        """The columns of no known meaning that were wrongly taken for numbers."""
        return {name for name in self.odd if self._origins[name].is_open and not self.are_few(name)}

    def problem(self, name: str) -> str:
        """What is wrong with a column's first odd cell."""
        origin, cell = self._origins[name], self.odd[name].text
        place = f"{cell[:60]!r} in {origin.title}"
        if name in TIMES:
            return f"{place} is not a time like the others"
        if name == "label":
            return f"{place} names no class"
        if name in TRUTHS:
            return f"{place} is neither true nor false"
        if name == "protocol":
            return f"{place} is not an IP protocol's name or number"
        if origin.holds_units and is_number(cell):
            return f"{place} lacks a unit, though other cells have one"
        return f"{place} is not a number"


def ignoring(origin: PlannedColumn) -> str:
    return f'pass --ignore-column "{origin.title[1:-1]}".'
