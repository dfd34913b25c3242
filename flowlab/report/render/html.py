"""HTML for a notebook, and one self-contained page: no scripts, no network, the same bytes each time."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from html import escape
from pathlib import Path
from typing import Any, NamedTuple, cast

from flowlab.base.report import Block, Chart, Report, Section, Table, Verbatim, present, shown
from flowlab.base.version import __version__

_MOST_ROWS = 200
_MOST_UNFOLDED = 20  # rows of a finding's table
_LONG_CELL = 36  # letters, beyond which a cell may wrap
_TYPED = re.compile(r"((?<!\w)'flowlab [^']+'|(?<![\w-])--[a-z][a-z-]+)")  # a command or an option
_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""


class Saved(NamedTuple):
    """The files of a table or a chart, which lie beside the page."""

    links: Mapping[str, str]  # by the name of the format
    svg: str = ""


Save = Callable[[Table | Chart], Saved]


def as_page(report: Report, save: Save) -> str:
    verdict = report.verdict
    header = _tag("p", "flowlab", cls="brand"), _tag("h1", report.title), _muted(report.subtitle)
    findings = [_index_entry(each) for each in _findings(report.blocks) if each.tone != "note"]
    answer = _tag("h2", verdict.title), *_blocks(verdict.blocks, save), _tag("ul", *findings, cls="index")
    figures = [_tag("div", _tag("dt", caption), _tag("dd", value)) for caption, value in report.key_figures]
    main = (
        _tag("section", *answer, cls=f"verdict {verdict.tone}", id="verdict"),
        _tag("dl", *figures, cls="figures"),
        *_blocks(report.blocks, save),
    )
    elements = (
        _tag("title", report.title),
        _tag("style", _Html(Path(__file__).with_name("page.css").read_text("utf-8"))),
        _tag("header", *header),
        _tag("main", *main),
        _tag("footer", f"Made by flowlab {__version__}.", cls="muted"),
    )
    return _HEAD + "\n".join(elements) + "\n"


def as_fragment(blocks: Iterable[Block]) -> str:
    """For a notebook. The classes keep MathJax from reading a label between dollar signs as a formula."""
    elements = _blocks(blocks, lambda _: Saved({}), level=4)
    return str(_tag("div", *elements, cls="tex2jax_ignore mathjax_ignore"))


class _Html(str):
    """Any other text is escaped where it enters an element."""


def _tag(name: str, *children: object, cls: str = "", **attributes: str) -> _Html:
    pairs = {"class": cls, **attributes}.items()
    opening = name + "".join(f' {key}="{escape(shown(value))}"' for key, value in pairs if value)
    inside = "".join(each if isinstance(each, _Html) else escape(shown(each), False) for each in children)
    return _Html(f"<{opening}>{inside}</{name}>")


def _sentence(text: str, cls: str = "") -> _Html:
    """What is to be typed is set as code."""
    pieces = enumerate(_TYPED.split(text))
    return _tag(
        "p", *(_tag("code", each.strip("'")) if place % 2 else each for place, each in pieces), cls=cls
    )


def _muted(text: str) -> _Html:
    return _sentence(text, "muted") if text else _Html()


def _blocks(blocks: Iterable[Block], save: Save, level: int = 2) -> Iterator[_Html]:
    for block in present(blocks):
        if isinstance(block, str):
            yield _tag("pre", block) if isinstance(block, Verbatim) else _sentence(block)
        elif isinstance(block, Section):
            yield _finding(block, save) if block.tone else _section(block, save, level)
        else:
            saved = save(block)
            if block.title:
                yield _tag(f"h{level}", block.title, _links(saved))
            yield _muted(block.note)
            yield _table(block) if isinstance(block, Table) else _figure(block, saved)


def _section(section: Section, save: Save, level: int) -> _Html:
    return _tag("section", _tag(f"h{level}", section.title), *_blocks(section.blocks, save, level + 1))


def _findings(blocks: Iterable[Block]) -> Iterator[Section]:
    for block in blocks:
        if isinstance(block, Section):
            yield from [block] if block.tone else _findings(block.blocks)


def _badge(finding: Section) -> _Html:
    return _tag("span", finding.tone, cls=f"badge {finding.tone}")


def _index_entry(finding: Section) -> _Html:
    return _tag("li", _badge(finding), " ", _tag("a", finding.title, href=f"#{finding.name}"))


def _finding(finding: Section, save: Save) -> _Html:
    """An error shows all its short tables, a warning the first, and a note none."""
    tables = [each for each in present(finding.blocks) if isinstance(each, Table)]
    unfolded = {"error": tables, "warning": tables[:1]}.get(str(finding.tone), [])
    elements = [_tag("h3", _badge(finding), " ", finding.title, " ", _tag("code", finding.name))]
    elements += _blocks((each for each in finding.blocks if not isinstance(each, Table)), save, 4)
    for table in tables:
        is_open = table in unfolded and len(table.rows) <= _MOST_UNFOLDED
        summary = _tag("summary", table.title, _links(save(table)))
        elements.append(_tag("details", summary, _table(table), open="open" if is_open else ""))
    return _tag("article", *elements, cls=f"card {finding.tone}", id=finding.name)


def _links(saved: Saved) -> _Html:
    return _tag("small", *(_tag("a", kind, href=path) for kind, path in saved.links.items()), cls="files")


def _figure(chart: Chart, saved: Saved) -> _Html:
    return _tag("figure", _Html(saved.svg), **{"role": "img", "aria-label": chart.title})


def _table(table: Table) -> _Html:
    head, *body = _shaded_rows(table) if table.shading else _plain_rows(table)
    rows = [_tag("tr", *cells) for cells in body[:_MOST_ROWS]]
    if len(body) > _MOST_ROWS:
        rows.append(_tag("tr", _tag("td", f"and {len(body) - _MOST_ROWS:,} more")))
    sections = _tag("thead", _tag("tr", *head)), _tag("tbody", *rows)
    return _tag("div", _tag("table", *sections, cls="matrix" if table.shading else ""), cls="scroll")


def _plain_rows(table: Table) -> Iterator[list[_Html]]:
    kinds = ["number" if is_numeric else "" for is_numeric in table.numeric]
    yield [_tag("th", text, cls=kind, scope="col") for text, kind in zip(table.headings, kinds, strict=False)]
    for row in table.texts():
        cells = zip(row, kinds, strict=True)
        yield [_tag("td", text, cls="long" if len(text) > _LONG_CELL else kind) for text, kind in cells]


def _shaded_rows(table: Table) -> Iterator[list[_Html]]:
    """Each row is a name and counts, which are shaded by their share of the row."""
    shading, columns = table.shading, table.headings[1:]
    assert shading
    corner = f"{shading.column_title} \u2192", _Html("<br>"), f"{shading.row_title} \u2193"
    yield [
        _tag("th", *corner, cls="corner"),
        *(_tag("th", _tag("span", each), scope="col") for each in columns),
    ]
    for name, *counts in cast(list[list[Any]], table.rows):
        cells = [_tag("th", name, scope="row")]
        for column, count in zip(columns, counts, strict=True):
            looks = {"style": f"--share:{count / sum(counts):.2f}", "title": f"{name} \u2192 {column}"}
            cells.append(_tag("td", count, cls=shading.kind(name, column), **looks) if count else _tag("td"))
        yield cells
