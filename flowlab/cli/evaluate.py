"""`flowlab evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import fail_check, show
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def evaluate(
    model: shared.Model,
    sources: shared.LabelledSources,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for report.html and metrics.json.")],
    against: Annotated[
        Path | None, Option(metavar="OLD_MODEL", help="Exit 1 if any class is worse than with this model.")
    ] = None,
    tolerance: Annotated[float, Option(metavar="FALL", help="A fall in a score that --against allows.")] = 0,
    force: shared.Force = False,
    *,
    options: ReadOptions,
) -> None:
    """Score a model on other labelled flows, and measure their drift.

    \b
    Example:
      flowlab evaluate model next-week --against old-model --out evaluation
    """
    from flowlab.report.model_text import evaluation_text

    metrics = flowlab.evaluate(
        model, sources, out=out, against=against, tolerance=tolerance, options=options, force=force
    )
    show(evaluation_text(metrics), f"Report: {out / 'report.html'}")
    if metrics["against"] and metrics["against"]["worse"]:
        fail_check()
