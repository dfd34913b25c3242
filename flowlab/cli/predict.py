"""`flowlab predict`."""

from pathlib import Path
from typing import Annotated

import typer

import flowlab
from flowlab.cli.model_options import Force, ModelFolder
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def predict(
    model: ModelFolder,
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE...|CAPTURE...", help="Flows or captures, or folders of them."),
    ],
    *,
    out: Annotated[
        Path, typer.Option(metavar="FILE.parquet", help="The file to write, a row for each flow.")
    ],
    explain: Annotated[int, typer.Option(metavar="N", help="Add each alert's top N SHAP features.")] = 0,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Raise alerts on flows or captures, and name each one's family and class.

    \b
    Example:
      flowlab predict model today.pcap --explain 3 --out alerts.parquet
    """
    from flowlab.report.model_text import prediction_text

    print(
        prediction_text(flowlab.predict(model, sources, out, explain=explain, options=options, force=force))
    )
    print(f"Predictions: {out}")
