"""Results show as tables in Jupyter, and otherwise stay the dicts and dataclasses that they are."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from html import escape
from typing import Any, NamedTuple, TypeVar, cast

from flowlab.report.wording import shown

Result = TypeVar("Result")

_MOST_ROWS = 60


class Table(NamedTuple):
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


def plain_tables(result: Any) -> Iterator[Table]:
    """The plain values of a dict or a dataclass in one table, and each dict of plain values in its own."""
    fields = result if isinstance(result, Mapping) else vars(result)
    yield Table("", (), [(name, value) for name, value in fields.items() if _is_plain(value)])
    for name, value in fields.items():
        if isinstance(value, Mapping) and all(map(_is_plain, value.values())):
            yield Table(name, (), list(value.items()))


def with_tables(result: Result, tables: Callable[[Result], Iterable[Table]] = plain_tables) -> Result:
    """`tables` runs only when the result is shown. Use a module's function, so that the result pickles."""
    showable = _Dict(result) if isinstance(result, dict) else result
    object.__setattr__(showable, "_repr_html_", partial(_html, tables, result))  # it may be frozen
    return cast(Result, showable)


class _Dict(dict[Any, Any]):
    """A plain dict takes no attributes."""


def _is_plain(value: object) -> bool:
    return value is None or isinstance(value, str | int | float)


def _html(tables: Callable[[Result], Iterable[Table]], result: Result) -> str:
    # The classes keep MathJax from reading a label between dollar signs as a formula.
    body = "".join(_table_html(table) for table in tables(result) if table.rows)
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _table_html(table: Table) -> str:
    rows = [_row_html("th", table.headings), *(_row_html("td", row) for row in table.rows[:_MOST_ROWS])]
    if len(table.rows) > _MOST_ROWS:
        rows.append(_row_html("td", [f"and {len(table.rows) - _MOST_ROWS:,} more"]))
    return f"<table><caption>{escape(shown(table.caption))}</caption>{''.join(rows)}</table>"


def _row_html(tag: str, cells: Sequence[object]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(shown(cell))}</{tag}>' for cell in cells)}</tr>"
