"""The unit of a build: one stream becomes Parquet parts and an account, in a folder of its own.

A job's folder is named after everything that decides its result and appears whole, so a job that has
been done, here or on another machine, is never done again. Until then it works in a draft folder.
"""

import json
import secrets
import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import xxhash

from flowlab.base.progress import Advance, log
from flowlab.building.checkpoints import CHECKPOINT_FILES, DraftCheckpoints
from flowlab.building.flaws import inputs_of
from flowlab.building.plan import BuildPlan
from flowlab.building.written import Written, label_and_write
from flowlab.dataset.entries import Input
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.streams import Stream
from flowlab.meter.meter import Meter, Order, OutOfOrder

ACCOUNT = "account.json"

NewMeter = Callable[[Stream, Storage, Order], Meter]


class StreamAccount(NamedTuple):
    inputs: list[Input]
    ends: list[tuple[int, int]]  # of each input
    in_flows: int
    skipped: dict[str, int]
    notes: dict[str, int]
    written: Written


@dataclass(frozen=True)
class StreamJob:
    stream: Stream
    folder: Path

    @classmethod
    def of(cls, stream: Stream, plan: BuildPlan, resume_folder: Path) -> "StreamJob":
        return cls(stream, resume_folder / xxhash.xxh3_128_hexdigest(ascii((stream, plan.digest)).encode()))

    @property
    def size(self) -> int:
        return sum(file.size or 0 for file in self.stream.files)

    def is_done(self) -> bool:
        return (self.folder / ACCOUNT).is_file()

    def account(self) -> StreamAccount:
        return read_account(self.folder)

    def run(
        self,
        plan: BuildPlan,
        storage: Storage,
        jobs: int,
        advance: Advance = lambda _bytes: None,
        new_meter: NewMeter | None = None,
    ) -> None:
        if self.is_done():  # a worker may finish a job, and die before it can say so
            return
        for order in ("hoped for", "lacking"):
            draft = self._new_draft()
            try:
                meter = (new_meter or plan.meter)(self.stream, storage, order)
                self._build(meter, draft, plan, storage, jobs, advance)
                break
            except OutOfOrder:
                shutil.rmtree(draft, ignore_errors=True)

    def _new_draft(self) -> Path:
        """It takes over an earlier run's that has a checkpoint, and from then on that run cannot write."""
        draft = self.folder.with_name(f"{self.folder.name}-{secrets.token_hex(8)}")
        for checkpoint in self.folder.parent.glob(f"{self.folder.name}-*/{CHECKPOINT_FILES}"):
            with suppress(FileNotFoundError):
                return checkpoint.parent.rename(draft)
        draft.mkdir()
        return draft

    def _build(
        self, meter: Meter, draft: Path, plan: BuildPlan, storage: Storage, jobs: int, advance: Advance
    ) -> None:
        checkpoints, write = (
            DraftCheckpoints(draft),
            partial(label_and_write, draft, plan, self.stream.number),
        )
        if checkpoints.restore(meter, storage):
            flows = checkpoints.written.tally.flows
            log.info(
                f"{self.stream.files[0].name}: going on from a checkpoint, with {flows:,} flows written."
            )
        try:
            with closing(meter.run(write, jobs, advance, checkpoints)) as results:
                for written in results:
                    checkpoints.written.add(written)
            account = msgspec.to_builtins(_account_of(meter, checkpoints.written))
            (draft / ACCOUNT).write_text(json.dumps(account), encoding="ascii")
            checkpoints.discard()
            draft.rename(self.folder)
        except OSError:
            if not self.is_done():  # a worker that was given up for dead may have got there first
                raise


def _account_of(meter: Meter, written: Written) -> StreamAccount:
    return StreamAccount(
        inputs=[*inputs_of(meter.stream, meter.packets.accounts)],
        ends=[account.end for account in meter.packets.accounts],
        in_flows=meter.assembler.held.packets_in_flows,
        skipped=meter.skipped,
        notes=meter.notes,
        written=written,
    )


def read_account(folder: Path) -> StreamAccount:
    return msgspec.convert(json.loads((folder / ACCOUNT).read_bytes()), StreamAccount)
