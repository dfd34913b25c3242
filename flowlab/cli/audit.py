"""`flowlab audit`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import flowlab
from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.cli.source_options import reads_sources
from flowlab.findings.finding import Check, Severity
from flowlab.tables.options import ReadOptions


@reads_sources
def audit(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="A dataset, or flows from another tool.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Folder for report.html, audit.json and changes.csv.")
    ],
    options: ReadOptions,
    rules: Annotated[
        str | None,
        typer.Option(
            metavar="PACK",
            help="A shipped pack, a pack file, a ground-truth CSV or none. By default, a dataset's own pack, "
            "or the shipped one for a published dataset.",
        ),
    ] = None,
    attempted: Annotated[
        Literal["keep", "benign", "drop"] | None,
        typer.Option(
            help="What the stored labels make of attempted flows. By default, as recorded, or keep."
        ),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SEVERITY|CHECK",
            help="Exit with 1 on a finding this grave (error, warning, note), or of this check. Repeatable.",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier report.")] = False,
) -> None:
    """Check labels against a rule pack, and find what would mislead a model.

    \b
    Example:
      flowlab audit GeneratedLabelledFlows.zip --rules cicids2017 --out audit --fail-on error
    """
    from flowlab.report.audit_text import audit_summary

    gates = [word.strip().lower() for words in fail_on or () for word in words.split(",")]
    for gate in gates:
        if gate not in (known := [*Severity, *Check]):
            raise FlowlabError(f"--fail-on cannot be {gate!r}. {did_you_mean(gate, known)}")
    found = flowlab.audit(sources, rules=rules, out=out, attempted=attempted, options=options, force=force)
    print(audit_summary(found))
    print(f"\nReport: {out / 'report.html'}")
    if failures := found.failures(*gates):
        print(f"failed: --fail-on found {', '.join(each.check for each in failures)}.", file=sys.stderr)
        raise typer.Exit(1)
