"""`flowlab export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def export(
    dataset: Annotated[Path, Argument(metavar="SOURCE", help=shared.ANY_SOURCE)],
    out: Annotated[
        Path,
        Option(metavar="FILE|DIR", help="What to write: x.csv, x.csv.gz, x.tsv, x.parquet, or a folder."),
    ],
    format: Annotated[
        str,
        Option(
            "--as",
            metavar="FORMAT",
            help="csv has our columns; cicflowmeter those of the corrected CICFlowMeter; "
            "cicflowmeter-2022 those of the improved CIC-IDS2017 files; dataset writes a folder to publish.",
        ),
    ] = "csv",
    anonymize: Annotated[
        str | None,
        Option(
            metavar="KEY_FILE", help="Replace addresses by Crypto-PAn with this file's key, and drop names."
        ),
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The published dataset's title.")] = None,
    author: Annotated[
        list[str] | None, Option(metavar="NAME", help="One of its authors. Repeatable.")
    ] = None,
    license: Annotated[
        str | None, Option("--license", "--licence", metavar="ID", help="Its licence, such as CC-BY-4.0.")
    ] = None,
    citation: Annotated[
        str | None, Option(metavar="TEXT", help="How to cite it, in words or BibTeX.")
    ] = None,
    url: Annotated[str | None, Option("--url", metavar="URL", help="Where it will be found.")] = None,
    date: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The day of its publication.")] = None,
    force: shared.Force = False,
    *,
    options: ReadOptions,
) -> None:
    """Write flows as CSV or Parquet, in our columns or CICFlowMeter's, or as a dataset to publish.

    \b
    Example:
      flowlab export cicids2017 --as cicflowmeter --out cicids2017.csv
    """
    exported = flowlab.export(
        dataset,
        out=out,
        format=format,
        anonymize=anonymize,
        title=title,
        authors=author or (),
        license=license,
        citation=citation,
        url=url,
        date=date,
        options=options,
        force=force,
    )
    show(f"Wrote {exported['flows']:,} flows to {out}")
    if exported["withheld"]:
        show(f"Left out, to keep addresses and names secret: {', '.join(map(repr, exported['withheld']))}")
