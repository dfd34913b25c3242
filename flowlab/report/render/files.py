"""A report's folder: one page, each of its tables as CSV and LaTeX, and each of its charts as SVG and PDF."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from flowlab.base.output import whole_folder
from flowlab.base.paths import StrPath
from flowlab.base.report import Chart, Report, Table, is_number, printable
from flowlab.dataset.stored import check_spares_inputs
from flowlab.report.render.figures import Draw, as_svg_and_pdf
from flowlab.report.render.html import Saved, as_page
from flowlab.tables.files import CHANGES
from flowlab.tables.write import write_csv

PAGE, TABLES, FIGURES = "report.html", "tables", "figures"

_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[*"},  # after a line's end they would be its arguments
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\u00b1": r"$\pm$",
    }
)


def write_report(folder: Path, report: Report, draw: Draw = as_svg_and_pdf) -> None:
    page = as_page(report, partial(_save, folder, draw))
    (folder / PAGE).write_bytes(page.encode(errors="backslashreplace"))


@contextmanager
def report_folder(
    out: StrPath | None, kind: str, sources: Iterable[Path], *, force: bool
) -> Iterator[Path | None]:
    """That of an audit or a diff, or None when no report is asked for."""
    if out is None:
        yield None
        return
    check_spares_inputs(out, sources)
    with whole_folder(out, kind, force=force) as folder:
        yield folder


def write_data(folder: Path, name: str, summary: dict[str, Any], changes: Iterable[pa.Table]) -> None:
    write_csv(changes, folder / CHANGES)
    (folder / f"{name}.json").write_bytes(json.dumps(summary, indent=2).encode() + b"\n")


def _save(folder: Path, draw: Draw, block: Table | Chart) -> Saved:
    name = "-".join(re.findall(r"[a-z0-9]+", (block.name or block.title).lower()))[:60] or "untitled"
    if isinstance(block, Chart):
        stem = _free_stem(folder / FIGURES, name, ".svg")
        svg, pdf = draw(block)
        stem.with_suffix(".svg").write_bytes(svg.encode())
        stem.with_suffix(".pdf").write_bytes(pdf)
        return Saved({"SVG": f"{FIGURES}/{stem.name}.svg", "PDF": f"{FIGURES}/{stem.name}.pdf"}, svg)
    stem = _free_stem(folder / TABLES, name, ".csv")
    columns = list(map(_as_array, block.columns))
    write_csv(pa.table(columns, names=list(map(printable, block.headings))), stem.with_suffix(".csv"))
    stem.with_suffix(".tex").write_bytes(_as_latex(block).encode())
    return Saved({"CSV": f"{TABLES}/{stem.name}.csv", "LaTeX": f"{TABLES}/{stem.name}.tex"})


def _free_stem(folder: Path, name: str, suffix: str) -> Path:
    folder.mkdir(exist_ok=True)
    stems = (folder / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(stem for stem in stems if not stem.with_suffix(suffix).exists())


def _as_array(cells: Sequence[object]) -> pa.Array:
    if all(cell is None or is_number(cell) for cell in cells):
        return pa.array(cells)
    return pa.array([None if cell is None else printable(str(cell)) for cell in cells], pa.string())


def _as_latex(table: Table) -> str:
    """A `tabular` for the booktabs package."""
    alignment = "".join("r" if is_numeric else "l" for is_numeric in table.numeric)
    head, *body = (
        " & ".join(printable(cell).translate(_LATEX) for cell in row) + r" \\"
        for row in (table.headings, *table.texts())
    )
    opening = f"% {printable(table.title)}", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"
    return "\n".join([*opening, head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])
