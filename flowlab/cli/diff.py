"""`flowlab diff`."""

from pathlib import Path
from typing import Any

import click

import flowlab
from flowlab.cli import options
from flowlab.cli.console import fail_check, show
from flowlab.cli.source_options import reads_sources

_CHANGES = ("labels", "boundaries", "unmatched", "any")


@click.command(short_help="Compare the labels and boundaries of two sets of flows.")
@options.path("old", options.ANY_SOURCE)
@options.path("new", "The flows to compare with it.")
@options.out("DIR", "Folder for report.html, diff.json and changes.csv.")
@click.option("--rules", metavar="PACK", help="The pack that says which spellings mean one class.")
@click.option(
    "--fail-on",
    type=click.Choice(_CHANGES),
    multiple=True,
    metavar="KIND",
    help=f"Exit with 1 on such a change: {', '.join(_CHANGES)}. Repeatable.",
)
@options.force("an earlier report")
@reads_sources
def diff(out: Path, fail_on: tuple[Any, ...], **arguments: Any) -> None:
    """Compare the labels and boundaries of two sets of flows, even from different meters.

    \b
    Example:
      flowlab diff TrafficLabelling.zip my-dataset --out changes
    """
    from flowlab.report.diff import diff_summary

    found = flowlab.diff(out=out, **arguments)
    show(diff_summary(found), f"\nReport: {out / 'report.html'}")
    if failed := [kind for kind in fail_on if found.has(kind)]:
        fail_check(f"--fail-on {failed[0]} found a change.")
