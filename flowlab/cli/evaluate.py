"""`flowlab evaluate`."""

from pathlib import Path
from typing import Any

import click

import flowlab
from flowlab.cli import options
from flowlab.cli.console import fail_check, show
from flowlab.cli.source_options import reads_sources


@click.command(short_help="Score a model on other labelled flows.")
@options.model
@options.labelled_sources
@options.out("DIR", "The folder for report.html and metrics.json.")
@click.option(
    "--against", type=Path, metavar="OLD_MODEL", help="Exit 1 if any class is worse than with this model."
)
@click.option(
    "--tolerance", type=float, default=0, metavar="FALL", help="A fall in a score that --against allows."
)
@options.force("an earlier report")
@reads_sources
def evaluate(out: Path, **arguments: Any) -> None:
    """Score a model on other labelled flows, and measure their drift.

    \b
    Example:
      flowlab evaluate model next-week --against old-model --out evaluation
    """
    from flowlab.report.model_text import evaluation_text

    metrics = flowlab.evaluate(out=out, **arguments)
    show(evaluation_text(metrics), f"Report: {out / 'report.html'}")
    if metrics["against"] and metrics["against"]["worse"]:
        fail_check()
