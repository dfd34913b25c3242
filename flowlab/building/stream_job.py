"""The unit of a build: one stream, or a group of small ones, becomes Parquet parts and an account.

A job's folder is named after everything that decides its result and appears whole, so a job that has
been done, here or on another machine, is never done again. Until then it works in a draft folder.
"""

import json
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import xxhash

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.base.progress import Advance, log
from flowlab.building.flaws import inputs_of
from flowlab.building.plan import BuildPlan
from flowlab.dataset.entries import Input
from flowlab.dataset.parts import Part, write_part
from flowlab.dataset.stored import checked_part
from flowlab.labels.engine.tally import Tally
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.streams import Stream
from flowlab.meter.meter import Meter, OutOfOrder
from flowlab.meter.rows import Measured

ACCOUNT = "account.json"


@dataclass
class Written:
    """Some parts, and what labelling did to their flows, in a form that JSON can hold."""

    parts: list[Part] = field(default_factory=list)
    counts: dict[str, Any] = field(default_factory=dict)

    @property
    def tally(self) -> Tally:
        counts: dict[str, Any] = {
            name: Counter(count) if isinstance(count, dict) else count for name, count in self.counts.items()
        }
        return Tally(**counts)

    def add(self, later: "Written") -> None:
        self.parts += later.parts
        self.counts = vars(self.tally + later.tally)


class StreamAccount(NamedTuple):
    inputs: list[Input]
    ends: list[tuple[int, int]]  # of each input
    in_flows: int
    skipped: dict[str, int]
    notes: dict[str, int]
    written: Written


@dataclass(frozen=True)
class StreamJob:
    streams: tuple[Stream, ...]
    folder: Path

    @classmethod
    def of(cls, streams: tuple[Stream, ...], plan: BuildPlan, resume_folder: Path) -> "StreamJob":
        return cls(streams, resume_folder / xxhash.xxh3_128_hexdigest(ascii((streams, plan.digest)).encode()))

    @property
    def size(self) -> int:
        return sum(stream.size for stream in self.streams)

    @property
    def files(self) -> list[CaptureFile]:
        return [file for stream in self.streams for file in stream.files]

    def is_done(self) -> bool:
        return (self.folder / ACCOUNT).is_file()

    def account(self) -> StreamAccount:
        return read_account(self.folder)

    def run(
        self, plan: BuildPlan, storage: Storage, jobs: int, advance: Advance = lambda _bytes: None
    ) -> None:
        if self.is_done():  # a worker may finish a job, and die before it can say so
            return
        try:
            self._build(plan.meter(self.streams, storage, "hoped for"), plan, jobs, advance)
            return
        except OutOfOrder:
            pass  # the exception holds that meter's packets until this block is left
        self._build(plan.meter(self.streams, storage, "lacking"), plan, jobs, advance)

    def _build(self, meter: Meter, plan: BuildPlan, jobs: int, advance: Advance) -> None:
        draft = self.folder.with_name(f"{self.folder.name}-{secrets.token_hex(8)}")
        draft.mkdir()
        written, write = Written(), partial(_label_and_write, draft, plan, self.streams[0].number)
        try:
            with closing(meter.run(write, jobs, advance)) as results:
                for each in results:
                    written.add(each)
            account = msgspec.to_builtins(_account_of(meter, written))
            (draft / ACCOUNT).write_text(json.dumps(account), encoding="ascii")
            draft.rename(self.folder)
        except OSError:
            if not self.is_done():  # a worker that was given up for dead may have got there first
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _label_and_write(folder: Path, plan: BuildPlan, stream: int, measured: Measured) -> Written:
    if not len(measured.table):
        return Written()
    labelled = plan.label(measured)
    return Written([write_part(folder, labelled.table, stream, measured.number)], vars(labelled.tally))


def _account_of(meter: Meter, written: Written) -> StreamAccount:
    return StreamAccount(
        inputs=[*inputs_of(meter.streams, meter.accounts)],
        ends=[account.end for account in meter.accounts],
        in_flows=meter.packets_in_flows,
        skipped=meter.skipped,
        notes=meter.notes,
        written=written,
    )


def read_account(folder: Path) -> StreamAccount:
    return msgspec.convert(json.loads((folder / ACCOUNT).read_bytes()), StreamAccount)


@contextmanager
def resume_folder_for(out: StrPath, *, resume: bool, is_temporary: bool = False) -> Iterator[Path]:
    """A hidden folder for the jobs. It outlives a failed build only if it holds finished work."""
    target = Path(out).resolve()
    resume_folder = target.with_name(f".{target.name}.resume")
    resume_folder.mkdir(parents=True, exist_ok=True)
    _keep_only(resume_folder, lambda folder: resume and _is_intact(folder))
    try:
        yield resume_folder
    except BaseException:
        if not is_temporary and _keep_only(resume_folder, lambda folder: (folder / ACCOUNT).is_file()):
            log.info("Part of the work is done. Add --resume to the same command to keep it.")
        else:
            shutil.rmtree(resume_folder, ignore_errors=True)
        raise
    shutil.rmtree(resume_folder, ignore_errors=True)


def _keep_only(resume_folder: Path, is_kept: Callable[[Path], bool]) -> bool:
    """Returns whether anything was kept."""
    folders = {folder: is_kept(folder) for folder in resume_folder.glob("*")}
    for folder in filterfalse(folders.get, folders):
        shutil.rmtree(folder, ignore_errors=True)
    return any(folders.values())


def _is_intact(folder: Path) -> bool:
    """After a power cut, a file may have its name and not its bytes."""
    try:
        for part in read_account(folder).written.parts:
            checked_part(folder, part)
    except (OSError, ValueError, msgspec.ValidationError, FlowlabError):
        return False
    return True
