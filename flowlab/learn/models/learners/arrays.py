"""Named arrays in a .npz file, never as pickles."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from flowlab.kernels.compiled import Array


def save_arrays(path: Path, arrays: dict[str, Array]) -> None:
    """As `np.savez_compressed` does, at a level that takes a fifth of the time."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_arrays(path: Path) -> dict[str, Any]:
    with np.load(path, allow_pickle=False) as stored:
        return dict(stored)
