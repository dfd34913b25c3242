"""Now and then a long stream's job saves how far it has come, in its draft folder."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from flowlab.base.errors import FlowlabError
from flowlab.base.inventory import file_hash
from flowlab.building import array_files
from flowlab.building.written import Written
from flowlab.dataset.stored import checked_part
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.meter import Meter, MeterState

CHECKPOINT_FILES = "*.checkpoint"  # each is named after its hash
LEAST_SECONDS = 2  # between two
# A checkpoint holds every open flow, so a large one waits longer. But flows may pile up faster than this.
BYTES_PER_SECOND = 25_000_000
LONG_WAIT_SECONDS, MOST_SHARE_OF_TIME = 20, 0.1


class _Checkpoint(NamedTuple):
    meter: MeterState
    written: Written


class DraftCheckpoints:
    def __init__(self, folder: Path) -> None:
        self.written = Written()
        self._folder, self._latest, self._seconds_taken = folder, time.monotonic(), 0.0

    def is_due(self, state: Callable[[], MeterState]) -> bool:
        waited = time.monotonic() - self._latest - LEAST_SECONDS
        if waited > max(LONG_WAIT_SECONDS, self._seconds_taken / MOST_SHARE_OF_TIME):
            return True
        return waited > 0 and array_files.size_of(state()) < waited * BYTES_PER_SECOND

    def save(self, state: MeterState) -> None:
        start, outdated, unnamed = (
            time.monotonic(),
            [*self._folder.glob(CHECKPOINT_FILES)],
            self._folder / "checkpoint",
        )
        try:
            with unnamed.open("wb") as file:
                array_files.save(_Checkpoint(state, self.written), file)
            unnamed.rename(self._folder / CHECKPOINT_FILES.replace("*", file_hash(unnamed)))
        except OSError:  # the dataset itself may still fit on the disk
            outdated = [unnamed]
        for path in outdated:
            path.unlink(missing_ok=True)
        self._latest = time.monotonic()
        self._seconds_taken = self._latest - start

    def discard(self) -> None:
        for path in self._folder.glob(CHECKPOINT_FILES):
            path.unlink()

    def restore(self, meter: Meter, storage: Storage) -> bool:
        """Only if it and its parts are intact: after a power cut, a file may have its name and no more."""
        for path in self._folder.glob(CHECKPOINT_FILES):
            if path.stem == file_hash(path):
                with path.open("rb") as file, suppress(FlowlabError):
                    checkpoint = array_files.load(_Checkpoint, file, storage)
                    for part in checkpoint.written.parts:
                        checked_part(self._folder, part)
                    self.written = checkpoint.written
                    meter.restore(checkpoint.meter)
                    return True
        return False
