"""How the process starts and ends."""

import atexit
import gc
import logging
import os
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
    atexit.register(_leave_at_once)  # it runs after all that libraries register later
    try:
        with reporting(), unwinding_on_signals():
            from flowlab.cli.app import app  # only now is a Ctrl-C during the imports quiet

            app(prog_name="flowlab")
    except BaseException as ending:
        has_succeeded = isinstance(ending, SystemExit) and not ending.code
        if not has_succeeded or any(".py" in word.lower() for word in sys.argv[1:]):
            atexit.unregister(_leave_at_once)  # a user's feature file may have files of its own open
        raise
    finally:
        gc.freeze()  # spares the interpreter a last walk through every object


def _leave_at_once() -> None:
    """All is written by now, and taking the interpreter apart would cost a twentieth of a small build."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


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
