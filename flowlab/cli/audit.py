"""`flowlab audit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import flowlab
from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.cli import options as shared
from flowlab.cli import rule_options
from flowlab.cli.console import fail_check, show
from flowlab.cli.source_options import reads_sources
from flowlab.tables.options import ReadOptions


@reads_sources
def audit(
    sources: shared.Sources,
    out: Annotated[Path, Option(metavar="DIR", help="Folder for report.html, mended.yaml and the lists.")],
    rules: rule_options.Rules = "auto",
    slack: rule_options.Slack = 0.0,
    clock_offset: rule_options.ClockOffset = "0",
    attempted: Annotated[
        shared.AttemptedMode | None,
        Option(help="What the stored labels make of attempted flows. By default, as recorded, or keep."),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        Option(
            metavar="SEVERITY|CHECK",
            help="Exit with 1 on a finding this grave (error, warning, note), or of this check. Repeatable.",
        ),
    ] = None,
    force: shared.Force = False,
    *,
    options: ReadOptions,
) -> None:
    """Find wrong labels, mend the rules, and find what would mislead a model.

    \b
    Example:
      flowlab audit GeneratedLabelledFlows.zip --rules cicids2017 --out audit --fail-on error
    """
    from flowlab.auditing.finding import Check, Severity
    from flowlab.kernels.start import start_without_blas
    from flowlab.report.audit_text import audit_summary

    start_without_blas()
    gates = [word.strip().lower() for words in fail_on or () for word in words.split(",")]
    for gate in gates:
        if gate not in (known := [*Severity, *Check]):
            raise FlowlabError(f"--fail-on cannot be {gate!r}. {did_you_mean(gate, known)}")
    found = flowlab.audit(
        sources,
        rules=rules,
        slack=slack,
        clock_offset=clock_offset,
        out=out,
        attempted=attempted,
        options=options,
        force=force,
    )
    show(audit_summary(found), f"\nReport: {out / 'report.html'}")
    if failures := found.failures(*gates):
        fail_check(f"--fail-on found {', '.join(each.check for each in failures)}.")
