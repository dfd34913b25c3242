"""Finished jobs become one dataset."""

import os
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from flowlab.base.inventory import Inventory
from flowlab.building.plan import BuildPlan
from flowlab.building.stream_job import StreamAccount, StreamJob
from flowlab.dataset.entries import Manifest, PacketCounts
from flowlab.dataset.labelled import save_labelling
from flowlab.dataset.manifest import write_manifest
from flowlab.dataset.parts import FLOWS, Part, write_part
from flowlab.labels.engine.apply import label_table
from flowlab.labels.engine.tally import Tally
from flowlab.labels.traffic import folders_of_captures, folders_to_record
from flowlab.meter.assemble.flows import NO_FLOWS
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.files import PassedOver
from flowlab.meter.capture.gaps import Gap


def gather(
    folder: Path,
    jobs: list[StreamJob],
    plan: BuildPlan,
    passed_over: list[PassedOver],
    gaps: list[Gap],
    memory: int,
) -> Manifest:
    accounts = [job.account() for job in jobs]
    (folder / FLOWS).mkdir()
    parts = [part for account in accounts for part in account.written.parts]
    has_counts = "context" in plan.settings.features
    if has_counts:
        parts = _with_counts(jobs, folder, memory)
    Inventory("dataset", {f"{FLOWS}/{part['name']}": part["xxh3_128"] for part in parts}).write(folder)
    folders = folders_of_captures(file for job in jobs for file in job.files)
    inputs = (entry for account in accounts for entry in account.inputs)
    manifest = write_manifest(
        folder,
        {
            **plan.manifest_entries(),
            "packets": _packet_counts(accounts),
            "notes": {name: sum(each.notes[name] for each in accounts) for name in accounts[0].notes},
            **save_labelling(folder, plan.pack, Tally.total(each.written.tally for each in accounts)),
            "inputs": sorted(inputs, key=lambda entry: entry["stream"]),
            "class_folders": folders_to_record(folders, plan.pack),
            "passed_over": [entry._asdict() for entry in passed_over],
            "missing_slices": gaps,
            "parts": parts or [_empty_part(folder, jobs[0], plan)],
        },
    )
    # Last, so that a full disk leaves them where --resume finds them.
    for job, account in zip(jobs, accounts, strict=True):
        for part in () if has_counts else account.written.parts:
            (job.folder / FLOWS / part["name"]).rename(folder / FLOWS / part["name"])
    return manifest


def _with_counts(jobs: list[StreamJob], folder: Path, memory: int) -> list[Part]:
    """Counts across flows need all the streams' flows, so each part is written once more."""
    from flowlab.context.contacts import COLUMNS
    from flowlab.context.counting import Counted

    paths = [job.folder / FLOWS / part["name"] for job in jobs for part in job.account().written.parts]
    counted, parts, offset = Counted((_read(path, list(COLUMNS)) for path in paths), memory), [], 0
    for path in paths:
        flows, (stream, number) = counted.added_to(_read(path), offset), map(int, path.stem.split("-")[1:])
        parts.append(write_part(folder, flows, stream, number))
        offset += len(flows)
    return parts


def _read(part: Path, columns: list[str] | None = None) -> pa.Table:
    with pa.OSFile(os.fsencode(part)) as file:
        return pq.ParquetFile(file).read(columns)


def _packet_counts(accounts: list[StreamAccount]) -> PacketCounts:
    """The three are counted in different places, so that a lost packet cannot go unnoticed."""
    read = sum(entry["packets"] for account in accounts for entry in account.inputs)
    in_flows = sum(account.in_flows for account in accounts)
    skipped = sum((Counter(account.skipped) for account in accounts), Counter[str]())
    if read != in_flows + skipped.total():
        raise AssertionError(f"{read} packets were read, but {in_flows} are in flows and {skipped} skipped")
    return {"read": read, "in_flows": in_flows, "skipped": dict(sorted(skipped.items()))}


def _empty_part(folder: Path, job: StreamJob, plan: BuildPlan) -> Part:
    """Even a dataset without flows has its columns."""
    nothing = plan.meter(job.streams, Storage()).measure(0, [NO_FLOWS])
    flows = label_table(nothing.table, None).table
    if "context" in plan.settings.features:
        from flowlab.context.counting import Counted

        flows = Counted([]).added_to(flows, 0)
    return write_part(folder, flows, 0, 0)
