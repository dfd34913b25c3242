"""`flowlab export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import show


def export(
    dataset: shared.Dataset,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    format: Annotated[
        str,
        Option(
            "--as",
            metavar="FORMAT",
            help="csv has our columns; cicflowmeter those of the corrected CICFlowMeter; "
            "cicflowmeter-2022 those of the improved CIC-IDS2017 files.",
        ),
    ] = "csv",
    anonymize: Annotated[
        str | None,
        Option(
            metavar="KEY_FILE", help="Replace addresses by Crypto-PAn with this file's key, and drop names."
        ),
    ] = None,
    force: shared.Force = False,
) -> None:
    """Write a dataset as CSV, in our columns or CICFlowMeter's.

    \b
    Example:
      flowlab export cicids2017 --as cicflowmeter --out cicids2017.csv
    """
    exported = flowlab.export(dataset, out=out, format=format, anonymize=anonymize, force=force)
    show(f"Wrote {exported['flows']:,} flows to {out}")
    if exported["withheld"]:
        show(f"Left out, to keep addresses and names secret: {', '.join(map(repr, exported['withheld']))}")
