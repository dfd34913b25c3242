"""flowlab build"""

from functools import partial
from pathlib import Path
from typing import Unpack

from flowlab.base.errors import FlowlabError
from flowlab.base.output import whole_folder
from flowlab.base.parallel import job_count
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.base.progress import log, progress
from flowlab.building.gather import gather
from flowlab.building.plan import BuildPlan, FlowOptions
from flowlab.building.resume import resume_folder_for
from flowlab.building.schedulers import Scheduler, run_locally
from flowlab.building.stream_job import StreamJob
from flowlab.dataset.manifest import Manifest
from flowlab.labels.language.load import DEFAULT_PACK
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.span import Edge
from flowlab.meter.capture.streams import plan_streams
from flowlab.meter.capture.survey import Span, survey
from flowlab.meter.features.choice import FeatureChoice
from flowlab.meter.meter import warn_of_flaws


def build(
    captures: Paths = (),
    *,
    out: StrPath,
    pcap_dir: Paths | None = None,
    rules: StrPath | None = DEFAULT_PACK,
    features: FeatureChoice = (),
    attempted: str = "keep",
    jobs: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    force: bool = False,
    **options: Unpack[FlowOptions],
) -> Manifest:
    """Turn captures, or folders of them, into a labelled dataset. Returns its manifest.

    `rules=None` leaves the flows unlabelled. `features` lists names of sets, and functions under
    `flowlab.feature`. The `options` are those of `flowlab build`, with the same defaults: `idle_timeout`,
    `active_timeout`, `tunnels`, `keep_duplicates`, `merge` and `salvage`.
    """
    threads = job_count(jobs)
    plan = BuildPlan.of(rules, features, attempted, **options)
    files, passed_over = find_captures(path_list(captures) + path_list(pcap_dir or ()))
    if files[0].size is None and (scheduler or resume):
        raise FlowlabError(
            f"{'--scheduler' if scheduler else '--resume'} cannot read from a pipe. Save the capture first."
        )

    with (
        whole_folder(out, "dataset", force=force) as folder,
        resume_folder_for(out, resume=resume) as resume_folder,
    ):
        spans, repeats = survey(files)
        run: Scheduler = partial(run_locally, threads)
        if scheduler:
            from flowlab.building import cluster

            spans, run = cluster.with_known_ends(scheduler, spans), partial(cluster.run, scheduler)
        done = _build_streams(spans, plan, resume_folder, run)
        # The survey only peeked at where each file ends. If it guessed wrong, some streams change.
        if len(spans) > 1 and (as_read := _as_read(spans, done)) != spans:
            done = _build_streams(as_read, plan, resume_folder, run)
        manifest = gather(folder, done, plan, passed_over + repeats)
    for entry in manifest["inputs"]:
        warn_of_flaws(entry)
    return manifest


def _build_streams(
    spans: list[Span], plan: BuildPlan, resume_folder: Path, run: Scheduler
) -> list[StreamJob]:
    jobs = [StreamJob.of(stream, plan, resume_folder) for stream in plan_streams(spans, plan.settings)]
    if waiting := [job for job in jobs if not job.is_done()]:
        if len(waiting) < len(jobs):
            log.info(f"{len(jobs) - len(waiting):,} of {len(jobs):,} streams are already built.")
        with progress("Building", sum(job.size for job in waiting) or None, in_bytes=True) as advance:
            run(waiting, plan, advance)
    return jobs


def _as_read(spans: list[Span], jobs: list[StreamJob]) -> list[Span]:
    ends = {
        file: Edge(*end)
        for job in jobs
        for file, end in zip(job.stream.files, job.account()["ends"], strict=True)
    }
    return [span.ending_at(ends[span.file]) for span in spans]
