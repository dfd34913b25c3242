"""`flowlab thresholds`."""

from pathlib import Path
from typing import Any

import click

import flowlab
from flowlab.cli import options
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources


@click.command()
@options.model
@options.sources("Your own labelled flows, in place of the validation rows.", "[SOURCE...]")
@options.costs
@options.flag("--dry-run", "Show the result, and change nothing.")
@reads_sources
def thresholds(model: Path, dry_run: bool, **arguments: Any) -> None:
    """Tune a model's thresholds again, without training.

    With no cost option, the model keeps its costs.

    \b
    Example:
      flowlab thresholds model --fn-cost 20
      flowlab thresholds model our-traffic --max-false-alarms 0.001
    """
    from flowlab.report.model_text import thresholds_text

    metrics = flowlab.thresholds(model, dry_run=dry_run, **arguments)
    show(thresholds_text(metrics), "Nothing was saved." if dry_run else f"Saved in {model}.")
