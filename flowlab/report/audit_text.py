"""An audit's verdict in words, and its terminal summary."""

from collections import Counter

from flowlab.auditing.audit import Audit
from flowlab.auditing.finding import Check, Severity
from flowlab.base.wording import counted
from flowlab.report import terminal
from flowlab.report.notebook import Table
from flowlab.report.wording import printable

_ORIGINS = {
    "stored": "The pack is the dataset's own, so agreement only shows that the labels are as it wrote them. "
    "Name another with --rules for a second opinion.",
    "recognised": "The pack was chosen by the flows' dates and hosts. To use another, give --rules.",
}
_NOT_COMPARED = {
    "undecidable": "undecidable",
    "unchecked": "unchecked",
    "dropped": "dropped by the pack",
    "unlabelled": "without a stored label",
}


def headline(audit: Audit) -> str:
    """The gravest finding, unless that is only a note."""
    gravest = next((each for each in audit.findings if each.severity != Severity.NOTE), None)
    return gravest.title if gravest and gravest.check != Check.DISAGREEMENT else _agreement(audit)


def _agreement(audit: Audit) -> str:
    if audit.pack is None:
        return "The labels were not checked against a pack"
    wrong, compared = audit.outcomes["disagree"], audit.outcomes["agree"] + audit.outcomes["disagree"]
    if wrong:
        share = f"{wrong / compared:.1%}" if wrong * 1000 >= compared else "under 0.1%"
        verb = "disagrees" if wrong == 1 else "disagree"
        return f"{wrong:,} of {counted(compared, 'label')} ({share}) {verb} with {audit.pack}"
    if not compared:
        return f"No label could be compared with {audit.pack}"
    return f"{compared:,} of {counted(audit.flows, 'label agrees', 'labels agree')} with {audit.pack}"


def tone(audit: Audit) -> str:
    gravest = audit.findings[0].severity if audit.findings else Severity.NOTE
    return gravest if gravest != Severity.NOTE or not audit.outcomes.get("agree") else "good"


def remarks(audit: Audit) -> list[str]:
    """What a reader must know to take the headline rightly."""
    lines = [] if headline(audit) == _agreement(audit) else [printable(_agreement(audit)) + "."]
    if audit.pack is None:
        return [*lines, "Only the checks that need no rules were run. Name a pack with --rules."]
    others = [
        f"{audit.outcomes[name]:,} {words}" for name, words in _NOT_COMPARED.items() if audit.outcomes[name]
    ]
    lines += [f"Not compared: {', '.join(others)}."] if others else []
    if audit.opinion:
        lines.append(
            f"The pack's labels are the opinion of {audit.opinion}, which may be the side that is wrong."
        )
    if audit.corrections:
        lines.append(f"mended.yaml is the pack with {counted(audit.corrections, 'correction')}.")
    return [*lines, _ORIGINS[audit.pack_origin]] if audit.pack_origin in _ORIGINS else lines


def severity_counts(audit: Audit) -> str:
    counts = Counter(finding.severity for finding in audit.findings)
    return ", ".join(counted(count, severity) for severity, count in counts.items()) or "no findings"


def audit_summary(audit: Audit) -> str:
    lead = "" if headline(audit) == _agreement(audit) else "Gravest finding: "
    lines = [f"{lead}{printable(headline(audit))}.", *remarks(audit)]
    lines.append(f"{counted(audit.flows, 'flow')}; {severity_counts(audit)}.")
    if audit.findings:
        lines += ["", terminal.table(*_findings(audit))]
    return "\n".join(lines)


def audit_tables(audit: Audit) -> list[Table]:
    """For a notebook."""
    verdict = [(line,) for line in (headline(audit), *remarks(audit))]
    return [Table("Label audit", (), verdict), Table("Findings", *_findings(audit))]


def _findings(audit: Audit) -> tuple[list[str], list[tuple[str, str, str]]]:
    return ["Severity", "Check", "Finding"], [
        (each.severity, each.check, each.title) for each in audit.findings
    ]
