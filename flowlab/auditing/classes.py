"""The classes of an audit, numbered so that two spellings of one class share a number."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.kernels.compiled import Array
from flowlab.schema.classes import Taxonomy

NO_CLASS = -1
BENIGN_CLASS = 0


@dataclass(frozen=True)
class AuditClasses:
    names: list[str]  # the taxonomy's, BENIGN first, then those that only the source has
    taxonomy: Taxonomy

    @cached_property
    def numbers(self) -> dict[str | None, int]:
        return {None: NO_CLASS, **{name: number for number, name in enumerate(self.names)}}

    def name(self, number: int) -> str | None:
        return None if number == NO_CLASS else self.names[number]

    def is_known(self, number: int) -> bool:
        return number < len(self.taxonomy.families)

    def agree(self, stored: Array, given: Array | int) -> Array:
        """`given` classes are the taxonomy's. A family, or plain "attack", agrees with its members."""
        agree: Array = self._agreements[stored, given]
        return agree

    @cached_property
    def _agreements(self) -> Array:
        """The last row and column stand for NO_CLASS, which agrees with nothing."""
        known = len(self.taxonomy.families)
        table = np.zeros((len(self.names) + 1, known + 1), np.bool_)
        np.fill_diagonal(table[:known], True)
        for given, stored in map(sorted, self.taxonomy.refinements(self.names)):
            if given < known <= stored:  # the pack tells its own classes apart
                table[stored, given] = True
        return table


def stored_classes(table: pa.Table, count: int, taxonomy: Taxonomy) -> tuple[AuditClasses, Array]:
    """The classes, and that of each of `count` flows. With no `label` column, `is_attack` serves."""
    column = next((name for name in ("label", "is_attack") if name in table.schema.names), None)
    if column is None:
        return AuditClasses(list(taxonomy.families), taxonomy), np.full(count, NO_CLASS, np.int32)
    coded = pc.dictionary_encode(table[column].cast(pa.string())).combine_chunks()
    meanings = taxonomy.classes_of(coded.dictionary.to_pylist())
    classes = AuditClasses(
        list(dict.fromkeys([*taxonomy.families, *sorted(filter(None, meanings))])), taxonomy
    )
    numbers = np.array([*(classes.numbers[name] for name in meanings), NO_CLASS], np.int32)
    return classes, numbers[coded.indices.fill_null(-1).to_numpy()]
