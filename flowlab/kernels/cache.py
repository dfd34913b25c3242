"""Where numba keeps compiled kernels.

numba notices an edit only in a kernel's own file. Its helpers and constants live in others, so the
cache folder is named after all the sources that it may draw on.
"""

import functools
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import numba
import xxhash

from flowlab.base.progress import log

_PACKAGE = Path(__file__).parent.parent
_SHARED_FOLDERS = ("kernels", "schema")  # a kernel draws on these, and on its own top folder


def cache_folder(module: str) -> Path | None:
    """The folder for the kernels of this module, or None if they cannot be cached."""
    package, *inside = module.split(".")
    root = _writable_root()
    if package != "flowlab" or root is None:
        return None
    sources = "".join(_digest(folder) for folder in (*_SHARED_FOLDERS, inside[0]))
    return root / xxhash.xxh3_64_hexdigest(f"{sources} {numba.config.BOUNDSCHECK}".encode())


@functools.cache
def _digest(folder: str) -> str:
    sources = sorted((_PACKAGE / folder).rglob("[!.]*.py"))  # an editor's lock, such as .#wire.py, is none
    return xxhash.xxh3_128_hexdigest(b"".join(source.read_bytes() for source in sources))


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
    return [_PACKAGE / "__pycache__", *([home / "flowlab"] if home.is_absolute() else [])]
