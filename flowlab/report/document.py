"""A report folder: one page, with each of its tables as CSV and LaTeX, and each of its figures as SVG."""

from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from flowlab.report.charts import Chart, inline
from flowlab.report.page import write_page
from flowlab.report.sections import Section, Verdict, as_latex, file_stem, save_csv

PAGE, TABLES, FIGURES = "report.html", "tables", "figures"


def write_report(
    folder: Path,
    *,
    title: str,
    subtitle: str,
    verdict: Verdict,
    figures: Sequence[tuple[str, object]] = (),
    parts: Iterable[Section | Chart | None],
) -> None:
    """`figures` are the big numbers under the verdict, each with its caption."""
    saved: dict[str, Section | Chart] = {}
    for part in parts:
        if isinstance(part, Chart):
            path = _free_path(folder / FIGURES, part, ".svg")
            path.write_bytes(part.svg.encode())
        elif part and part.rows:
            path = _free_path(folder / TABLES, part, ".csv")
            save_csv(part, path)
            path.with_suffix(".tex").write_bytes(as_latex(part).encode())
        else:
            continue
        saved[f"{path.parent.name}/{path.stem}"] = part
    context = {"title": title, "subtitle": subtitle, "result": verdict, "numbers": figures}
    write_page(folder / PAGE, "document.html", **context, parts=saved, inline=inline)


def _free_path(folder: Path, part: Section | Chart, suffix: str) -> Path:
    folder.mkdir(exist_ok=True)
    stem = file_stem(part.name or part.title) or "untitled"
    paths = (folder / f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
    return next(path for path in paths if not path.exists())
