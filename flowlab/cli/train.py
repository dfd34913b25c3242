"""`flowlab train`."""

from pathlib import Path
from typing import Any

import click

import flowlab
from flowlab.base.errors import FlowlabError
from flowlab.cli import options
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _seeds(text: str) -> list[int]:
    try:
        return [int(word) for word in _words(text)]
    except ValueError:
        raise FlowlabError(f"--seeds is {text!r}; give whole numbers, as in 42,0.") from None


@click.command()
@options.labelled_sources
@options.out("MODEL", "The model folder to write.")
@click.option(
    "--recipe",
    default="default",
    metavar="NAME|FILE",
    help="default, multi-tier, cost, or a YAML file of your own.",
)
@click.option("--models", type=_words, metavar="A,B", help="Train these, not the recipe's.")
@click.option(
    "--seeds", type=_seeds, metavar="42,0", help="Repeat with these seeds. The first one's model is saved."
)
@click.option(
    "--split", type=click.Choice(["grouped", "time", "random"]), help="How to cut each class into parts."
)
@options.flag("--smote", "Oversample rare classes (zoo extra).")
@click.option(
    "--benign", multiple=True, metavar="LABEL", help="A further label that means benign. Repeatable."
)
@options.costs
@options.force("an earlier model")
@reads_sources
def train(out: Path, smote: bool, benign: tuple[str, ...], **arguments: Any) -> None:
    """Train a detector and tune its thresholds.

    \b
    Example:
      flowlab train week --out model
      flowlab train unsw-nb15.csv --recipe cost --out model
    """
    from flowlab.report.model_text import training_text

    # None leaves the choice to the recipe.
    metrics = flowlab.train(out=out, smote=smote or None, benign=list(benign) or None, **arguments)
    show(training_text(metrics), f"Report: {out / 'report.html'}")
