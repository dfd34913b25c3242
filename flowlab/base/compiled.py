"""The decorators of compiled code.

A `kernel` is called from Python and releases the GIL. A `helper` is called from kernels. Neither may
allocate: without numba's reference counting, slices and array arguments cost nothing.
"""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from flowlab.base import machine_code
from flowlab.base.code_cache import CachedCode
from flowlab.base.progress import log

P = ParamSpec("P")
R = TypeVar("R")

Array = np.ndarray[Any, Any]
Record = Any  # one element of a structured array; its dtype lists the fields

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_unregistered: list[tuple[Callable[..., Any], Callable[..., Any], bool]] = []
_loading = threading.RLock()


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call this function. Python can still call it, uncompiled."""
    _unregistered.append((function, _as_written(function), False))
    return function


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A helper on the per-packet path, where a call would cost more than its body."""
    _unregistered.append((function, _as_written(function), True))
    return function


def lowered(lowering: Callable[..., Any]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A helper whose compiled form `lowering` returns, given the argument types."""

    def register(function: Callable[P, R]) -> Callable[P, R]:
        _unregistered.append((function, lowering, True))
        return function

    return register


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile this function at its first call, or load it from the cache. It may return only numbers."""
    versions: dict[Hashable, machine_code.Entry] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        types = _types_of(arguments)
        if (entry := versions.get(types)) is None:
            with _loading:
                entry = versions[types] = versions.get(types) or _load(function, arguments)
        return entry(None, arguments, None)

    return cast(Callable[P, R], call)


def _types_of(values: tuple[Any, ...]) -> Hashable:
    """All that numba would look at. Machine code trusts its arguments to be what it was compiled for."""
    types: list[Hashable] = [type(values)]
    for value in values:
        if isinstance(value, np.ndarray):
            flags = value.flags
            types.append((value.dtype, value.ndim, flags.c_contiguous, flags.fnc, flags.writeable))
        elif isinstance(value, tuple):
            types.append(_types_of(value))
        else:
            types.append(value.dtype if isinstance(value, np.void) else type(value))
    return tuple(types)


def _load(function: Callable[..., Any], arguments: tuple[Any, ...]) -> machine_code.Entry:
    cached = CachedCode(function, _types_of(arguments))
    if (code := cached.read()) is None:
        code = _compile(function, arguments)
        cached.write(code)
    return machine_code.link(code)


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...]) -> machine_code.MachineCode:
    _announce_compiling()
    from numba.extending import overload

    while _unregistered:
        waiting, lowering, inline = _unregistered.pop()
        overload(waiting, jit_options={"forceinline": inline, **_OPTIONS}, strict=False)(lowering)
    return machine_code.compile_for(function, arguments, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)


def _as_written(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *_types, **_named_types: function


@functools.cache
def _announce_compiling() -> None:
    log.info("Compiling for this machine, which can take half a minute. Later runs start from the cache.")
