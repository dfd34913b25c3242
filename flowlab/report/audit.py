"""What an audit prints and writes."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from flowlab.auditing.audit import Audit
from flowlab.auditing.changes import NOT_COMPARED, MatrixCell
from flowlab.auditing.finding import NO_LABEL, Check, Finding, Row, Severity
from flowlab.base.report import Block, Percent, Report, Section, Shading, Table, Tone
from flowlab.base.wording import counted, first_few
from flowlab.report.timeline import timeline_section

_MOST_CLASSES = 40  # in the matrix; audit.json has every cell
_SHARES = ("share_of_class", "precision", "recall", "votes")
_HEADINGS = {"pack_label": "Given label", "attempted_by_pack": "Given as attempted"}
_HEADINGS_FOR_A_LOG = {"rule": "Row", "later_rule": "Later row"}
_NOTHING = "No check found anything."
_ORIGINS = {
    "stored": "The labels were made from {0!r}. For a second opinion, name another truth with --rules.",
    "recognised": "The pack was chosen by the flows' dates and hosts. To use another, give --rules.",
}
_NOT_COMPARED = {
    "undecidable": "undecidable",
    "unchecked": "unchecked",
    "dropped": "dropped",
    "unlabelled": "without a stored label",
}


def audit_summary(audit: Audit) -> Iterator[Block]:
    gravest = _gravest(audit)
    yield f"Gravest finding: {gravest.title}." if gravest else f"{_headline(audit)}."
    yield from _remarks(audit)
    rows = [(each.severity, each.check, each.title) for each in audit.findings]
    yield Table("", ("Severity", "Check", "Finding"), rows)


def audit_report(audit: Audit) -> Report:
    headings = _HEADINGS | _HEADINGS_FOR_A_LOG if audit.form == "attack log" else _HEADINGS
    findings = Section("Findings", [_finding(each, headings) for each in audit.findings] or [_NOTHING])
    timeline = timeline_section(audit.timeline, has_pack=bool(audit.pack))
    figures: list[tuple[str, object]] = [("flows", audit.flows), ("stored classes", len(audit.labels))]
    if _has_second_opinion(audit):
        agree, disagree = audit.outcomes["agree"], audit.outcomes["disagree"]
        figures += [
            ("agree", agree),
            ("disagree", disagree),
            ("not compared", audit.flows - agree - disagree),
        ]
        blocks: list[Block] = [findings, _change_matrix(audit.matrix), timeline]
    else:
        figures.append(("features", audit.features))
        blocks = [timeline, findings] if audit.pack else [findings, timeline]
    sources = first_few((Path(source).resolve().name for source in audit.sources), 3)
    subtitle = f"{sources} \u00b7 meter: {audit.meter} \u00b7 {audit.form or 'pack'}: {audit.pack or 'none'}"
    verdict = Section(_headline(audit), [*_remarks(audit)], _tone(audit))
    return Report("Label audit", subtitle, verdict, figures, blocks)


def _has_second_opinion(audit: Audit) -> bool:
    """That labels agree with the rules that wrote them is no news."""
    return bool(audit.pack and (audit.pack_origin != "stored" or audit.outcomes["disagree"]))


def _gravest(audit: Audit) -> Finding | None:
    """The finding to lead with, if one matters more than how many labels agree."""
    gravest = next((each for each in audit.findings if each.severity != Severity.NOTE), None)
    return gravest if gravest and gravest.check != Check.DISAGREEMENT.id else None


def _headline(audit: Audit) -> str:
    if gravest := _gravest(audit):
        return gravest.title
    return _agreement(audit) or "No check found a fault"


def _agreement(audit: Audit) -> str | None:
    if audit.pack is None:
        return "The labels were not checked against a pack"
    if not _has_second_opinion(audit):
        return None
    wrong, compared = audit.outcomes["disagree"], audit.outcomes["agree"] + audit.outcomes["disagree"]
    if wrong:
        share, verb = Percent(wrong / compared), "disagrees" if wrong == 1 else "disagree"
        return f"{wrong:,} of {counted(compared, 'label')} ({share}) {verb} with {audit.pack}"
    if not compared:
        return f"No label could be compared with {audit.pack}"
    return f"{compared:,} of {counted(audit.flows, 'label agrees', 'labels agree')} with {audit.pack}"


def _tone(audit: Audit) -> Tone:
    gravest = audit.findings[0].severity if audit.findings else Severity.NOTE
    return "good" if gravest == Severity.NOTE and audit.outcomes.get("agree") else gravest.value


def _remarks(audit: Audit) -> Iterator[str]:
    """What a reader must know to take the headline rightly."""
    if _gravest(audit) and (agreement := _agreement(audit)):
        yield f"{agreement}."
    if audit.pack_origin == "several":
        yield "Its origins have their own rules. Audit each origin by itself to check those."
    elif audit.pack is None:
        yield "Only the checks that need no rules were run. Name a pack with --rules."
    others = [
        f"{audit.outcomes[key]:,} {why}" for key, why in _NOT_COMPARED.items() if audit.outcomes.get(key)
    ]
    if others and _has_second_opinion(audit):
        yield f"Not compared: {', '.join(others)}."
    if audit.opinion:
        yield f"The labels of {audit.pack} are the opinion of {audit.opinion}, which may be what is wrong."
    if audit.corrections:
        yield f"mended.yaml has {counted(audit.corrections, 'correction')}, and --rules takes it."
    if audit.pack_origin in _ORIGINS:
        yield _ORIGINS[audit.pack_origin].format(audit.pack)
    severities = Counter(finding.severity for finding in audit.findings)
    found = ", ".join(counted(count, severity) for severity, count in severities.items())
    yield f"{counted(audit.flows, 'flow')}; {found or 'no findings'}."


def _finding(finding: Finding, headings: dict[str, str]) -> Section:
    blocks: list[Block] = [
        finding.meaning,
        f"What to do: {finding.advice}",
        _records("Details", finding.check, finding.details, headings),
        _records("Example flows", f"{finding.check}-examples", finding.examples, headings),
    ]
    return Section(finding.title, blocks, finding.severity.value, finding.check)


def _records(title: str, name: str, records: list[Row], headings: dict[str, str]) -> Table:
    def cell(key: str, value: object) -> object:
        return Percent(value) if key in _SHARES and isinstance(value, float) else value

    keys = list(dict.fromkeys(key for record in records for key in record))
    rows = [[cell(key, record.get(key)) for key in keys] for record in records]
    titles = [headings.get(key, key.replace("_", " ").capitalize()) for key in keys]
    return Table(title, titles, rows, name=name)


def _change_matrix(cells: list[MatrixCell]) -> Table:
    """Classes keep one order on both sides, so that agreement lies on the diagonal."""
    sizes = Counter[str]()
    for cell in cells:
        sizes[cell.stored_label] += cell.flows
    largest = dict(sizes.most_common(_MOST_CLASSES))
    counts = {
        (cell.stored_label, cell.pack_label): cell.flows for cell in cells if cell.stored_label in largest
    }
    stored, given = [name for name in sizes if name in largest], {name for _, name in counts}
    order = [*stored, *sorted(given - {*stored, *NOT_COMPARED.values()}), *NOT_COMPARED.values()]
    columns = [name for name in order if name in given]
    rows = [[name, *(counts.get((name, column), 0) for column in columns)] for name in stored]
    note = "Flows by stored and by given label. Red cells disagree; grey ones were not compared."
    if len(sizes) > _MOST_CLASSES:
        note += f" These are the {_MOST_CLASSES} largest classes; audit.json has all."
    agreeing = {(cell.stored_label, cell.pack_label) for cell in cells if not cell.disagrees}
    shading = Shading("Stored", "Given", [NO_LABEL, *NOT_COMPARED.values()], agreeing)
    return Table("Change matrix", ("Stored", *columns), rows, note, shading=shading)
