"""Measured flows are labelled and become a Parquet part."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowlab.building.plan import BuildPlan
from flowlab.dataset.parts import Part, write_part
from flowlab.labels.engine.tally import Tally
from flowlab.meter.rows import Measured


@dataclass
class Written:
    """Some parts, and what labelling did to their flows, in a form that JSON can hold."""

    parts: list[Part] = field(default_factory=list)
    counts: dict[str, Any] = field(default_factory=dict)

    @property
    def tally(self) -> Tally:
        counts: dict[str, Any] = {
            name: Counter(count) if isinstance(count, dict) else count for name, count in self.counts.items()
        }
        return Tally(**counts)

    def add(self, later: "Written") -> None:
        self.parts += later.parts
        self.counts = vars(self.tally + later.tally)


def label_and_write(folder: Path, plan: BuildPlan, stream: int, measured: Measured) -> Written:
    if not len(measured.table):
        return Written()
    labelled = plan.label(measured)
    return Written([write_part(folder, labelled.table, stream, measured.number)], vars(labelled.tally))
