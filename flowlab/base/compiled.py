"""How kernels are compiled and cached.

A `kernel` is called from Python and releases the GIL. A `helper` is called from kernels. Neither may
allocate: without numba's reference counting, slices and array arguments cost nothing.
"""

import functools
import os
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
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
_unregistered: list[tuple[Callable[..., Any], Callable[..., Any], bool]] = []
_KERNEL_FOLDERS = ("base", "capture", "decode", "assemble", "features", "tables", "labels")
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


def _as_written(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *_types, **_named_types: function


def _dispatcher(function: Callable[..., R]) -> Callable[..., R]:
    import numba
    from numba.extending import overload

    while _unregistered:
        waiting, lowering, inline = _unregistered.pop()
        overload(waiting, jit_options={"forceinline": inline, **_OPTIONS}, strict=False)(lowering)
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
        """numba's own cache misses edits to helpers in other files, and the bounds-check switch."""

        def __init__(self, function: Callable[..., Any]) -> None:
            super().__init__(function)
            self._cache_file._source_stamp = (
                self._cache_file._source_stamp,
                _source_digest(function.__module__),
            )

        def _index_key(self, signature: Any, codegen: Any) -> Any:
            return super()._index_key(signature, codegen), os.environ.get("NUMBA_BOUNDSCHECK")

        def load_overload(self, signature: Any, context: Any) -> Any:
            try:
                # numba would first import its whole compiler, which takes longer than a small build.
                loaded = self._load_overload(signature, context)
            except (pickle.UnpicklingError, EOFError):
                self.flush()
                loaded = None
            if loaded is None:
                _announce_compiling()
            return loaded

        def save_overload(self, signature: Any, compiled: Any) -> None:
            with suppress(OSError):  # a full disk must not fail the work that was compiled for
                super().save_overload(signature, compiled)

    return SourceAwareCache


def _source_digest(module: str) -> list[str]:
    """Covers every folder that this module may import from."""
    folder = module.removeprefix("flowlab.").partition(".")[0]
    reach = _KERNEL_FOLDERS.index(folder) + 1 if folder in _KERNEL_FOLDERS else None
    return [_folder_digest(name) for name in _KERNEL_FOLDERS[:reach]]


@functools.cache
def _folder_digest(name: str) -> str:
    sources = sorted((Path(__file__).parent.parent / name).rglob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(source.read_bytes() for source in sources))


@functools.cache
def _announce_compiling() -> None:
    log.info("Compiling for this machine, which can take half a minute. Later runs start from the cache.")
