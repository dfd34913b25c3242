"""Where live packets come from: what every feed offers, and the one that reads a pipe."""

import select
import threading
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Protocol

from flowlab.base.errors import FlowlabError
from flowlab.meter.capture.files import STDIN, CaptureFile
from flowlab.meter.capture.framer import Chunk
from flowlab.meter.capture.pipes import BEAT
from flowlab.meter.capture.reader import Reader

Losses = dict[str, int | None]  # None where nobody can tell

_LAST_SECONDS = 1.0  # for which a pipe that stays busy is read after the order to stop


class Feed(Protocol):
    def chunks(self, stop: threading.Event) -> Generator[Chunk | None]:
        """Frames as they arrive, and None a few times a second while nothing does."""

    def losses(self) -> Losses:
        """What never reached the meter, by the names of the status event."""


class PipeFeed:
    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._reader = Reader([CaptureFile(path, name)], salvage=True)

    def chunks(self, stop: threading.Event) -> Generator[Chunk | None]:
        while self._path == STDIN and not select.select([0], [], [], BEAT)[0]:
            if stop.is_set():
                return
            yield None
        deadline = None
        with closing(self._reader.chunks()) as chunks:
            for chunk in chunks:
                yield chunk if chunk.disk_bytes or len(chunk.frames) else None
                self._refuse_other_bytes(chunk)
                if stop.is_set():
                    deadline = deadline or time.monotonic() + _LAST_SECONDS
                    if not chunk.disk_bytes or time.monotonic() > deadline:
                        return

    @property
    def has_begun(self) -> bool:
        return any(each.content_bytes for each in self._reader.accounts)

    def losses(self) -> Losses:
        return {"dropped": None, "damaged_bytes": sum(each.lost_bytes for each in self._reader.accounts)}

    @staticmethod
    def _refuse_other_bytes(chunk: Chunk) -> None:
        """Damage is passed over, but only in what began as a capture."""
        account = chunk.account
        if account.damage and not account.frames:
            raise FlowlabError(f"{account.file.name} is damaged {account.damage}. Pipe in pcap or pcapng.")
