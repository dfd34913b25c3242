"""Events as JSON lines, flushed as they are written."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from io import FileIO
from pathlib import Path

import msgspec

from flowlab.base.errors import FlowlabError
from flowlab.live.eve import Event

_encoder = msgspec.json.Encoder()


def json_lines(events: Sequence[Event]) -> bytes:
    return _encoder.encode_lines(events)


class EventLog:
    """Appends to a file, and starts it anew when logrotate has moved it. With no path, writes to stdout."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._file: FileIO = _opened(path) if path else FileIO(sys.stdout.fileno(), "wb", closefd=False)

    def write(self, events: Sequence[Event]) -> bool:
        """Returns whether anybody is still reading."""
        if not events:
            return True
        if self._path and self._was_moved(self._path):
            self._file.close()
            self._file = _opened(self._path)
        lines = memoryview(json_lines(events))
        try:
            while lines:
                lines = lines[self._file.write(lines) :]
        except BrokenPipeError:
            return False
        except OSError as error:
            error.filename = str(self._path or "stdout")
            raise
        return True

    def close(self) -> None:
        self._file.close()

    def _was_moved(self, path: Path) -> bool:
        with suppress(FileNotFoundError):
            return not os.path.samestat(path.stat(), os.fstat(self._file.fileno()))
        return True


def _opened(path: Path) -> FileIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    last_byte = _check_holds_events(path) if path.is_file() and path.stat().st_size else b"\n"
    file = FileIO(path, "ab")
    if last_byte != b"\n":  # a killed run left half a line
        file.write(b"\n")
    return file


def _check_holds_events(path: Path) -> bytes:
    """Returns the file's last byte."""
    with path.open("rb") as file:
        if not file.read(1024).lstrip(b"\0").startswith(b'{"timestamp"'):
            raise FlowlabError(
                f"{path} is not an EVE log, so events cannot be added to it. Choose another --out."
            )
        file.seek(-1, os.SEEK_END)
        return file.read(1)
