"""One long stream on many machines. Workers decode its slices and write its parts; this one assembles.

The steps are those of a local build, so the bytes are too. Packets travel in files of the shared folder.
"""

import secrets
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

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

A = TypeVar("A")
T = TypeVar("T")

TASK_BYTES = 2**26  # smaller slices share a task


class Workers(Protocol):
    def mapping(self, function: Callable[[A], T]) -> Callable[[Iterable[A]], Generator[T]]:
        """As `partial(map, function)`, but elsewhere. A call may be made twice, if its worker dies."""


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
        self._finish_all: Callable[[Iterable[Path]], Generator[Any]] | None = None
        folder.mkdir(exist_ok=True)
        # A file's hash takes one pass from start to end, and decoding adds little to that.
        if len(stream.files) > len(stream.taps):
            self.decoding = self._decoded_by_workers

    def finished(
        self, parts: Iterable[Unmeasured], finish: Callable[[Measured], T], pool: ThreadPool
    ) -> Iterator[T]:
        if not self._finish_all:  # the plan may hold a large table of truth, so it is sent only once
            self._finish_all = self._workers.mapping(
                partial(_finish, self._plan, self._storage.memory, finish)
            )
        under_way: deque[Path] = deque()

        def saved() -> Iterator[Path]:
            for path in pool.in_order((partial(self._save, part) for part in parts), lambda: 0):
                under_way.append(path)
                yield path

        for result in self._finish_all(saved()):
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
        with closing(self._workers.mapping(decode)(_groups(files))) as results:
            for decoded in results:
                shift = accounts[-1].next_frame if accounts else 0  # a worker numbers its frames from 0
                if accounts and any(each.untimed or each.damage for each in decoded.accounts):
                    decoded.path.unlink()  # how these are read depends on the times before them
                    decoded = decode([each.file for each in decoded.accounts], accounts)
                    shift = 0
                accounts += (replace(each, first_frame=each.first_frame + shift) for each in decoded.accounts)
                for each in _chunks_in(decoded.path, self._storage):
                    each.decoded.packets.records["position"] += shift * tap.taps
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


def _finish(plan: BuildPlan, memory: int, finish: Callable[[Measured], T], path: Path) -> T:
    storage = Storage(memory, 1, path.parent)
    with path.open("rb") as file:
        number, batches, captures = array_files.load(_Flows, file, storage)
    extras = extras_for(plan.settings, plan.user_features, storage)
    return finish(rows_of(number, batches, extras, lambda _flow_ids: captures, storage))


def _new_file(folder: Path) -> Path:
    return folder / secrets.token_hex(8)
