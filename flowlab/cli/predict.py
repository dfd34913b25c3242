"""`flowlab predict`."""

from pathlib import Path
from typing import Any

import click

import flowlab
from flowlab.cli import options
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources


@click.command(short_help="Raise alerts on flows or captures.")
@options.model
@options.sources("Flows or captures, or folders of them.", "SOURCE...|CAPTURE...")
@options.out("FILE.parquet", "The file to write, a row for each flow.")
@click.option("--explain", default=0, metavar="N", help="Add each alert's top N SHAP features.")
@options.force("an existing file")
@reads_sources
def predict(out: Path, **arguments: Any) -> None:
    """Raise alerts on flows or captures, and name each one's family and class.

    \b
    Example:
      flowlab predict model today.pcap --explain 3 --out alerts.parquet
    """
    from flowlab.report.model_text import prediction_text

    show(prediction_text(flowlab.predict(out=out, **arguments)), f"Predictions: {out}")
