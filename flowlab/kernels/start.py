"""A quicker start, for a process that runs no compiled code but flowlab's."""

import sys

from flowlab.kernels.compiled import kernel


def start_without_blas() -> None:
    """At its first kernel, numba imports much of SciPy to see whether BLAS is there. No kernel uses it.

    SciPy is optional to numba, and importing a module that is None in `sys.modules` fails as if it were
    not installed. Call this before any thread starts.
    """
    if "scipy.linalg" in sys.modules:
        return
    sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
    try:
        _nothing()
    finally:
        del sys.modules["scipy.linalg"]


@kernel
def _nothing() -> None:
    pass
