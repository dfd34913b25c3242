"""A recipe says how to train. Three ship; a user's file changes one of them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, get_args

import yaml

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.paths import StrPath
from flowlab.base.yaml_reader import Node, read_yaml
from flowlab.context import window
from flowlab.labels.options import ClassOptions
from flowlab.learn.data.splits import SPLITS
from flowlab.learn.models.classifier import KINDS, LIMITS, MODELS
from flowlab.learn.models.learners.task import Settings
from flowlab.learn.options import CostOptions
from flowlab.learn.thresholds.costs import LARGEST_COST
from flowlab.truth.label_map import read_label_map

SHIPPED = ("default", "multi-tier", "cost")
SAME = "same"  # the namer is of the gate's kind
CONTEXT = "context"  # in `keep`: all the counts across flows
LARGEST_SEED = 2**31 - 1
_FOLDER = Path(__file__).parent / "recipes"
_Reader = Callable[[Node], Any]


def _choice(*words: str) -> _Reader:
    return lambda node: node.choice(words)


def _within(least: float, most: float) -> _Reader:
    def read(node: Node) -> float:
        value = node.integer() if isinstance(least, int) else node.number()
        if not least <= value <= most:
            raise node.error(f"{node.name} is {value:g}; it must be from {least:g} to {most:g}.")
        return value

    return read


def _list(read: _Reader, *, may_be_empty: bool = True) -> _Reader:
    def read_all(node: Node) -> tuple[Any, ...]:
        if isinstance(node.value, str) and "," in node.value and not node.quoted:
            raise node.error(f"{node.name} needs brackets round its list: [{node.value}].")
        values = tuple(dict.fromkeys(map(read, node.sequence())))
        if not values and not may_be_empty:
            raise node.error(f"{node.name} is empty. List at least one.")
        return values

    return read_all


def _shares(node: Node) -> tuple[float, ...]:
    shares = tuple(item.number() for item in node.sequence())
    if len(shares) != 3 or min(shares) < 1 or round(sum(shares), 6) != 100:
        raise node.error("'shares' must be three percentages that add up to 100, such as [60, 20, 20].")
    return shares


def _settings(node: Node) -> dict[str, Settings]:
    return {
        name: {
            key: _within(*LIMITS[key])(value) for key, value in entry.mapping(KINDS[name].defaults).items()
        }
        for name, entry in node.mapping(KINDS).items()
    }


def _renames(node: Node) -> dict[str, str]:
    return {old: new.text() for old, new in node.mapping().items()}


_Switch = Annotated[bool, Node.boolean]
_Names = Annotated[tuple[str, ...], _list(Node.text)]
_Cost = Annotated[float, _within(1e-6, LARGEST_COST)]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Each field carries the reader of its key in a file. docs/models.md explains them."""

    extends: Annotated[str, _choice(*SHIPPED)]
    models: Annotated[tuple[str, ...], _list(_choice(*MODELS), may_be_empty=False)]
    tiers: Annotated[str, _choice("staged", "separate", "single")]
    split: Annotated[str, _choice(*SPLITS)]
    shares: Annotated[tuple[float, ...], _shares]
    seeds: Annotated[tuple[int, ...], _list(_within(0, LARGEST_SEED), may_be_empty=False)]
    leave_out: _Names
    screen_columns: _Switch
    derived_inputs: _Switch
    attempted: Annotated[str, _choice("apart", "keep")]
    class_weights: _Switch
    search: Annotated[str, _choice("exact", "grid")]
    choose_by: Annotated[str, _choice("cost", "macro-f1")]
    namer: Annotated[str, _choice(SAME, *MODELS)] = SAME
    sieve: _Switch = False
    novelty: _Switch = False
    stage: _Switch = False
    keep: _Names = ()
    fit_rows: Annotated[int, _within(1000, 1_000_000_000)] = 1_000_000
    benign: _Names = ()
    label_map: Annotated[dict[str, str], _renames] = field(default_factory=dict)
    smote: _Switch = False
    ablation: Annotated[tuple[int, ...], _list(_within(1, 10_000))] = ()
    fn_cost: _Cost = 10.0
    fp_cost: _Cost = 1.0
    min_confidence: Annotated[float, _within(0.0, 1.0)] = 0.7
    settings: Annotated[dict[str, Settings], _settings] = field(default_factory=dict)

    @property
    def all_settings(self) -> dict[str, Settings]:
        return {name: kind.defaults | self.settings.get(name, {}) for name, kind in KINDS.items()}

    @property
    def keeps_counts(self) -> bool:
        """Whether any count across flows is an input."""
        return not {CONTEXT, *window.NAMES}.isdisjoint(self.keep)

    @property
    def plain(self) -> "Recipe":
        """For a user's estimator, which gets the inputs of `flowlab.split` and none of our additions."""
        return replace(
            self,
            tiers="single",
            sieve=False,
            novelty=False,
            stage=False,
            derived_inputs=False,
            class_weights=False,
        )

    def changed(self, **options: Any) -> "Recipe":
        """With a command's options in place of its own values. An option that is None changes nothing."""
        given = {key: value for key, value in options.items() if value is not None}
        for key in given.keys() & {"models", "seeds", "benign"}:
            values = [given[key]] if isinstance(given[key], str | Integral) else given[key]
            given[key] = tuple(dict.fromkeys(map(str if key != "seeds" else _seed, values)))
        recipe = replace(self, **given)
        if not (recipe.models and recipe.seeds):
            raise FlowlabError("--models and --seeds need at least one value each.")
        for name in recipe.models:
            if name not in MODELS:
                raise FlowlabError(f"--models: there is no model {name!r}. {did_you_mean(name, MODELS)}")
        if recipe.split not in SPLITS:
            raise FlowlabError(f"--split cannot be {recipe.split!r}. {did_you_mean(recipe.split, SPLITS)}")
        return recipe

    def as_yaml(self) -> str:
        """With every setting written out, so that it still trains the same after a default changes."""
        settings = {name: values for name, values in self.all_settings.items() if values}
        entries = asdict(replace(self, settings=settings))
        return yaml.safe_dump(entries, sort_keys=False, default_flow_style=None, width=110)


