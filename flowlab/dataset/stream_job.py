"""The unit of a build: one stream becomes Parquet parts and an account, in a folder of its own.

A job's folder is named after everything that decides its result and appears whole, so a job that has
been done, here or on another machine, is never done again.
"""

import json
import shutil
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

import xxhash

from flowlab.base.progress import Advance
from flowlab.base.settings import FlowSettings
from flowlab.base.version import __version__
from flowlab.capture.streams import Stream
from flowlab.dataset.parts import Part, write_part
from flowlab.features.meter import Measured, Meter
from flowlab.labels.apply import label_table
from flowlab.labels.pack import Pack
from flowlab.labels.tally import Tally

ACCOUNT = "account.json"


class StreamAccount(TypedDict):
    inputs: list[dict[str, Any]]  # as the manifest lists them
    last_times: list[int]  # of each input
    in_flows: int
    skipped: dict[str, int]
    notes: dict[str, int]
    parts: list[Part]
    tally: dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """What all the jobs of a build have in common."""

    settings: FlowSettings
    pack: Pack | None
    attempted: str
    workshop: Path


@dataclass(frozen=True)
class StreamJob:
    stream: Stream
    folder: Path

    @classmethod
    def of(cls, stream: Stream, recipe: Recipe) -> "StreamJob":
        digest = xxhash.xxh3_128(ascii((__version__, stream, recipe.settings, recipe.attempted)).encode())
        for contents in recipe.pack.files.values() if recipe.pack else ():
            digest.update(contents)
        return cls(stream, recipe.workshop / digest.hexdigest())

    @property
    def size(self) -> int:
        return sum(file.size or 0 for file in self.stream.files)

    def is_done(self) -> bool:
        return (self.folder / ACCOUNT).is_file()

    def account(self) -> StreamAccount:
        return json.loads((self.folder / ACCOUNT).read_bytes())  # type: ignore[no-any-return]

    def run(self, recipe: Recipe, jobs: int, advance: Advance = lambda _bytes: None) -> None:
        if self.is_done():  # a worker may finish a job, and die before it can say so
            return
        draft = Path(tempfile.mkdtemp(prefix="unfinished-", dir=recipe.workshop))
        try:
            account = self._fill(draft, recipe, jobs, advance)
            (draft / ACCOUNT).write_text(json.dumps(account), encoding="ascii")
            if not self.is_done():
                shutil.rmtree(self.folder, ignore_errors=True)
                draft.rename(self.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _fill(self, folder: Path, recipe: Recipe, jobs: int, advance: Advance) -> StreamAccount:
        meter = Meter(self.stream, recipe.settings)
        with closing(meter.run(partial(self._label_and_write, folder, recipe), jobs, advance)) as results:
            written = list(results)
        return StreamAccount(
            inputs=meter.inputs,
            last_times=[account.last_time for account in meter.packets.accounts],
            in_flows=meter.packets_in_flows,
            skipped=meter.skipped,
            notes=meter.notes,
            parts=[part for part, _ in written],
            tally=vars(sum((tally for _, tally in written), Tally())),
        )

    def _label_and_write(self, folder: Path, recipe: Recipe, measured: Measured) -> tuple[Part, Tally]:
        labelled = label_table(measured.table, recipe.pack, recipe.attempted, measured.addresses)
        return write_part(folder, labelled.table, self.stream.number, measured.number), labelled.tally


def tally_of(account: StreamAccount) -> Tally:
    counts: dict[str, Any] = {
        name: Counter(count) if isinstance(count, dict) else count for name, count in account["tally"].items()
    }
    return Tally(**counts)
