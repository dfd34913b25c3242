"""Keeps kernels' machine code between runs."""

import functools
import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.base.machine_code import MachineCode, numba_folder
from flowlab.base.output import whole_file
from flowlab.base.progress import log

_PACKAGE = Path(__file__).parent.parent
_KERNEL_FOLDERS = ("base", "capture", "decode", "assemble", "features", "tables", "labels")
_SEAL_BYTES = 16


class CodeCache:
    """A file's name says what its code is for. Its seal shows that it is neither stale nor damaged.

    Make it as the function is defined: by its first call, an upgrade may have replaced the sources on disk.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._sources = _sources(function, _digest_when_first_seen)

    def read(self, types: object) -> MachineCode | None:
        for folder in _folders():
            with suppress(OSError):
                stored = (folder / self._name(types)).read_bytes()
                if stored[:_SEAL_BYTES] == self._seal(stored[_SEAL_BYTES:]):
                    return MachineCode(*marshal.loads(stored[_SEAL_BYTES:]))
        return None

    def write(self, types: object, code: MachineCode) -> None:
        if self._sources != _sources(self._function, _digest):
            return  # this process may hold helpers of both versions
        contents = marshal.dumps(tuple(code))
        for folder in _folders():
            with suppress(OSError, FlowlabError):
                with whole_file(folder / self._name(types), force=True) as draft:
                    draft.write_bytes(self._seal(contents) + contents)
                return
        _warn_of_no_cache()

    def _name(self, types: object) -> str:
        purpose = xxhash.xxh3_64_hexdigest(ascii((types, _PACKAGE, _platform())).encode())
        return f"{self._function.__module__}.{self._function.__name__}.{purpose}.kernel"

    def _seal(self, contents: bytes) -> bytes:
        return xxhash.xxh3_128_digest(self._sources + _compiler() + contents)


def _folders() -> list[Path]:
    """Never a shared temporary folder: whoever can write here can run code."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "flowlab")]
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111, which may raise
    return [_PACKAGE / "__pycache__", *[home / "flowlab"] * home.is_absolute()]


@functools.cache
def _platform() -> tuple[object, ...]:
    """Machines of a cluster may share a folder, and NUMBA_BOUNDSCHECK changes the code."""
    from llvmlite import binding as llvm

    switches = {name: value for name, value in os.environ.items() if name.startswith("NUMBA_")}
    switches.pop("NUMBA_CACHE_DIR", None)
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return sys.implementation.cache_tag, processor, sorted(switches.items())


@functools.cache
def _compiler() -> bytes:
    import llvmlite

    return Path(numba_folder(), "_version.py").read_bytes() + str(llvmlite.__version__).encode()


def _sources(function: Callable[..., Any], digest: Callable[[Path], bytes]) -> bytes:
    """Covers the function's file, and every folder that it may take helpers from."""
    folder = function.__module__.removeprefix("flowlab.").partition(".")[0]
    reach = _KERNEL_FOLDERS.index(folder) + 1 if folder in _KERNEL_FOLDERS else None
    places = Path(function.__code__.co_filename), *(_PACKAGE / name for name in _KERNEL_FOLDERS[:reach])
    return b"".join(map(digest, places))


def _digest(place: Path) -> bytes:
    """Of a file, or of a folder's modules. An editor's lock, such as `.#wire.py`, is none."""
    sources = sorted(place.rglob("[!.]*.py")) if place.is_dir() else [place]
    return xxhash.xxh3_128_digest(b"".join(source.read_bytes() for source in sources))


_digest_when_first_seen = functools.cache(_digest)


@functools.cache
def _warn_of_no_cache() -> None:
    log.warning("No folder can hold compiled code, so every run compiles. Set NUMBA_CACHE_DIR.")
