"""All that the commands print goes through here, because much of it comes from users' files."""

import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NoReturn, TextIO

from flowlab.base.paths import is_stdout
from flowlab.base.progress import is_quiet
from flowlab.base.report import Block, printable
from flowlab.report.render.text import as_text

FAILED_CHECK, BAD_INPUT, INTERRUPTED = 1, 2, 130

_out: ContextVar[object] = ContextVar("out", default=None)


def show(*blocks: Block) -> None:
    """Print a result. Of a command that writes its result to --out, this is only the summary."""
    out = _out.get()
    if not (out and is_quiet()):
        _write(sys.stderr if is_stdout(out) else sys.stdout, as_text(blocks))


def tell(message: str) -> None:
    """Print a notice, a warning or an error."""
    _write(sys.stderr, message)


def out_name(out: Path) -> str:
    return "stdout" if is_stdout(out) else str(out)


def fail_check(reason: str | None = None) -> NoReturn:
    if reason:
        tell(f"failed: {reason}")
    sys.exit(FAILED_CHECK)


@contextmanager
def writing_to(out: object) -> Iterator[None]:
    """While a command with this --out runs."""
    token = _out.set(out)
    try:
        yield
    except BrokenPipeError:
        if not is_stdout(out):
            raise
        _give_up_on(sys.stdout)  # its reader, such as `head`, has all that it wants
    finally:
        _out.reset(token)


def open_closed_streams() -> None:
    """A stream that was closed reads and writes nothing, and no file that is opened later takes its place."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


class Notices(logging.Handler):
    """Looks up stderr at each message, because a progress bar swaps it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tell(prefix + record.getMessage())


def _write(stream: TextIO, text: str) -> None:
    """A reader that has left, such as `head`, changes neither the work nor the exit code."""
    try:
        print("\n".join(map(printable, text.split("\n"))), file=stream, flush=True)
    except OSError as error:
        _give_up_on(stream)
        if not isinstance(error, BrokenPipeError):
            raise


def _give_up_on(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or the exit would flush and fail again
