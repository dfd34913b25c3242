"""The commands that give, explain and check labels, and those about packs."""

from pathlib import Path
from typing import Annotated, get_args

import click

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.options import Threads, Without
from flowlab.base.wording import counted
from flowlab.cli.console import fail_check, out_name, show
from flowlab.cli.options import (
    ANY_SOURCE,
    FORCE,
    SOURCES,
    Argument,
    Call,
    command,
    option,
    out,
    prepare_kernels,
)
from flowlab.labels.options import AttemptedMode, PackOptions, RuleOptions
from flowlab.tables.options import ReadOptions

_WithoutAttempted = Annotated[RuleOptions, Without("attempted")]
_CHANGES = ("labels", "boundaries", "unmatched", "any")
_ANY_PACK = "A shipped pack, or anything else that --rules takes."
_FOR_A_PACK = (
    Argument("captures", "[CAPTURE]...", "For by-folder, by-file and labels by packet number."),
    PackOptions,
    ReadOptions,
)


@command(
    SOURCES,
    out("DATASET|FILE", "The folder to write, which with --force may be the source; or a table, as x.csv."),
    RuleOptions,
    Threads,
    ReadOptions,
    FORCE,
)
def label(call: Call, out: Path) -> None:
    """Label flows again, without reading packets.

    \b
    Example:
      flowlab label my-dataset --rules cicids2017-liu --out liu-dataset
    """
    from flowlab.report.labels import coverage_notice, label_summary

    prepare_kernels()
    manifest = call()
    wrote = f"Wrote {counted(manifest['flows'], 'flow')} to {out_name(out)}"
    show(coverage_notice(manifest), wrote, *label_summary(manifest))


@command(
    SOURCES,
    out("DIR", "Folder for report.html, mended.yaml and the lists."),
    _WithoutAttempted,
    option(
        "--attempted keep|benign|drop",
        "What the stored labels make of attempted flows. By default, as recorded, or keep.",
        type=click.Choice(get_args(AttemptedMode)),
    ),
    option(
        "--fail-on SEVERITY|CHECK",
        "Exit with 1 on a finding this grave (error, warning, note), or of this check. Repeatable.",
        type=str,
        multiple=True,
    ),
    ReadOptions,
    FORCE,
)
def audit(call: Call, out: Path, fail_on: tuple[str, ...]) -> None:
    """Find wrong labels, mend the rules, and find what would mislead a model.

    \b
    Example:
      flowlab audit GeneratedLabelledFlows.zip --rules cicids2017 --out audit --fail-on error
    """
    from flowlab.auditing.finding import CHECKS, Severity
    from flowlab.report.audit import audit_summary

    prepare_kernels()
    gates = [word.strip().lower() for words in fail_on for word in words.split(",")]
    for gate in gates:
        if gate not in (known := [*Severity, *CHECKS]):
            raise FlowlabError(f"--fail-on cannot be {gate!r}. {did_you_mean(gate, known)}")
    found = call(fail_on=None)
    show(*audit_summary(found), f"Report: {out / 'report.html'}")
    if failures := found.failures(*gates):
        fail_check(f"--fail-on found {', '.join(each.check for each in failures)}.")


@command(
    Argument("old", "OLD", ANY_SOURCE),
    Argument("new", "NEW", "The flows to compare with it."),
    out("DIR", "Folder for report.html, diff.json and changes.csv."),
    option(
        "--fail-on KIND",
        f"Exit with 1 on such a change: {', '.join(_CHANGES)}. Repeatable.",
        type=click.Choice(_CHANGES),
        multiple=True,
    ),
    _WithoutAttempted,
    ReadOptions,
    FORCE,
)
def diff(call: Call, out: Path, fail_on: tuple[str, ...]) -> None:
    """Compare the labels and boundaries of two sets of flows.

    They may come from different meters. --rules labels a side that is captures, and says which spellings
    mean one class.

    \b
    Example:
      flowlab diff TrafficLabelling.zip my-dataset --out changes
    """
    from flowlab.report.diff import diff_summary

    found = call(fail_on=None)
    show(*diff_summary(found), f"Report: {out / 'report.html'}")
    if failed := [kind for kind in fail_on if found.has(kind)]:
        fail_check(f"--fail-on {failed[0]} found a change.")


@command(
    Argument("source", "SOURCE", ANY_SOURCE),
    Argument(
        "flow_id", "FLOW_ID", "In another tool's files: a row number, FILE:ROW, or its own id.", type=str
    ),
    _WithoutAttempted,
    ReadOptions,
)
def explain(call: Call) -> None:
    """Show why a flow has its label, and which rules nearly matched.

    \b
    Example:
      flowlab explain wednesday.csv 1042 --rules cicids2017-lycos
    """
    from flowlab.report.rules import explanation_text

    prepare_kernels()
    show(explanation_text(call()))


@command(name="list")
def list_packs(call: Call) -> None:
    """List the packs that come with flowlab.

    \b
    Example:
      flowlab rules list
    """
    from flowlab.report.rules import pack_list

    show(pack_list(call("list")))


@command(Argument("pack", "[PACK]", _ANY_PACK, type=str, default="cicids2017"), *_FOR_A_PACK, name="show")
def show_pack(call: Call, pack: str) -> None:
    """Print a pack as a schedule.

    \b
    Example:
      flowlab rules show cicids2017-lycos
    """
    from flowlab.report.rules import schedule

    show(schedule(call("show", pack=pack)))


@command(
    Argument("pack", "PACK", _ANY_PACK, type=str),
    *_FOR_A_PACK,
    option("--strict", "Exit with 1 on warnings too."),
    name="check",
)
def check_pack(call: Call, strict: bool) -> None:
    """Find mistakes, and rules that are shadowed or overlap. Exits with 1 if a rule can never apply.

    \b
    Example:
      flowlab rules check my-rules.yaml
    """
    from flowlab.report.rules import problem_list

    checked = call("check", strict=None)
    show(problem_list(*checked))
    if any(strict or problem.severity == "error" for problem in checked.problems):
        fail_check()


@command(
    Argument("pack", "[FILE]", "The default is my-rules.yaml."),
    option("--out FILE", "The same, as an option."),
    option("--force", "Replace the file if it exists."),
    name="init",
)
def init_pack(call: Call, pack: Path | None, out: Path | None) -> None:
    """Write a commented pack to fill in for your own testbed.

    \b
    Example:
      flowlab rules init my-rules.yaml
    """
    if pack and out:
        raise FlowlabError("Name the file once, as FILE or with --out.")
    path = call("init", pack=pack or out, out=None)
    show(f"Wrote {path}. Fill in your hosts and times, then run: flowlab rules check {path}")
