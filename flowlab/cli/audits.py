"""The commands that look for wrong labels."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.cli.console import fail_check, show
from flowlab.cli.options import ANY_SOURCE, Call, Force, Sources, prepare_kernels
from flowlab.labels.options import AttemptedMode, ClassOptions, RuleOptions
from flowlab.tables.options import ReadOptions


def audit(
    call: Call,
    *,
    sources: Sources,
    out: Annotated[Path, Option(metavar="DIR", help="Folder for report.html, mended.yaml and the lists.")],
    labelling: RuleOptions,
    attempted: Annotated[
        AttemptedMode | None,
        Option(help="What the stored labels make of attempted flows. By default, as recorded, or keep."),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        Option(
            metavar="SEVERITY|CHECK",
            help="Exit with 1 on a finding this grave (error, warning, note), or of this check. Repeatable.",
        ),
    ] = None,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Find wrong labels, mend the rules, and find what would mislead a model.

    \b
    Example:
      flowlab audit GeneratedLabelledFlows.zip --rules cicids2017 --out audit --fail-on error
    """
    from flowlab.auditing.finding import CHECKS, Severity
    from flowlab.report.audit import audit_summary

    prepare_kernels()
    gates = [word.strip().lower() for words in fail_on or () for word in words.split(",")]
    for gate in gates:
        if gate not in (known := [*Severity, *CHECKS]):
            raise FlowlabError(f"--fail-on cannot be {gate!r}. {did_you_mean(gate, known)}")
    found = call(fail_on=None)
    show(*audit_summary(found), f"Report: {out / 'report.html'}")
    if failures := found.failures(*gates):
        fail_check(f"--fail-on found {', '.join(each.check for each in failures)}.")


class _Change(StrEnum):
    LABELS = "labels"
    BOUNDARIES = "boundaries"
    UNMATCHED = "unmatched"
    ANY = "any"


def diff(
    call: Call,
    *,
    old: Annotated[Path, Argument(metavar="OLD", help=ANY_SOURCE)],
    new: Annotated[Path, Argument(metavar="NEW", help="The flows to compare with it.")],
    out: Annotated[Path, Option(metavar="DIR", help="Folder for report.html, diff.json and changes.csv.")],
    rules: Annotated[
        str | None, Option(metavar="PACK", help="The pack that says which spellings mean one class.")
    ] = None,
    fail_on: Annotated[
        list[_Change] | None,
        Option(metavar="KIND", help=f"Exit with 1 on such a change: {', '.join(_Change)}. Repeatable."),
    ] = None,
    force: Force = False,
    classes: ClassOptions,
    options: ReadOptions,
) -> None:
    """Compare the labels and boundaries of two sets of flows.

    They may come from different meters.

    \b
    Example:
      flowlab diff TrafficLabelling.zip my-dataset --out changes
    """
    from flowlab.report.diff import diff_summary

    found = call(fail_on=None)
    show(*diff_summary(found), f"Report: {out / 'report.html'}")
    if failed := [kind for kind in fail_on or () if found.has(kind.value)]:
        fail_check(f"--fail-on {failed[0]} found a change.")
