"""Where live packets come from: what every feed offers, and the one that reads a pipe."""

import os
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from io import FileIO
from pathlib import Path
from typing import Protocol

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.meter.capture.files import STDIN, CaptureFile
from flowlab.meter.capture.framer import Chunk
from flowlab.meter.capture.reader import Reader

Losses = dict[str, int | None]  # None where nobody can tell

_LAST_SECONDS = 1.0  # for which a pipe that stays busy is read after the order to stop


class Feed(Protocol):
    def chunks(self, stop: threading.Event) -> Generator[Chunk | None]:
        """Frames as they arrive, and None a few times a second while nothing does."""

    def losses(self) -> Losses:
        """What never reached the meter, by the names of the status event."""


@contextmanager
def opened_pipe(path: Path) -> Iterator[CaptureFile]:
    """A plain `open` would wait for a named pipe's writer, and sit out the order to stop. Not on Windows."""
    log.info(f"Listening for packets on {'stdin' if path == STDIN else path}. Ctrl-C stops.")
    if path == STDIN:
        yield CaptureFile(STDIN, "stdin")
        return
    no_wait = getattr(os, "O_NONBLOCK", 0)
    with FileIO(path, opener=lambda name, flags: os.open(name, flags | no_wait)) as pipe:
        if no_wait:
            os.set_blocking(pipe.fileno(), True)
        yield CaptureFile(path, path.name, descriptor=pipe.fileno())


class PipeFeed:
    def __init__(self, pipe: CaptureFile) -> None:
        self._reader = Reader([pipe], salvage=True)

    def chunks(self, stop: threading.Event) -> Generator[Chunk | None]:
        try:
            yield from self._until(stop)
        except FlowlabError:
            # One Ctrl-C stops the writer too, perhaps before its header.
            if self.has_begun or not stop.is_set():
                raise

    def _until(self, stop: threading.Event) -> Generator[Chunk | None]:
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
