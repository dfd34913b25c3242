"""A recipe says how to train. Three ship; a user's file changes one of them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import yaml

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.paths import StrPath
from flowlab.base.yaml_reader import Node, read_yaml
from flowlab.context import window
from flowlab.labels.options import ClassOptions
from flowlab.learn.data.splits import SPLITS
from flowlab.learn.models.classifier import KINDS, LIMITS, MODELS
from flowlab.learn.models.learners.task import Settings
from flowlab.learn.thresholds.costs import LARGEST_COST
from flowlab.truth.label_map import read_label_map

SHIPPED = ("default", "multi-tier", "cost")
SAME = "same"  # the namer is of the gate's kind
CONTEXT = "context"  # in `keep`: all the counts across flows
LARGEST_SEED = 2**31 - 1
_FOLDER = Path(__file__).parent / "recipes"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """docs/models.md explains each field."""

    extends: str
    models: tuple[str, ...]
    tiers: str
    split: str
    shares: tuple[float, ...]
    seeds: tuple[int, ...]
    leave_out: tuple[str, ...]
    screen_columns: bool
    derived_inputs: bool
    attempted: str
    class_weights: bool
    search: str
    choose_by: str
    namer: str = SAME
    sieve: bool = False
    novelty: bool = False
    stage: bool = False
    keep: tuple[str, ...] = ()
    fit_rows: int = 1_000_000
    benign: tuple[str, ...] = ()
    label_map: dict[str, str] = field(default_factory=dict)
    smote: bool = False
    ablation: tuple[int, ...] = ()
    fn_cost: float = 10.0
    fp_cost: float = 1.0
    min_confidence: float = 0.7
    settings: dict[str, Settings] = field(default_factory=dict)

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

    def reading(self, classes: ClassOptions) -> "Recipe":
        """With a command's names for labels in place of its own."""
        renames = read_label_map(classes.label_map or self.label_map).renames
        return replace(self.changed(benign=classes.benign or None), label_map=dict(renames))

    def as_yaml(self) -> str:
        """With every setting written out, so that it still trains the same after a default changes."""
        settings = {name: values for name, values in self.all_settings.items() if values}
        entries = asdict(replace(self, settings=settings))
        return yaml.safe_dump(entries, sort_keys=False, default_flow_style=None, width=110)


def _seed(value: Any) -> int:
    if not (isinstance(value, Integral) and 0 <= int(value) <= LARGEST_SEED):
        raise FlowlabError(f"--seeds takes whole numbers from 0 to {LARGEST_SEED}.")
    return int(value)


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
    return {key: _READERS[key](node) for key, node in read_yaml(path).mapping(_READERS).items()}


def _within(node: Node, least: float, most: float) -> Any:
    value = node.integer() if isinstance(least, int) else node.number()
    if not least <= value <= most:
        raise node.error(f"{node.name} is {value:g}; it must be from {least:g} to {most:g}.")
    return value


def _list(read: Callable[[Node], Any], *, may_be_empty: bool = True) -> Callable[[Node], tuple[Any, ...]]:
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
            key: _within(value, *LIMITS[key]) for key, value in entry.mapping(KINDS[name].defaults).items()
        }
        for name, entry in node.mapping(KINDS).items()
    }


_READERS: dict[str, Callable[[Node], Any]] = {
    "extends": lambda node: node.choice(SHIPPED),
    "models": _list(lambda node: node.choice(MODELS), may_be_empty=False),
    "tiers": lambda node: node.choice(("staged", "separate", "single")),
    "namer": lambda node: node.choice((SAME, *MODELS)),
    "sieve": Node.boolean,
    "novelty": Node.boolean,
    "stage": Node.boolean,
    "split": lambda node: node.choice(SPLITS),
    "shares": _shares,
    "seeds": _list(lambda node: _within(node, 0, LARGEST_SEED), may_be_empty=False),
    "leave_out": _list(Node.text),
    "keep": _list(Node.text),
    "fit_rows": lambda node: _within(node, 1000, 1_000_000_000),
    "screen_columns": Node.boolean,
    "derived_inputs": Node.boolean,
    "attempted": lambda node: node.choice(("apart", "keep")),
    "class_weights": Node.boolean,
    "search": lambda node: node.choice(("exact", "grid")),
    "choose_by": lambda node: node.choice(("cost", "macro-f1")),
    "benign": _list(Node.text),
    "label_map": lambda node: {old: new.text() for old, new in node.mapping().items()},
    "smote": Node.boolean,
    "ablation": _list(lambda node: _within(node, 1, 10_000)),
    "fn_cost": lambda node: _within(node, 1e-6, LARGEST_COST),
    "fp_cost": lambda node: _within(node, 1e-6, LARGEST_COST),
    "min_confidence": lambda node: _within(node, 0.0, 1.0),
    "settings": _settings,
}
