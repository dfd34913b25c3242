"""`flowlab export`."""

from pathlib import Path
from typing import Any

import click

import flowlab
from flowlab.cli import options
from flowlab.cli.console import show


@click.command()
@options.dataset
@options.out("FILE", "The CSV file to write.")
@click.option(
    "--as",
    "format",
    default="csv",
    metavar="FORMAT",
    help="csv has our columns; cicflowmeter those of the corrected CICFlowMeter; "
    "cicflowmeter-2022 those of the improved CIC-IDS2017 files.",
)
@click.option(
    "--anonymize",
    metavar="KEY_FILE",
    help="Replace addresses by Crypto-PAn with this file's key, and drop names.",
)
@options.force("an existing file")
def export(out: Path, **arguments: Any) -> None:
    """Write a dataset as CSV, in our columns or CICFlowMeter's.

    \b
    Example:
      flowlab export cicids2017 --as cicflowmeter --out cicids2017.csv
    """
    exported = flowlab.export(out=out, **arguments)
    show(f"Wrote {exported['flows']:,} flows to {out}")
    if exported["withheld"]:
        show(f"Left out, to keep addresses and names secret: {', '.join(map(repr, exported['withheld']))}")
