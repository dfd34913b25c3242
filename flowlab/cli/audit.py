"""`flowlab audit`."""

from pathlib import Path
from typing import Any

import click

import flowlab
from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.cli import options
from flowlab.cli.console import fail_check, show
from flowlab.cli.source_options import reads_sources


@click.command(short_help="Check labels, and find what would mislead a model.")
@options.sources()
@options.out("DIR", "Folder for report.html, audit.json and changes.csv.")
@click.option(
    "--rules",
    metavar="PACK",
    help=f"{options.ANY_PACK} By default, a dataset's own pack, or the shipped one for a published dataset.",
)
@click.option(
    "--attempted",
    type=options.ATTEMPTED,
    help="What the stored labels make of attempted flows. By default, as recorded, or keep.",
)
@click.option(
    "--fail-on",
    multiple=True,
    metavar="SEVERITY|CHECK",
    help="Exit with 1 on a finding this grave (error, warning, note), or of this check. Repeatable.",
)
@options.force("an earlier report")
@reads_sources
def audit(out: Path, fail_on: tuple[str, ...], **arguments: Any) -> None:
    """Check labels against a rule pack, and find what would mislead a model.

    \b
    Example:
      flowlab audit GeneratedLabelledFlows.zip --rules cicids2017 --out audit --fail-on error
    """
    from flowlab.findings.finding import Check, Severity
    from flowlab.report.audit_text import audit_summary

    gates = [word.strip().lower() for words in fail_on for word in words.split(",")]
    for gate in gates:
        if gate not in (known := [*Severity, *Check]):
            raise FlowlabError(f"--fail-on cannot be {gate!r}. {did_you_mean(gate, known)}")
    found = flowlab.audit(out=out, **arguments)
    show(audit_summary(found), f"\nReport: {out / 'report.html'}")
    if failures := found.failures(*gates):
        fail_check(f"--fail-on found {', '.join(each.check for each in failures)}.")
