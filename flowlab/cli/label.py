"""`flowlab label`."""

from pathlib import Path
from typing import Any

import click

import flowlab
from flowlab.cli import options
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources


@click.command()
@options.sources()
@click.option("--rules", required=True, metavar="PACK", help=options.ANY_PACK)
@options.out("DATASET", "The folder to write.")
@options.attempted
@options.jobs
@options.force("an earlier dataset, even the source")
@reads_sources
def label(out: Path, **arguments: Any) -> None:
    """Label flows again, without reading packets.

    \b
    Example:
      flowlab label my-dataset --rules cicids2017-liu --out liu-dataset
    """
    from flowlab.report.labels import coverage_notice, label_summary

    manifest = flowlab.label(out=out, **arguments)
    if notice := coverage_notice(manifest):
        show(notice)
    show(f"Wrote {manifest['flows']:,} flows to {out}", *label_summary(manifest))
