"""`flowlab label`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import flowlab
from flowlab.cli import options as shared
from flowlab.cli import rule_options
from flowlab.cli.console import show
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def label(
    sources: shared.Sources,
    out: Annotated[
        Path, Option(metavar="DATASET", help="The folder to write. With --force, it may be the source.")
    ],
    rules: rule_options.Rules = "auto",
    slack: rule_options.Slack = 0.0,
    clock_offset: rule_options.ClockOffset = "0",
    attempted: shared.Attempted = "keep",
    jobs: shared.Jobs = None,
    force: shared.Force = False,
    *,
    options: ReadOptions,
) -> None:
    """Label flows again, without reading packets.

    \b
    Example:
      flowlab label my-dataset --rules cicids2017-liu --out liu-dataset
    """
    from flowlab.kernels.start import start_without_blas
    from flowlab.report.labels import coverage_notice, label_summary

    start_without_blas()
    manifest = flowlab.label(
        sources,
        rules=rules,
        out=out,
        slack=slack,
        clock_offset=clock_offset,
        attempted=attempted,
        options=options,
        jobs=jobs,
        force=force,
    )
    if notice := coverage_notice(manifest):
        show(notice)
    show(f"Wrote {manifest['flows']:,} flows to {out}", *label_summary(manifest))
