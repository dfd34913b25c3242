"""Ctrl-C and SIGTERM leave by an exception, so that drafts are removed, and with the shell's exit code."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    received: list[int] = []

    def stop(number: int, _frame: object) -> NoReturn:
        received.append(number)
        sys.exit(128 + number)

    def stop_again(swallowed: Any) -> None:
        """Python cannot raise inside a finalizer or a callback from C, as when numba loads a kernel."""
        if received:
            threading.Timer(0.05, signal.raise_signal, received[:1]).start()
        else:
            sys.__unraisablehook__(swallowed)

    sys.unraisablehook = stop_again
    for each in STOP_SIGNALS:
        if signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, stop)
    try:
        yield
    except Exception:
        if not received:
            raise
        sys.exit(128 + received[0])  # an interrupted import comes back as an ImportError
    finally:
        for each in STOP_SIGNALS:  # the work is over, and the interpreter's exit would print a traceback
            signal.signal(each, signal.SIG_IGN if received else signal.SIG_DFL)


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """For a command that runs until it is told to stop. A second signal stops it at once."""
    stop, usual = threading.Event(), {each: signal.getsignal(each) for each in STOP_SIGNALS}

    def ask_to_stop(number: int, _frame: object) -> None:
        stop.set()
        signal.signal(number, usual[signal.Signals(number)])

    for each in STOP_SIGNALS:
        signal.signal(each, ask_to_stop)
    if hasattr(signal, "SIGHUP"):  # logrotate's scripts send it, and the log is opened again without it
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    yield stop
