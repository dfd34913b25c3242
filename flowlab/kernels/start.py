"""A quicker start, for a process that runs no compiled code but flowlab's."""

import sys


def start_without_blas() -> None:
    """As it starts, numba imports much of SciPy to look for BLAS, and cffi. No kernel uses either.

    Both are optional to numba, and importing a module that is None in `sys.modules` fails as if it were
    not installed. Call this before any thread starts.
    """
    hidden = {"scipy", "scipy.linalg", "cffi"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        from flowlab.kernels.compiled import kernel

        kernel(_nothing)()
    finally:
        for name in hidden:
            del sys.modules[name]


def _nothing() -> None:
    pass
