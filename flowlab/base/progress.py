"""Progress and notices, on stderr."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("flowlab")

Advance = Callable[[int], None]


def is_quiet() -> bool:
    """After --quiet, or when a program has set the logger to warnings."""
    return log.level > logging.INFO


@contextmanager
def progress(description: str, total: int | None, *, in_bytes: bool = False) -> Iterator[Advance]:
    """Show a bar while stderr is a terminal. Yields a function that any thread may call with work done."""
    if is_quiet() or not sys.stderr.isatty():
        yield lambda _amount: None
        return

    from rich import progress as bars
    from rich.console import Console

    amounts = (
        (bars.DownloadColumn(), bars.TransferSpeedColumn()) if in_bytes else (bars.MofNCompleteColumn(),)
    )
    title = bars.TextColumn("{task.description}", markup=False)
    columns = (title, bars.BarColumn(), *amounts, bars.TimeRemainingColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)
