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


class CachedCode:
    """The file's name says what the code is for. Its seal shows that it is neither stale nor damaged."""

    def __init__(self, function: Callable[..., Any], types: object) -> None:
        purpose = xxhash.xxh3_64_hexdigest(ascii((types, _PACKAGE, _platform())).encode())
        self._name = f"{function.__module__}.{function.__name__}.{purpose}.kernel"
        self._sources = Path(function.__code__.co_filename).read_bytes() + _helpers(function.__module__)

    def read(self) -> MachineCode | None:
        for folder in _folders():
            with suppress(OSError):
                stored = (folder / self._name).read_bytes()
                if stored[:_SEAL_BYTES] == self._seal(stored[_SEAL_BYTES:]):
                    return MachineCode(*marshal.loads(stored[_SEAL_BYTES:]))
        return None

    def write(self, code: MachineCode) -> None:
        contents = marshal.dumps(tuple(code))
        for folder in _folders():
            with suppress(OSError, FlowlabError):
                with whole_file(folder / self._name, force=True) as draft:
                    draft.write_bytes(self._seal(contents) + contents)
                return
        _warn_of_no_cache()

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


def _helpers(module: str) -> bytes:
    """Covers every folder that this module may take helpers from."""
    folder = module.removeprefix("flowlab.").partition(".")[0]
    reach = _KERNEL_FOLDERS.index(folder) + 1 if folder in _KERNEL_FOLDERS else None
    return b"".join(map(_folder_digest, _KERNEL_FOLDERS[:reach]))


@functools.cache
def _folder_digest(name: str) -> bytes:
    sources = sorted((_PACKAGE / name).rglob("*.py"))
    return xxhash.xxh3_128_digest(b"".join(source.read_bytes() for source in sources))


@functools.cache
def _warn_of_no_cache() -> None:
    log.warning("No folder can hold compiled code, so every run compiles. Set NUMBA_CACHE_DIR.")
