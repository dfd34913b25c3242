"""What mistakes cost, and the file that gives a cost for each class."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.yaml_reader import read_yaml
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.labels import default_taxonomy
from flowlab.learn.models.scores import Scored
from flowlab.schema.classes import BENIGN, folded
from flowlab.tables.sheets import read_sheet
from flowlab.tables.values import decimal_mark, numbers

LARGEST_COST = 1e12
_NAME_COLUMNS = ("class", "label", "family", "attack", "name")
_COST_COLUMNS = ("cost", "fn_cost", "miss_cost")


@dataclass(frozen=True)
class Costs:
    """With `max_false_alarms`, a share of benign flows, tuning misses least within that budget."""

    fn_cost: float = 10.0
    fp_cost: float = 1.0
    by_class: dict[str, float] = field(default_factory=dict)  # replaces `fn_cost` for these classes
    max_false_alarms: float | None = None

    def __post_init__(self) -> None:
        for option, cost in (("--fn-cost", self.fn_cost), ("--fp-cost", self.fp_cost)):
            if not 0 < cost <= LARGEST_COST:
                raise FlowlabError(f"{option} is {cost:g}; give a number above 0, up to 1e12.")
        if self.max_false_alarms is not None and not 0 <= self.max_false_alarms < 1:
            raise FlowlabError(
                f"--max-false-alarms is {self.max_false_alarms:g}; give a share of benign flows "
                "below 1, such as 0.001 for one in a thousand."
            )

    @property
    def elkan(self) -> float:
        """The cheapest threshold if the scores were true probabilities (Elkan, 2001)."""
        return self.fp_cost / (self.fp_cost + self.fn_cost)

    def of_miss(self, classes: Classes) -> Array:
        """By class code."""
        return np.array([0, *(self.by_class.get(name, self.fn_cost) for name in classes.attacks)], float)

    def of_mistakes(self, alerts: Examples[Array]) -> Array:
        """For one flow of each row."""
        of_alert = np.where(alerts.is_attack, 0, self.fp_cost)
        return np.where(alerts.data, of_alert, self.of_miss(alerts.classes)[alerts.truth])

    def allowed_false_alarms(self, flows: Scored) -> int | None:
        if self.max_false_alarms is None:
            return None
        return math.floor(round(self.max_false_alarms * flows.count(~flows.is_attack), 6))

    def within(self, false_alarms: int, flows: Scored) -> "Costs":
        """With the budget that allows this many among these flows."""
        return replace(self, max_false_alarms=false_alarms / flows.count(~flows.is_attack))


class _Entry(NamedTuple):
    place: str
    name: str
    written: str
    cost: float | None  # None if what is written is no number


def read_class_costs(path: Path, classes: Classes) -> dict[str, float]:
    """From CSV or YAML. A family's cost holds for those of its classes that have none of their own."""
    if not path.is_file():
        raise FlowlabError(f"{path} does not exist. --costs takes a CSV or YAML file.")
    entries = _yaml_entries(path) if path.suffix.lower() in (".yaml", ".yml") else _csv_entries(path)
    known = {folded(name): name for name in (*classes.families, *classes.names)}
    taxonomy = default_taxonomy()
    given: dict[str, float] = {}
    for entry in entries:
        name = known.get(folded(entry.name)) or known.get(folded(taxonomy.canonical(entry.name) or ""))
        if name is None:
            hint = did_you_mean(entry.name, [each for each in known.values() if each != BENIGN])
            raise FlowlabError(f"{entry.place}: the model has no class or family {entry.name!r}. {hint}")
        if name == BENIGN:
            raise FlowlabError(f"{entry.place}: benign flows cannot be missed. Use --fp-cost for them.")
        if name in given:
            raise FlowlabError(f"{entry.place}: {name!r} already has a cost. Remove one of the two.")
        if entry.cost is None or not 0 < entry.cost <= LARGEST_COST:
            raise FlowlabError(
                f"{entry.place}: the cost of {entry.name!r} is {entry.written!r}. "
                "Give a plain number above 0, up to 1e12, such as 250 or 2.5."
            )
        given[name] = entry.cost
    if not given:
        raise FlowlabError(f"{path} gives no cost. Add a line for each class whose miss has its own cost.")
    pairs = zip(classes.names, classes.families, strict=True)
    by_class = {name: given.get(name, given.get(family)) for name, family in pairs}
    return {name: cost for name, cost in by_class.items() if cost is not None}


def _yaml_entries(path: Path) -> Iterator[_Entry]:
    for name, node in read_yaml(path).mapping().items():
        yield _Entry(f"{path}, line {node.line}", name, node.text(), node.number())


def _csv_entries(path: Path) -> Iterator[_Entry]:
    table = read_sheet(path)
    names, costs = (
        [table.columns[heading].to_pylist() for heading in headings if heading in table.columns]
        for headings in (_NAME_COLUMNS, _COST_COLUMNS)
    )
    if not names or len(costs) != 1:
        raise FlowlabError(f"{path} needs one column headed 'class' and one headed 'cost'.")
    cure = "Write it without a thousands separator, and with other than three decimals."
    mark = decimal_mark(table.file, table.delimiter, map(str.strip, costs[0]), cure)
    amounts = numbers(pa.chunked_array([costs[0]], pa.string()), mark).to_pylist()
    for row, name, cost, amount in zip(table.rows, names[0], costs[0], amounts, strict=True):
        yield _Entry(f"{path}, row {row}", name.strip(), cost.strip(), amount)