def _seed(value: Any) -> int:
    if not (isinstance(value, Integral) and 0 <= int(value) <= LARGEST_SEED):
        raise FlowlabError(f"--seeds takes whole numbers from 0 to {LARGEST_SEED}.")
    return int(value)


def plan_of(recipe: StrPath | Recipe, classes: ClassOptions, costing: CostOptions, **options: Any) -> Recipe:
    """The recipe as a command's options change it."""
    plan = load_recipe(recipe)
    renames = dict(read_label_map(classes.label_map or plan.label_map).renames)
    costs = {"fn_cost": costing.fn_cost, "fp_cost": costing.fp_cost}
    return plan.changed(benign=classes.benign or None, label_map=renames, **costs, **options)


def load_recipe(name_or_path: StrPath | Recipe) -> Recipe:
    if isinstance(name_or_path, Recipe):
        return name_or_path
    if name_or_path in SHIPPED:
        return Recipe(extends=str(name_or_path), **_entries(_FOLDER / f"{name_or_path}.yaml"))
    if not Path(name_or_path).is_file():
        hint = did_you_mean(str(name_or_path), SHIPPED)
        raise FlowlabError(f"--recipe {name_or_path} is neither a file nor a recipe that ships. {hint}")
    entries = _entries(Path(name_or_path))
    base = load_recipe(entries.get("extends", "default"))
    inherited, own = base.settings, entries.get("settings", {})
    entries["settings"] = {name: inherited.get(name, {}) | own.get(name, {}) for name in inherited | own}
    return replace(base, **entries)


def _entries(path: Path) -> dict[str, Any]:
    readers = {each.name: get_args(each.type)[1] for each in fields(Recipe)}
    return {key: readers[key](node) for key, node in read_yaml(path).mapping(readers).items()}
