"""How kernels are compiled and cached.

A `kernel` is called from Python and releases the GIL. A `helper` is called from kernels. Neither may
allocate: without numba's reference counting, slices and array arguments cost nothing.
"""

import functools
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numpy.typing as npt
import xxhash

from flowlab.base.progress import log

P = ParamSpec("P")
R = TypeVar("R")

Array = npt.NDArray[Any]
Record = Any  # one element of a structured array; its dtype lists the fields

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_unregistered: list[tuple[Callable[..., Any], bool]] = []
_KERNEL_FOLDERS = ("base", "capture", "decode", "assemble", "features", "tables", "labels")
_loading = threading.RLock()


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call this function. Python can still call it, uncompiled."""
    _unregistered.append((function, False))
    return function


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A helper on the per-packet path, where a call would cost more than its body."""
    _unregistered.append((function, True))
    return function


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile this function at its first call, or load it from the cache."""
    compiled: Callable[..., R] | None = None

    @functools.wraps(function)
    def call(*arguments: Any) -> R:
        nonlocal compiled
        if compiled is None:
            with _loading:
                compiled = compiled or _dispatcher(function)
        return compiled(*arguments)

    return cast(Callable[P, R], call)


def _dispatcher(function: Callable[..., R]) -> Callable[..., R]:
    import numba
    from numba.extending import register_jitable

    while _unregistered:
        waiting, inline = _unregistered.pop()
        register_jitable(forceinline=inline, **_OPTIONS)(waiting)
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = _cache_type()(function)
    except RuntimeError:
        log.warning("No folder can hold compiled code, so every run compiles. Set NUMBA_CACHE_DIR.")
    return cast(Callable[..., R], dispatcher)


@functools.cache
def _cache_type() -> Any:
    from numba.core.caching import FunctionCache

    class SourceAwareCache(FunctionCache):  # type: ignore[misc]
        """numba's own key misses edits to helpers in other files, and the bounds-check switch."""

        def _index_key(self, signature: Any, codegen: Any) -> Any:
            return super()._index_key(signature, codegen), _source_digest()

        def load_overload(self, signature: Any, context: Any) -> Any:
            loaded = super().load_overload(signature, context)
            if loaded is None:
                _announce_compiling()
            return loaded

    return SourceAwareCache


@functools.cache
def _source_digest() -> str:
    """Covers every folder that kernels take code or constants from."""
    digest = xxhash.xxh3_64(os.environ.get("NUMBA_BOUNDSCHECK", "").encode())
    package = Path(__file__).parent.parent
    for folder in _KERNEL_FOLDERS:
        for source in sorted((package / folder).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()


@functools.cache
def _announce_compiling() -> None:
    log.info("Compiling for this machine. This happens once; later runs start from the cache.")
