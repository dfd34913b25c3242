"""The capture files that the user's paths stand for."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from io import BufferedIOBase, FileIO
from pathlib import Path
from typing import NamedTuple, cast

from flowlab.base.errors import FlowlabError
from flowlab.meter.capture.formats import PLAIN_STARTS, why_not_a_capture

STDIN = Path("-")


class CaptureFile(NamedTuple):
    path: Path
    name: str  # as datasets record it: relative to the folder that was searched
    size: int | None = None  # on disk; None for a pipe
    modified_ns: int = 0
    is_plain: bool = False  # uncompressed and seekable, so threads can read it side by side

    def open(self) -> AbstractContextManager[BufferedIOBase]:
        return (
            nullcontext(cast(BufferedIOBase, sys.stdin.buffer))
            if self.path == STDIN
            else self.path.open("rb")
        )


class PassedOver(NamedTuple):
    name: str
    reason: str


def find_captures(paths: list[Path]) -> tuple[list[CaptureFile], list[PassedOver]]:
    """Named files must be captures. Folders are searched, and whatever else they hold is listed."""
    if not paths:
        raise FlowlabError("Name at least one capture, or a folder of them with --pcap-dir.")
    captures, passed_over = [], []
    for path in paths:
        if path == STDIN or not path.is_dir():
            captures.append(_named_capture(path, alone=len(paths) == 1))
            continue
        for name, file, is_file in _entries_under(path.absolute()):
            found = _on_disk(file, name) if is_file else PassedOver(name, "not an ordinary file")
            if isinstance(found, PassedOver):
                passed_over.append(found)
            else:
                captures.append(found)
    if not captures:
        example = f" ({passed_over[0].name} is {passed_over[0].reason})" if passed_over else ""
        raise FlowlabError(f"{paths[0]} holds no pcap or pcapng capture{example}.")
    return _named_apart(captures), passed_over


def _named_capture(path: Path, *, alone: bool) -> CaptureFile:
    if path != STDIN and not path.exists():
        raise FlowlabError(f"{path} does not exist.")
    if path == STDIN or not path.is_file():
        if not alone:
            raise FlowlabError(
                f"{path} is a pipe, which cannot be ordered among other captures. Give it alone."
            )
        return CaptureFile(path, "stdin" if path == STDIN else path.name)
    found = _on_disk(path.absolute(), path.name)
    if isinstance(found, PassedOver):
        raise FlowlabError(f"{path} is {found.reason}.")
    return found


def _on_disk(path: Path, name: str) -> CaptureFile | PassedOver:
    with FileIO(path) as file:
        status, is_plain = os.fstat(file.fileno()), file.read(4) in PLAIN_STARTS
    if not is_plain and (reason := why_not_a_capture(path)):
        return PassedOver(name, reason)
    return CaptureFile(path, name, status.st_size, status.st_mtime_ns, is_plain)


def _entries_under(
    folder: Path, prefix: str = "", ancestors: frozenset[Path] = frozenset()
) -> Iterator[tuple[str, Path, bool]]:
    """Names, paths and whether each is an ordinary file. Follows links, but not in circles.

    A folder that cannot be listed is an error, not an empty one.
    """
    if (real := folder.resolve()) not in ancestors:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.is_dir():
                yield from _entries_under(folder / entry.name, f"{prefix}{entry.name}/", ancestors | {real})
            else:
                yield prefix + entry.name, folder / entry.name, entry.is_file()


def _named_apart(captures: list[CaptureFile]) -> list[CaptureFile]:
    """Where different files share a name, put the folders that tell them apart in front."""
    uses = Counter(name for name, _ in {(file.name, str(file.path)) for file in captures})
    clashing = [file.path for file in captures if uses[file.name] > 1]
    if not clashing:
        return captures
    root = os.path.commonpath(clashing)
    return [
        file._replace(name=file.path.relative_to(root).as_posix()) if uses[file.name] > 1 else file
        for file in captures
    ]
