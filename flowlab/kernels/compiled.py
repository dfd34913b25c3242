"""The decorators of compiled code.

A `kernel` is called from Python and releases the GIL. A `helper` is called from kernels. Neither may
allocate: without numba's reference counting, slices and array arguments cost nothing.
"""

import functools
from collections.abc import Callable
from typing import Any, Literal, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

from flowlab.base.progress import log
from flowlab.kernels.cache import cache_folder

P = ParamSpec("P")
R = TypeVar("R")

Array = np.ndarray[Any, Any]
Record = Any  # one element of a structured array; its dtype lists the fields
# numba compiles a function again for None, and then leaves out the branches that None rules out. So a kernel
# that is given `in_full=None` lacks the code for rare input, and takes half as long to compile.
InFull = Literal[True] | None

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call this function. Python can still call it, uncompiled."""
    return cast(Callable[P, R], register_jitable(**_OPTIONS)(function))


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A helper on the per-packet path, where a call would cost more than its body."""
    return cast(Callable[P, R], register_jitable(forceinline=True, **_OPTIONS)(function))


def pasted(function: Callable[P, R]) -> Callable[P, R]:
    """A helper with one caller. Its source is pasted in there, so it is compiled once and not twice."""
    return cast(Callable[P, R], numba.njit(inline="always", **_OPTIONS)(function))


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile this function at its first call, or load it from the cache. It may return only numbers."""
    if numba.config.DISABLE_JIT:
        return _as_plain_python(function)
    folder = cache_folder(function.__module__)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:  # numba reads the setting as it decorates, and the user's own functions must not inherit it
        return cast(Callable[P, R], numba.njit(cache=bool(folder), nogil=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def _as_plain_python(function: Callable[P, R]) -> Callable[P, R]:
    """For NUMBA_DISABLE_JIT=1. Kernels name a record's fields as attributes, and let hashes overflow."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            result: Any = function(*map(_with_attributes, arguments))  # type: ignore[call-arg]
        return tuple(map(_plain, result)) if isinstance(result, tuple) else _plain(result)

    return cast(Callable[P, R], call)


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, np.generic) else number


class _Fields(np.record):  # type: ignore[misc]
    """As in compiled code, a field wins over numpy's `flags` or `size`, and arithmetic on it has 64 bits."""

    def __getattribute__(self, name: str) -> Any:
        if name not in np.void.__getattribute__(self, "dtype").names:
            return super().__getattribute__(name)
        value = np.void.__getitem__(self, name)
        return np.int64(value) if isinstance(value, np.integer) else value


def _with_attributes(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return value.view((_Fields, value.dtype))
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_with_attributes, value))
    return value


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if (started.data["dispatcher"].py_func.__module__ or "").startswith("flowlab."):
            _announce_compiling()

    def on_end(self, _ended: Any) -> None:
        pass


@functools.cache
def _announce_compiling() -> None:
    log.info("Compiling code that this machine has not needed before. It is kept for later runs.")


event.register("numba:compile", _CompileNotice())
