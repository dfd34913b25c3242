"""`flowlab evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

import flowlab
from flowlab.cli.model_options import Force, LabelledSources, ModelFolder
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def evaluate(
    model: ModelFolder,
    sources: LabelledSources,
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for report.html and metrics.json.")],
    against: Annotated[
        Path | None,
        typer.Option(metavar="OLD_MODEL", help="Exit 1 if any class is worse than with this model."),
    ] = None,
    tolerance: Annotated[
        float, typer.Option(metavar="FALL", help="A fall in a score that --against allows.")
    ] = 0,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Score a model on other labelled flows, and measure their drift.

    \b
    Example:
      flowlab evaluate model next-week --against old-model --out evaluation
    """
    from flowlab.report.model_text import evaluation_text

    metrics = flowlab.evaluate(
        model, sources, out, against=against, tolerance=tolerance, options=options, force=force
    )
    print(evaluation_text(metrics))
    print(f"Report: {out / 'report.html'}")
    if metrics["against"] and metrics["against"]["worse"]:
        raise typer.Exit(1)
