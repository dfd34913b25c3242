"""`flowlab predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def predict(
    model: shared.Model,
    sources: Annotated[
        list[Path], Argument(metavar="SOURCE|CAPTURE", help="Flows or captures, or folders of them.")
    ],
    out: Annotated[
        Path,
        Option(metavar="FILE", help="Parquet or CSV, with a row for each flow; or .json, for EVE alerts."),
    ],
    explain: Annotated[int, Option(metavar="N", help="Add each alert's top N SHAP features.")] = 0,
    max_alerts: shared.MaxAlerts = 10,
    force: shared.Force = False,
    *,
    options: ReadOptions,
) -> None:
    """Raise alerts on flows or captures, and name each one's family and class.

    \b
    Example:
      flowlab predict model today.pcap --explain 3 --out alerts.parquet
    """
    from flowlab.report.model_text import prediction_text

    counts = flowlab.predict(
        model, sources, out, explain=explain, max_alerts=max_alerts, options=options, force=force
    )
    show(prediction_text(counts), f"Predictions: {out}")
