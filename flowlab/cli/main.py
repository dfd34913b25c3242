"""How the process starts and ends."""

import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.cli.console import BAD_INPUT, Notices, open_closed_streams, tell
from flowlab.cli.signals import unwinding_on_signals

# Imports make many objects and no garbage, so the default of a collection every 700 only slows them.
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    open_closed_streams()
    try:
        with reporting(), unwinding_on_signals():
            from flowlab.cli.app import app  # only now is a Ctrl-C during the imports quiet

            app(prog_name="flowlab")
    finally:
        gc.freeze()  # spares the interpreter a last walk through every object


@contextmanager
def reporting() -> Iterator[None]:
    """Print notices as they come, and turn an expected error into a sentence and an exit code."""
    notices, level = Notices(), log.level
    log.addHandler(notices)
    log.setLevel(logging.INFO)
    try:
        yield
    except FlowlabError as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Lower --memory or --jobs if the command has them, or use a larger machine.")
    except OSError as error:
        _fail(_in_words(error))
    finally:
        log.removeHandler(notices)
        log.setLevel(level)


def _in_words(error: OSError) -> str:
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}." if error.filename else f"{cause.rstrip('.')}."


def _fail(message: str) -> NoReturn:
    tell(f"error: {message}")
    sys.exit(BAD_INPUT)
