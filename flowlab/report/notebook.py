"""Results show as tables in Jupyter, and otherwise stay the dicts and dataclasses that they are."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar, cast

from flowlab.base.report import Block, Table, shown

Result = TypeVar("Result")


def plain_summary(result: Any) -> Iterator[Block]:
    """The plain values of a dict or a dataclass in one table, and each dict of plain values in its own."""
    fields = result if isinstance(result, Mapping) else vars(result)
    yield Table("", (), [(name, shown(value)) for name, value in fields.items() if _is_plain(value)])
    for name, value in fields.items():
        if isinstance(value, Mapping) and all(map(_is_plain, value.values())):
            yield Table(name, (), [(key, shown(each)) for key, each in value.items()])


def with_tables(result: Result, summary: Callable[[Result], Iterable[Block]] = plain_summary) -> Result:
    """The result shows as its summary in Jupyter. Give a module's function, so that the result pickles."""
    showable = _Dict(result) if isinstance(result, dict) else result
    object.__setattr__(showable, "_repr_html_", partial(_for_notebook, summary, result))  # it may be frozen
    return cast(Result, showable)


class _Dict(dict[Any, Any]):
    """A plain dict takes no attributes."""


def _is_plain(value: object) -> bool:
    return value is None or isinstance(value, str | int | float)


def _for_notebook(summary: Callable[[Result], Iterable[Block]], result: Result) -> str:
    from flowlab.report.render.html import as_fragment

    return as_fragment(summary(result))
