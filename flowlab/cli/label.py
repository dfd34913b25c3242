"""`flowlab label`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import flowlab
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def label(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="A dataset, or flows from another tool.")
    ],
    rules: Annotated[
        str, typer.Option(metavar="PACK", help="A shipped pack, a pack file, a ground-truth CSV, or none.")
    ],
    out: Annotated[Path, typer.Option(metavar="DATASET", help="The folder to write.")],
    options: ReadOptions,
    attempted: Annotated[
        Literal["keep", "benign", "drop"],
        typer.Option(help="What becomes of attacks that failed or were empty."),
    ] = "keep",
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Threads. The default is one a core.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an earlier dataset, even the source.")
    ] = False,
) -> None:
    """Label flows again, without reading packets.

    \b
    Example:
      flowlab label my-dataset --rules cicids2017-liu --out liu-dataset
    """
    from flowlab.report.labels import coverage_notice, label_summary

    manifest = flowlab.label(
        sources, rules=rules, out=out, attempted=attempted, options=options, jobs=jobs, force=force
    )
    if notice := coverage_notice(manifest):
        print(notice)
    print(f"Wrote {manifest['flows']:,} flows to {out}", *label_summary(manifest), sep="\n")
