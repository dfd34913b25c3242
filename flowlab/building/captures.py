"""Captures become a dataset: a job for each stream, run on this machine's threads or on a cluster."""

import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Resources
from flowlab.base.output import whole_folder
from flowlab.base.parallel import ThreadPool, at_most
from flowlab.base.paths import StrPath
from flowlab.base.progress import Advance, log, progress
from flowlab.building.flaws import warn_of_flaws
from flowlab.building.gather import gather
from flowlab.building.plan import BuildPlan, ChoosePack
from flowlab.building.stream_job import StreamJob, resume_folder_for
from flowlab.dataset.entries import Manifest
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.frames import Edge
from flowlab.meter.capture.gaps import missing_slices
from flowlab.meter.capture.survey import Span, survey
from flowlab.meter.options import FlowOptions


def build_dataset(
    captures: list[Path],
    out: StrPath,
    metering: FlowOptions,
    resources: Resources,
    *,
    choose: ChoosePack = lambda _traffic: None,
    attempted: str = "keep",
    scheduler: str | None = None,
    resume: bool = False,
    force: bool = False,
    is_temporary: bool = False,
) -> Manifest:
    """`choose` is shown the traffic, and gives the pack that labels it. By default there is none."""
    storage = Storage(resources.memory, resources.jobs)
    files, passed_over = find_captures(captures)
    if files[0].size is None and (scheduler or resume):
        raise FlowlabError(
            f"{'--scheduler' if scheduler else '--resume'} cannot read from a pipe. Save the capture first."
        )
    with at_most(storage.threads), whole_folder(out, "dataset", force=force) as folder:
        plan = BuildPlan.of(files, metering, choose, attempted, storage)
        with resume_folder_for(out, resume=resume, is_temporary=is_temporary) as storage.folder:
            spans, repeats = survey(files, drops_repeats=not plan.labels_by_path)
            if scheduler:
                from flowlab.building.cluster import with_known_ends

                spans = with_known_ends(scheduler, spans)
            jobs = _jobs_for(spans, plan, storage)
            if kept := sum(len(job.streams) for job in jobs if job.is_done()):
                log.info(f"{kept:,} of {sum(len(job.streams) for job in jobs):,} streams are already built.")
            _finish(jobs, plan, storage, scheduler)
            # The survey only peeked at where each file ends. If it guessed wrong, some streams change.
            if len(spans) > 1 and (as_read := _as_read(spans, jobs)) != spans:
                spans, jobs = as_read, _jobs_for(as_read, plan, storage)
                _finish(jobs, plan, storage, scheduler)
            manifest = gather(
                folder, jobs, plan, passed_over + repeats, missing_slices(spans, repeats), storage.memory
            )
    warn_of_flaws(manifest["inputs"], manifest["notes"])
    return manifest


def _jobs_for(spans: list[Span], plan: BuildPlan, storage: Storage) -> list[StreamJob]:
    assert storage.folder
    return [StreamJob.of(streams, plan, storage.folder) for streams in plan.groups(spans, storage.threads)]


def _as_read(spans: list[Span], jobs: list[StreamJob]) -> list[Span]:
    ends = {file: Edge(*end) for job in jobs for file, end in zip(job.files, job.account().ends, strict=True)}
    return [span.ending_at(ends[span.file]) for span in spans]


def _finish(jobs: list[StreamJob], plan: BuildPlan, storage: Storage, scheduler: str | None) -> None:
    waiting = [job for job in jobs if not job.is_done()]
    if not waiting:
        return
    waiting.sort(key=lambda job: -job.size)  # a large one, left to last, would run alone
    with progress("Building", sum(job.size for job in waiting) or None, in_bytes=True) as advance:
        if scheduler:
            from flowlab.building.cluster import run_on_cluster

            run_on_cluster(scheduler, waiting, plan, storage.memory, advance)
        else:
            _run_here(waiting, plan, storage, advance)


def _run_here(jobs: list[StreamJob], plan: BuildPlan, storage: Storage, advance: Advance) -> None:
    """The unfinished streams share the threads by size. The first error stops them all."""
    threads, unfinished = storage.threads, sum(job.size for job in jobs)
    stopping = threading.Event()

    def advance_or_stop(amount: int) -> None:
        if stopping.is_set():
            raise CancelledError
        advance(amount)

    def run(job: StreamJob) -> None:
        nonlocal unfinished
        share = min(1 + threads * job.size // unfinished, threads) if unfinished else threads
        try:
            with suppress(CancelledError), at_most(share):
                advance_or_stop(0)
                job.run(plan, storage, share, advance_or_stop)
                unfinished -= job.size
        except BaseException:
            stopping.set()
            raise

    with ThreadPool(min(threads, len(jobs))) as pool:
        try:
            list(pool.in_order([partial(run, job) for job in jobs], lambda: len(jobs)))
        finally:
            stopping.set()
