"""The unit of a build: one stream becomes Parquet parts and an account, in a folder of its own.

A job's folder is named after everything that decides its result and appears whole, so a job that has
been done, here or on another machine, is never done again.
"""

import json
import secrets
import shutil
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

import xxhash

from flowlab.base.progress import Advance
from flowlab.building.flaws import inputs_of
from flowlab.building.plan import BuildPlan
from flowlab.dataset.manifest import Input
from flowlab.dataset.parts import FLOWS, Part, write_part
from flowlab.labels.engine.tally import Tally
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.streams import Stream
from flowlab.meter.meter import Meter, OutOfOrder
from flowlab.meter.rows import Measured

ACCOUNT = "account.json"


class StreamAccount(TypedDict):
    inputs: list[Input]
    ends: list[tuple[int, int]]  # of each input
    in_flows: int
    skipped: dict[str, int]
    notes: dict[str, int]
    parts: list[Part]
    tally: dict[str, Any]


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
        self, plan: BuildPlan, storage: Storage, jobs: int, advance: Advance = lambda _bytes: None
    ) -> None:
        if self.is_done():  # a worker may finish a job, and die before it can say so
            return
        draft = self.folder.with_name(f"unfinished-{secrets.token_hex(8)}")
        draft.mkdir()
        try:
            account = self._fill(draft, plan, storage, jobs, advance)
            (draft / ACCOUNT).write_text(json.dumps(account), encoding="ascii")
            draft.rename(self.folder)
        except OSError:
            if not self.is_done():  # a worker that was given up for dead may have got there first
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _fill(
        self, folder: Path, plan: BuildPlan, storage: Storage, jobs: int, advance: Advance
    ) -> StreamAccount:
        with suppress(OutOfOrder):
            return self._measure(plan.meter(self.stream, storage, "hoped for"), folder, plan, jobs, advance)
        shutil.rmtree(folder / FLOWS, ignore_errors=True)
        return self._measure(plan.meter(self.stream, storage, "lacking"), folder, plan, jobs, advance)

    def _measure(
        self, meter: Meter, folder: Path, plan: BuildPlan, jobs: int, advance: Advance
    ) -> StreamAccount:
        with closing(meter.run(partial(self._label_and_write, folder, plan), jobs, advance)) as results:
            written = list(results)
        return StreamAccount(
            inputs=[*inputs_of(self.stream, meter.packets.accounts)],
            ends=[account.end for account in meter.packets.accounts],
            in_flows=meter.assembler.packets_in_flows,
            skipped=meter.skipped,
            notes=meter.notes,
            parts=[part for part, _ in written if part],
            tally=vars(sum((tally for _, tally in written), Tally())),
        )

    def _label_and_write(
        self, folder: Path, plan: BuildPlan, measured: Measured
    ) -> tuple[Part | None, Tally]:
        if not len(measured.table):
            return None, Tally()
        labelled = plan.label(measured)
        return write_part(folder, labelled.table, self.stream.number, measured.number), labelled.tally


def read_account(folder: Path) -> StreamAccount:
    return json.loads((folder / ACCOUNT).read_bytes())  # type: ignore[no-any-return]


def tally_of(account: StreamAccount) -> Tally:
    counts: dict[str, Any] = {
        name: Counter(count) if isinstance(count, dict) else count for name, count in account["tally"].items()
    }
    return Tally(**counts)
