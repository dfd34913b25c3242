"""Plain text for a terminal. A row stays on one line, so that grep finds it."""

from collections.abc import Iterable, Iterator
from unicodedata import combining, east_asian_width

from flowlab.base.report import Block, Section, Table, present, printable


def as_text(blocks: Iterable[Block]) -> str:
    """A sentence takes a line, and a table with headings stands between blank lines."""
    return "\n".join(_lines(blocks)).replace("\n\n\n", "\n\n").strip("\n")


def _lines(blocks: Iterable[Block]) -> Iterator[str]:
    for block in present(blocks):
        if isinstance(block, Section):
            yield printable(block.title)
            yield from (f"  {line}".rstrip() for line in _lines(block.blocks))
        elif isinstance(block, Table):
            lines = filter(None, [printable(block.title), *_grid(block), printable(block.note)])
            yield from ["", *lines, ""] if block.headings else lines
        elif isinstance(block, str):
            yield from map(printable, block.split("\n"))


def _grid(table: Table) -> list[str]:
    rows = table.texts()
    if table.headings:
        rows.insert(0, [printable(heading) for heading in table.headings])
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    layout = list(zip(widths, table.numeric, strict=True))
    gap = "   " if table.headings else "  "
    lines = [gap.join(_padded(text, *how) for text, how in zip(row, layout, strict=True)) for row in rows]
    if table.headings:
        lines.insert(1, "-" * len(lines[0]))
    return [line.rstrip() for line in lines]


def _padded(text: str, width: int, is_number: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if is_number else text + padding


def _width(text: str) -> int:
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text if not combining(letter))
