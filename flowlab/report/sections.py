"""What reports are made of: a verdict, and tables for a terminal, a page, a notebook, CSV and LaTeX alike."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa

from flowlab.report.notebook import Table
from flowlab.report.terminal import table
from flowlab.report.wording import is_number, printable, shown
from flowlab.tables.write import write_csv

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
Tone = Literal["good", "note", "warning", "error"]


class Verdict(NamedTuple):
    headline: str
    tone: Tone = "note"
    notes: Sequence[str] = ()


class Section(NamedTuple):
    """One without rows does not apply, and is left out."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""
    name: str = ""  # of its files, if not the title
    is_matrix: bool = False  # each row is a name and counts, and a page shades those


def file_stem(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:60]


def as_text(parts: Iterable[Section | str]) -> str:
    blocks = []
    for part in parts:
        if not isinstance(part, Section):
            blocks.append(printable(part))
        elif part.rows:
            lines = printable(part.title), table(part.headings, part.rows), printable(part.note)
            blocks.append("\n".join(lines).rstrip())
    return "\n\n".join(blocks)


def as_notebook_tables(parts: Iterable[Section | str]) -> Iterator[Table]:
    for part in parts:
        yield (
            Table(part.title, part.headings, part.rows)
            if isinstance(part, Section)
            else Table("", (), [[part]])
        )


def save_csv(section: Section, path: Path) -> None:
    columns = [_column(cells) for cells in zip(*section.rows, strict=True)]
    write_csv(pa.table(columns, names=list(map(printable, section.headings))), path)


def as_latex(section: Section) -> str:
    """A `tabular` for the booktabs package."""
    columns = "".join("r" if any(map(is_number, cells)) else "l" for cells in zip(*section.rows, strict=True))
    head, *body = (
        " & ".join(shown(cell).translate(_LATEX) for cell in row) + r" \\"
        for row in (section.headings, *section.rows)
    )
    lines = [
        f"% {printable(section.title)}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        head,
        r"\midrule",
    ]
    return "\n".join([*lines, *body, r"\bottomrule", r"\end{tabular}", ""])


def _column(cells: Sequence[object]) -> pa.Array:
    if all(cell is None or is_number(cell) for cell in cells):
        return pa.array(cells)
    return pa.array([None if cell is None else printable(str(cell)) for cell in cells], pa.string())
