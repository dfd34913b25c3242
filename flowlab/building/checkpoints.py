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

PATTERN = "*.checkpoint"  # each is named after its hash
LEAST_SECONDS = 2  # between two
# A checkpoint holds every open flow. The more of them there are, the longer the wait for the next.
BYTES_PER_SECOND = 25_000_000


class _Checkpoint(NamedTuple):
    meter: MeterState
    written: Written


class DraftCheckpoints:
    def __init__(self, folder: Path) -> None:
        self.written = Written()
        self._folder, self._latest = folder, time.monotonic()

    def is_due(self, state: Callable[[], MeterState]) -> bool:
        spare_seconds = time.monotonic() - self._latest - LEAST_SECONDS
        return spare_seconds > 0 and array_files.size_of(state()) < spare_seconds * BYTES_PER_SECOND

    def save(self, state: MeterState) -> None:
        earlier, unnamed = [*self._folder.glob(PATTERN)], self._folder / "checkpoint"
        with unnamed.open("wb") as file:
            array_files.save(_Checkpoint(state, self.written), file)
        unnamed.rename(self._folder / PATTERN.replace("*", file_hash(unnamed)))
        for path in earlier:
            path.unlink()
        self._latest = time.monotonic()

    def restore(self, meter: Meter, storage: Storage) -> bool:
        """Only if it and its parts are intact: after a power cut, a file may have its name and no more."""
        for path in self._folder.glob(PATTERN):
            if path.stem == file_hash(path):
                with path.open("rb") as file, suppress(FlowlabError):
                    checkpoint = array_files.load(_Checkpoint, file, storage)
                    for part in checkpoint.written.parts:
                        checked_part(self._folder, part)
                    self.written = checkpoint.written
                    meter.restore(checkpoint.meter)
                    return True
        return False
