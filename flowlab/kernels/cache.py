"""Where numba keeps compiled kernels.

numba notices an edit only in a kernel's own file. Its helpers and constants live in others, so the
cache folder is named after all the sources that its module imports, however indirectly.
"""

import functools
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import numba
import xxhash

from flowlab.base.progress import log

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from (flowlab[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def cache_folder(module: str) -> Path | None:
    """The folder for the kernels of this module, or None if they cannot be cached."""
    root = _writable_root()
    if not module.startswith("flowlab.") or root is None:
        return None
    return root / _digest(module)


@functools.cache
def _digest(module: str) -> str:
    found, unread = {module}, [module]
    while unread:
        new = _imports(unread.pop()) - found
        found |= new
        unread += new
    sources = b"".join(_source(each) for each in sorted(found))
    return xxhash.xxh3_64_hexdigest(sources + str(numba.config.BOUNDSCHECK).encode())


@functools.cache
def _imports(module: str) -> set[str]:
    """Compiled code takes nothing from `base` that could change."""
    found = set()
    for origin, names in _IMPORT.findall(_source(module)):
        if _source(origin.decode()):
            found.add(origin.decode())
        else:  # a folder, whose modules are the names
            found.update(f"{origin.decode()}.{name}" for name in re.findall(r"\w+", names.decode()))
    return {each for each in found if not each.startswith("flowlab.base.")}


@functools.cache
def _source(module: str) -> bytes:
    path = Path(_PACKAGE.parent, *module.split(".")).with_suffix(".py")
    return path.read_bytes() if path.is_file() else b""


@functools.cache
def _writable_root() -> Path | None:
    for root in _roots():
        with suppress(OSError):
            root.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=root).close()
            return root
    log.warning("No folder can hold compiled code, so every run compiles. Set NUMBA_CACHE_DIR.")
    return None


def _roots() -> list[Path]:
    """Never a shared temporary folder: whoever can write here can run code."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "flowlab")]
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111, which may raise
    roots = [_PACKAGE / "__pycache__", *([home / "flowlab"] if home.is_absolute() else [])]
    # Windows allows a path 260 characters. A kernel's file adds some 150, and a package may lie deep.
    return roots[::-1] if os.name == "nt" else roots
