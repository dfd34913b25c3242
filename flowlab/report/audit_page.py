"""An audit's report.html."""

from collections import Counter
from pathlib import Path

from flowlab.auditing.audit import Audit
from flowlab.auditing.changes import NO_LABEL, NOT_COMPARED, Cell
from flowlab.base.wording import counted, duration_text, first_few
from flowlab.report import audit_text, audit_timeline
from flowlab.report.page import write_page

_MOST_CLASSES = 40  # in the matrix; audit.json has every cell


def write_audit_page(path: Path, audit: Audit) -> None:
    zone = audit.timeline.zone
    days = [
        {
            "title": audit_timeline.day_title(day, zone),
            "caption": f"{counted(day.flows, 'flow')}, in steps of {duration_text(day.step)}",
            "chart": audit_timeline.day_chart(day, zone),
        }
        for day in audit.timeline.days
    ]
    names = [Path(source).resolve().name for source in audit.sources]
    write_page(
        path,
        "audit.html",
        audit=audit,
        sources=first_few(names, 3),
        headline=audit_text.headline(audit),
        tone=audit_text.tone(audit),
        remarks=audit_text.remarks(audit),
        severities=audit_text.severity_counts(audit),
        matrix=_matrix(audit.matrix),
        days=days,
        colours=(audit_timeline.FLOWS, audit_timeline.DISAGREEING, audit_timeline.WINDOW),
    )


def _matrix(cells: list[Cell]) -> dict[str, object]:
    """Classes keep one order on both sides, so that agreement lies on the diagonal."""
    sizes = Counter[str]()
    for cell in cells:
        sizes[cell.stored_label] += cell.flows
    largest = dict(sizes.most_common(_MOST_CLASSES))
    cells = [cell for cell in cells if cell.stored_label in largest]
    stored = list(dict.fromkeys(cell.stored_label for cell in cells))
    given = dict.fromkeys(cell.pack_label for cell in cells)
    order = [*stored, *sorted(given.keys() - {*stored, *NOT_COMPARED.values()}), *NOT_COMPARED.values()]
    columns = [name for name in order if name in given]
    counts = {(cell.stored_label, cell.pack_label): cell.flows for cell in cells}
    return {
        "rows": stored,
        "columns": columns,
        "counts": [[counts.get((row, column), 0) for column in columns] for row in stored],
        "neutral": [NO_LABEL, *NOT_COMPARED.values()],
        "agreeing": [(cell.stored_label, cell.pack_label) for cell in cells if not cell.disagrees],
        "left_out": len(sizes) - len(largest),
    }
