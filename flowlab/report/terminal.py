"""Tables for the terminal, in which data is never markup."""

import io
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from flowlab.report.wording import is_number, shown

_UNWRAPPED = 10_000  # a row stays on one line, so that grep finds it
_RULED = box.Box("    \n    \n -  \n" + "    \n" * 5, ascii=True)  # any encoding can print it


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Plain text to print. Values appear as `wording.shown` gives them, and numbers align right."""
    cells = list(rows)
    grid = Table(box=_RULED, show_edge=False, pad_edge=False)
    for position, heading in enumerate(headings):
        numeric = any(is_number(row[position]) for row in cells)
        grid.add_column(Text(shown(heading)), justify="right" if numeric else "left")
    for row in cells:
        grid.add_row(*(Text(shown(value)) for value in row))
    text = io.StringIO()
    Console(file=text, width=_UNWRAPPED, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
