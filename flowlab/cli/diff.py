"""`flowlab diff`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli.console import fail_check, show
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


class _Change(StrEnum):
    LABELS = "labels"
    BOUNDARIES = "boundaries"
    UNMATCHED = "unmatched"
    ANY = "any"


@reads_sources
def diff(
    old: Annotated[Path, Argument(metavar="OLD", help=shared.ANY_SOURCE)],
    new: Annotated[Path, Argument(metavar="NEW", help="The flows to compare with it.")],
    out: Annotated[Path, Option(metavar="DIR", help="Folder for report.html, diff.json and changes.csv.")],
    rules: Annotated[
        str | None, Option(metavar="PACK", help="The pack that says which spellings mean one class.")
    ] = None,
    fail_on: Annotated[
        list[_Change] | None,
        Option(metavar="KIND", help=f"Exit with 1 on such a change: {', '.join(_Change)}. Repeatable."),
    ] = None,
    force: shared.Force = False,
    *,
    options: ReadOptions,
) -> None:
    """Compare the labels and boundaries of two sets of flows.

    They may come from different meters.

    \b
    Example:
      flowlab diff TrafficLabelling.zip my-dataset --out changes
    """
    from flowlab.report.diff import diff_summary

    found = flowlab.diff(old, new, out=out, rules=rules, options=options, force=force)
    show(diff_summary(found), f"\nReport: {out / 'report.html'}")
    if failed := [kind for kind in fail_on or () if found.has(kind.value)]:
        fail_check(f"--fail-on {failed[0]} found a change.")
