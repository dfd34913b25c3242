"""The commands that train, tune and test a detector."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from flowlab.base.errors import FlowlabError
from flowlab.cli.console import fail_check, show
from flowlab.cli.options import Call, Force
from flowlab.labels.options import ClassOptions, RuleOptions
from flowlab.learn.options import CostOptions, EvenCostOptions, TrainingLabels
from flowlab.tables.options import ReadOptions

Model = Annotated[Path, Argument(metavar="MODEL", help="A folder from 'flowlab train'.")]
LabelledSources = Annotated[
    list[Path], Argument(metavar="SOURCE", help="Datasets, files or folders of labelled flows, or captures.")
]
BenignTraffic = Annotated[
    list[Path] | None,
    Option(
        metavar="CAPTURE|DIR|SOURCE", help="Ordinary traffic of your network, taken as benign. Repeatable."
    ),
]
Recipe = Annotated[
    str, Option(metavar="NAME|FILE", help="default, multi-tier, cost, or a YAML file of your own.")
]


def train(
    call: Call,
    *,
    sources: LabelledSources,
    out: Annotated[Path, Option(metavar="MODEL", help="The model folder to write.")],
    recipe: Recipe = "default",
    models: Annotated[str | None, Option(metavar="A,B", help="Train these, not the recipe's.")] = None,
    seeds: Annotated[
        str | None, Option(metavar="42,0", help="Repeat with these seeds. The first one's model is saved.")
    ] = None,
    split: Annotated[
        Literal["grouped", "time", "random"] | None, Option(help="How to cut each class into parts.")
    ] = None,
    smote: Annotated[bool, Option("--smote", help="Oversample rare classes (zoo extra).")] = False,
    labelling: TrainingLabels,
    benign_traffic: BenignTraffic = None,
    costing: CostOptions,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Train a detector and tune its thresholds.

    \b
    Example:
      flowlab train week --out model
      flowlab train unsw-nb15.csv --recipe cost --out model
    """
    from flowlab.report.model import training_summary

    # None leaves the choice to the recipe.
    metrics = call(
        models=None if models is None else _words(models),
        seeds=None if seeds is None else _seeds(seeds),
        smote=smote or None,
    )
    show(*training_summary(metrics), f"Report: {out / 'report.html'}")


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _seeds(text: str) -> list[int]:
    try:
        return [int(word) for word in _words(text)]
    except ValueError:
        raise FlowlabError(f"--seeds is {text!r}; give whole numbers, as in 42,0.") from None


def thresholds(
    call: Call,
    *,
    model: Model,
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="SOURCE", help="Your own labelled flows, to tune on from now on."),
    ] = None,
    benign_traffic: BenignTraffic = None,
    validation_rows: Annotated[
        bool, Option("--validation-rows", help="Go back to tuning on the model's validation rows.")
    ] = False,
    classes: ClassOptions,
    costing: CostOptions,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the result, and change nothing.")] = False,
    options: ReadOptions,
) -> None:
    """Tune a model's thresholds again, without training.

    With no cost option, the model keeps its costs. With no flows, it keeps those that tuned it last.

    \b
    Example:
      flowlab thresholds model --fn-cost 20
      flowlab thresholds model --benign-traffic quiet-days --max-false-alarms 0.001
    """
    from flowlab.report.model import thresholds_summary

    show(*thresholds_summary(call()), "Nothing was saved." if dry_run else f"Saved in {model}.")


def evaluate(
    call: Call,
    *,
    model: Model,
    sources: LabelledSources,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for report.html and metrics.json.")],
    against: Annotated[
        Path | None, Option(metavar="OLD_MODEL", help="Exit 1 if any class is worse than with this model.")
    ] = None,
    tolerance: Annotated[float, Option(metavar="FALL", help="A fall in a score that --against allows.")] = 0,
    labelling: RuleOptions,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Score a model on other labelled flows or captures, and measure their drift.

    \b
    Example:
      flowlab evaluate model next-week --against old-model --out evaluation
      flowlab evaluate model other-labs --rules by-folder --out evaluation
    """
    from flowlab.report.model import evaluation_summary

    metrics = call()
    show(*evaluation_summary(metrics), f"Report: {out / 'report.html'}")
    if metrics["against"] and metrics["against"]["worse"]:
        fail_check()


def challenge(
    call: Call,
    *,
    sources: LabelledSources,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report.")],
    recipe: Recipe = "default",
    model: Annotated[str | None, Option(metavar="NAME", help="Try this, not the recipe's first.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="In place of the recipe's first.")] = None,
    labelling: TrainingLabels,
    costing: EvenCostOptions,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Show what a score is worth, by harder tests and trivial baselines.

    \b
    Example:
      flowlab challenge week --max-false-alarms 0.01 --out challenge
      flowlab challenge week unsw-nb15.csv --label-map labels.yaml --out challenge
    """
    from flowlab.report.challenge import challenge_summary

    show(*challenge_summary(call()), f"Report: {out / 'report.html'}")
