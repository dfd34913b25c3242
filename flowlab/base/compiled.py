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
from flowlab.base.code_cache import CodeCache
from flowlab.base.progress import log

P = ParamSpec("P")
R = TypeVar("R")

Array = np.ndarray[Any, Any]
Record = Any  # one element of a structured array; its dtype lists the fields

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_unregistered: list[Callable[[], None]] = []  # until something is compiled, numba is not imported
_loading = threading.RLock()


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call this function. Python can still call it, uncompiled."""
    _unregistered.append(functools.partial(_register_helper, function, inline=False))
    return function


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A helper on the per-packet path, where a call would cost more than its body."""
    _unregistered.append(functools.partial(_register_helper, function, inline=True))
    return function


def instruction(emit: Callable[..., Any], takes: str, returns: str) -> Callable[..., Any]:
    """A helper whose LLVM code `emit` writes. Types go by numba's names; an "any" is left as it comes."""
    _unregistered.append(functools.partial(_register_instruction, emit, takes.split(), returns))
    return emit


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile this function at its first call, or load it from the cache. It may return only numbers."""
    versions: dict[Hashable, machine_code.Entry] = {}
    cache = CodeCache(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        types = _types_of(arguments)
        if (entry := versions.get(types)) is None:
            with _loading:
                entry = versions[types] = versions.get(types) or _load(function, arguments, cache)
        return entry(None, arguments, None)

    return cast(Callable[P, R], call)


def _types_of(values: tuple[Any, ...]) -> Hashable:
    """All that numba would look at. Machine code trusts its arguments to be what it was compiled for."""
    types: list[object] = [type(values)]
    for value in values:
        if isinstance(value, np.ndarray):
            flags = value.flags
            types.append((value.dtype, value.ndim, flags.c_contiguous, flags.fnc, flags.writeable))
        elif isinstance(value, tuple):
            types.append(_types_of(value))
        elif type(value) is int and value >= 2**63:
            types.append(np.uint64)
        else:
            types.append(value.dtype if isinstance(value, np.void) else type(value))
    return tuple(types)


def _load(function: Callable[..., Any], arguments: tuple[Any, ...], cache: CodeCache) -> machine_code.Entry:
    types = _types_of(arguments)
    if (code := cache.read(types)) is None:
        code = _compile(function, arguments)
        cache.write(types, code)
    return machine_code.link(code)


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...]) -> machine_code.MachineCode:
    _announce_compiling()
    while _unregistered:
        _unregistered.pop()()
    return machine_code.compile_for(function, arguments, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)


def _register_helper(function: Callable[..., Any], *, inline: bool) -> None:
    from numba.extending import overload

    register = overload(function, jit_options={"forceinline": inline, **_OPTIONS}, strict=False)
    register(lambda *_types, **_named_types: function)


def _register_instruction(emit: Callable[..., Any], takes: list[str], returns: str) -> None:
    from numba import types
    from numba.core.typing.templates import AbstractTemplate, infer_global
    from numba.extending import lower_builtin

    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: Any, _named: Any) -> Any:
            pairs = zip(takes, given, strict=True)
            return getattr(types, returns)(
                *(each if name == "any" else getattr(types, name) for name, each in pairs)
            )

    infer_global(emit)(Typing)
    lower_builtin(emit, types.VarArg(types.Any))(emit)


@functools.cache
def _announce_compiling() -> None:
    log.info("Compiling for this machine, which can take half a minute. Later runs start from the cache.")
