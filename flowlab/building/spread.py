"""One long stream on many machines. Workers decode its slices and write its parts; this one assembles.

The steps are those of a local build, so the bytes are too. Packets travel in files of the shared folder.
"""

import secrets
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from flowlab.base.parallel import ThreadPool
from flowlab.building import array_files
from flowlab.building.plan import BuildPlan
from flowlab.kernels.compiled import Array
from flowlab.meter.assemble.flows import FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.framer import FileAccount
from flowlab.meter.capture.streams import Stream
from flowlab.meter.decode.stream import reader_of
from flowlab.meter.decode.tap import DecodedChunk, Tap
from flowlab.meter.features.choice import extras_for
from flowlab.meter.meter import Meter, Order, Unmeasured
from flowlab.meter.rows import Measured, rows_of
from flowlab.schema.settings import FlowSettings

T = TypeVar("T")

TASK_BYTES = 2**26  # smaller slices share a task


class Workers(Protocol):
    def in_order(self, tasks: Iterable[Callable[[], T]]) -> Generator[T]:
        """Run the tasks elsewhere. One may be run twice, if its worker dies."""


class _DecodedFiles(NamedTuple):
    path: Path
    accounts: list[FileAccount]


class _Flows(NamedTuple):
    number: int
    batches: list[FlowBatch]
    captures: tuple[Array, list[str]]


class SpreadMeter(Meter):
    def __init__(
        self, workers: Workers, folder: Path, plan: BuildPlan, stream: Stream, storage: Storage, order: Order
    ) -> None:
        super().__init__(stream, plan.settings, plan.user_features, storage, order)
        self._workers, self._folder, self._plan = workers, folder, plan
        folder.mkdir(exist_ok=True)
        # A file's hash takes one pass from start to end, and decoding adds little to that.
        if len(stream.files) > len(stream.taps):
            self.decoding = self._decoded_by_workers

    def finished(
        self, parts: Iterable[Unmeasured], finish: Callable[[Measured], T], pool: ThreadPool
    ) -> Iterator[T]:
        under_way: deque[Path] = deque()

        def tasks() -> Iterator[Callable[[], T]]:
            for path in pool.in_order((partial(self._save, part) for part in parts), lambda: 0):
                under_way.append(path)
                yield partial(_finish, path, self._plan, self._storage.memory, finish)

        for result in self._workers.in_order(tasks()):
            under_way.popleft().unlink()
            yield result

    def _save(self, part: Unmeasured) -> Path:
        flow_ids = np.concatenate([np.sort(batch.flows["flow_id"]) for batch in part.batches])
        with (path := _new_file(self._folder)).open("wb") as file:
            array_files.save(_Flows(*part, self.captures(flow_ids)), file)
        return path

    def _decoded_by_workers(
        self, tap: Tap, files: Sequence[CaptureFile], accounts: list[FileAccount]
    ) -> Generator[DecodedChunk]:
        decode = partial(_decode, self._folder, self._settings, tap.number, tap.taps)
        with closing(self._workers.in_order(partial(decode, group) for group in _groups(files))) as results:
            for decoded in results:
                first_frame = accounts[-1].next_frame if accounts else 0
                if accounts and any(each.untimed or each.damage for each in decoded.accounts):
                    decoded.path.unlink()  # how these are read depends on the times before them
                    decoded, first_frame = decode([each.file for each in decoded.accounts], accounts), 0
                for account in decoded.accounts:
                    account.first_frame += first_frame
                accounts += decoded.accounts
                for each in _chunks_in(decoded.path, self._storage):
                    each.decoded.packets.records["position"] += first_frame * tap.taps
                    yield each


def _groups(files: Iterable[CaptureFile]) -> Iterator[list[CaptureFile]]:
    group, size = [], 0
    for file in files:
        group.append(file)
        if (size := size + (file.size or 0)) >= TASK_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _decode(
    folder: Path,
    settings: FlowSettings,
    tap_number: int,
    taps: int,
    files: list[CaptureFile],
    before: Sequence[FileAccount] = (),
) -> _DecodedFiles:
    reader, tap = reader_of(files, settings, [*before]), Tap(settings, None, tap_number, taps)
    with (path := _new_file(folder)).open("wb") as file:
        for chunk in reader.chunks():
            array_files.save(tap.decode(chunk), file)
    reader.check_complete()
    return _DecodedFiles(path, reader.accounts[len(before) :])


def _chunks_in(path: Path, storage: Storage) -> Iterator[DecodedChunk]:
    with path.open("rb") as file:
        while file.peek(1):
            yield array_files.load(DecodedChunk, file, storage)
    path.unlink()


def _finish(path: Path, plan: BuildPlan, memory: int, finish: Callable[[Measured], T]) -> T:
    storage = Storage(memory, 1, path.parent)
    with path.open("rb") as file:
        number, batches, captures = array_files.load(_Flows, file, storage)
    extras = extras_for(plan.settings, plan.user_features, storage)
    return finish(rows_of(number, batches, extras, lambda _flow_ids: captures, storage))


def _new_file(folder: Path) -> Path:
    return folder / secrets.token_hex(8)
