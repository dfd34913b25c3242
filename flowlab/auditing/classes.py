"""A source's stored labels, numbered so that two spellings of one class share a number."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError
from flowlab.kernels.compiled import Array
from flowlab.schema.classes import ANY_ATTACK, Taxonomy
from flowlab.sources.flow_source import FlowSource

NO_CLASS = -1
BENIGN_CLASS = 0
MOST_SPELLINGS = 30_000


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

    def is_scan(self, number: int) -> bool:
        words = f"{self.names[number]} {self.taxonomy.families.get(self.names[number], '')}".casefold()
        return any(word in words for word in ("scan", "recon", "probe", "sweep"))

    def agree(self, stored: Array, given: Array | int) -> Array:
        """`given` classes are the taxonomy's. A family, or plain "attack", agrees with its members."""
        agree: Array = (stored == given) & (stored != NO_CLASS)
        if self._kindred:
            agree |= np.isin(self._pair(stored, given), self._kindred)
        return agree

    def _pair(self, stored: Array | int, given: Array | int) -> Array:
        return (np.asarray(stored, np.int64) << 32) + given

    @cached_property
    def _kindred(self) -> list[Array]:
        """The pack tells its own classes apart, unless one of them is just "an attack"."""
        return [
            self._pair(stored, given)
            for broad, narrow in self.taxonomy.refinements(self.names)
            for stored, given in ((broad, narrow), (narrow, broad))
            if self.is_known(given) and (not self.is_known(stored) or self.names[broad] == ANY_ATTACK)
        ]


@dataclass(frozen=True)
class StoredLabels:
    classes: AuditClasses
    column: str | None  # with no `label`, `is_attack` serves
    numbers: dict[str, int]  # of each spelling's class
    sizes: Array  # by class
    marks_attempts: bool  # another tool's file that marks no attempt at all is taken to have no opinion

    def of(self, table: pa.Table) -> Array:
        """The class of each flow."""
        if self.column is None:
            return np.full(len(table), NO_CLASS, np.int32)
        coded = table[self.column].cast(pa.string()).combine_chunks().dictionary_encode()
        numbers = np.array(
            [*(self.numbers[each] for each in coded.dictionary.to_pylist()), NO_CLASS], np.int32
        )
        classes: Array = numbers[coded.indices.fill_null(-1).to_numpy()]
        return classes


def read_labels(source: FlowSource, taxonomy: Taxonomy) -> StoredLabels:
    """A reading of its own, since what one label means can depend on the others."""
    column = next((name for name in ("label", "is_attack") if name in source.column_names), None)
    spellings = Counter[str]()
    marks_attempts = bool(source.manifest and source.manifest.get("rules"))
    for batch in source.batches([column, "attempted"], "Reading labels") if column else ():
        counts = batch.table[column].drop_null().value_counts()
        words, flows = counts.field("values").cast(pa.string()), counts.field("counts")
        spellings.update(dict(zip(words.to_pylist(), flows.to_pylist(), strict=True)))
        if len(spellings) > MOST_SPELLINGS:
            raise FlowlabError(
                f"{source.name} has over {MOST_SPELLINGS:,} different labels, which is the limit. "
                "Name the column that holds the classes with --column label=NAME."
            )
        if "attempted" in batch.table.column_names:
            marks_attempts |= any(batch.table["attempted"].unique().to_pylist())
    meanings = taxonomy.classes_of(list(spellings))
    names = list(dict.fromkeys([*taxonomy.families, *sorted(filter(None, meanings))]))
    classes = AuditClasses(names, taxonomy)
    numbers = {spelling: classes.numbers[name] for spelling, name in zip(spellings, meanings, strict=True)}
    sizes = np.zeros(len(names) + 1, np.int64)  # the last is for NO_CLASS
    for spelling, size in spellings.items():
        sizes[numbers[spelling]] += size
    return StoredLabels(classes, column, numbers, sizes[:-1], marks_attempts)
