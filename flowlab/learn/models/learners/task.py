"""What a learner is given, what it must offer, and files of arrays that are never pickles."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from flowlab.base.parallel import job_count
from flowlab.base.progress import Advance
from flowlab.kernels.compiled import Array

Settings = dict[str, Any]

_WORTH_THREADS = 10_000  # rows


@dataclass(frozen=True, kw_only=True)
class Task:
    """Targets run from 0 to `width` - 1, and the training rows hold every one."""

    kind: str
    settings: Settings
    seed: int
    width: int
    names: list[str]  # of the inputs
    train: tuple[Array, Array]  # inputs and targets
    weights: Array | None
    validation: tuple[Array, Array]
    advance: Advance  # to call after each round of boosting

    @property
    def patience(self) -> int:
        """Rounds without a better validation loss after which to stop; 0 never stops early."""
        return self.settings.get("patience", 0) if len(self.validation[0]) else 0

    @property
    def threads(self) -> int:
        return threads_for(len(self.train[0]))


def threads_for(rows: int) -> int:
    return job_count(None) if rows >= _WORTH_THREADS else 1


class Learner(Protocol):
    suffix: ClassVar[str]

    @classmethod
    def fit(cls, task: Task) -> Self: ...

    @classmethod
    def load(cls, path: Path) -> Self: ...

    def save(self, path: Path) -> None: ...

    def probabilities(self, inputs: Array) -> Array:
        """A column for each target. Several threads call this at once, so it needs none of its own."""

    def importance(self) -> Array | None:
        """The library's own measure for each input, if it has one."""


def save_arrays(path: Path, arrays: dict[str, Array]) -> None:
    """As `np.savez_compressed` does, at a level that takes a fifth of the time."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_arrays(path: Path) -> dict[str, Any]:
    with np.load(path, allow_pickle=False) as stored:
        return dict(stored)
