"""`flowlab diff`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import flowlab
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


class Change(StrEnum):
    LABELS = "labels"
    BOUNDARIES = "boundaries"
    UNMATCHED = "unmatched"
    ANY = "any"


@reads_sources
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A dataset, or flows from another tool.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The flows to compare with it.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Folder for report.html, diff.json and changes.csv.")
    ],
    options: ReadOptions,
    rules: Annotated[
        str | None,
        typer.Option(metavar="PACK", help="The pack that says which spellings mean one class."),
    ] = None,
    fail_on: Annotated[
        list[Change] | None,
        typer.Option(metavar="KIND", help=f"Exit with 1 on such a change: {', '.join(Change)}. Repeatable."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier report.")] = False,
) -> None:
    """Compare the labels and boundaries of two sets of flows, even from different meters.

    \b
    Example:
      flowlab diff TrafficLabelling.zip my-dataset --out changes
    """
    from flowlab.report.diff import diff_summary

    found = flowlab.diff(old, new, out=out, rules=rules, options=options, force=force)
    print(diff_summary(found))
    print(f"\nReport: {out / 'report.html'}")
    if failed := [kind for kind in fail_on or () if found.has(kind.value)]:
        print(f"failed: --fail-on {failed[0]} found a change.", file=sys.stderr)
        raise typer.Exit(1)
