"""flowlab build"""

from functools import partial

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Resources, takes_options
from flowlab.base.output import whole_folder
from flowlab.base.parallel import at_most
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.base.progress import log, progress
from flowlab.building.flaws import warn_of_flaws
from flowlab.building.gather import gather
from flowlab.building.plan import BuildPlan
from flowlab.building.resume import resume_folder_for
from flowlab.building.schedulers import Scheduler, run_locally
from flowlab.building.stream_job import StreamJob
from flowlab.dataset.entries import Manifest
from flowlab.labels.options import RuleOptions
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.gaps import missing_slices
from flowlab.meter.capture.span import Edge
from flowlab.meter.capture.survey import Span, survey
from flowlab.meter.options import FlowOptions
from flowlab.report.notebook import with_tables
from flowlab.tables.options import ReadOptions


@takes_options
def build(
    captures: Paths = (),
    *,
    out: StrPath,
    pcap_dir: Paths | None = None,
    labelling: RuleOptions,
    options: ReadOptions,
    metering: FlowOptions,
    resources: Resources,
    scheduler: str | None = None,
    resume: bool = False,
    force: bool = False,
) -> Manifest:
    """Turn captures, or folders of them, into a labelled dataset. Returns its manifest.

    `rules=None` leaves the flows unlabelled. `features` lists names of sets, and functions under
    `flowlab.feature`. `memory` is bytes, or text such as "800MB".
    """
    storage = Storage(resources.memory, resources.jobs)
    files, passed_over = find_captures(path_list(captures) + path_list(pcap_dir or ()))
    if files[0].size is None and (scheduler or resume):
        raise FlowlabError(
            f"{'--scheduler' if scheduler else '--resume'} cannot read from a pipe. Save the capture first."
        )

    with at_most(storage.threads), whole_folder(out, "dataset", force=force) as folder:
        plan = BuildPlan.of(files, labelling, options, metering, storage)
        with resume_folder_for(out, resume=resume) as resume_folder:
            storage.folder = resume_folder
            spans, repeats = survey(files, drops_repeats=not plan.labels_by_path)
            run: Scheduler = partial(run_locally, storage)
            if scheduler:
                from flowlab.building import cluster

                spans, run = (
                    cluster.with_known_ends(scheduler, spans),
                    partial(cluster.run, scheduler, storage),
                )

            def jobs_for(spans: list[Span]) -> list[StreamJob]:
                return [
                    StreamJob.of(each, plan, resume_folder) for each in plan.streams(spans, storage.threads)
                ]

            planned = jobs_for(spans)
            if kept := sum(job.is_done() for job in planned):
                log.info(f"{kept:,} of {len(planned):,} streams are already built.")
            _finish(planned, plan, run)
            # The survey only peeked at where each file ends. If it guessed wrong, some streams change.
            if len(spans) > 1 and (as_read := _as_read(spans, planned)) != spans:
                spans, planned = as_read, jobs_for(as_read)
                _finish(planned, plan, run)
            manifest = gather(folder, planned, plan, passed_over + repeats, missing_slices(spans, repeats))
    warn_of_flaws(manifest["inputs"], manifest["notes"])
    return with_tables(manifest)


def _finish(jobs: list[StreamJob], plan: BuildPlan, run: Scheduler) -> None:
    if waiting := [job for job in jobs if not job.is_done()]:
        with progress("Building", sum(job.size for job in waiting) or None, in_bytes=True) as advance:
            run(waiting, plan, advance)


def _as_read(spans: list[Span], jobs: list[StreamJob]) -> list[Span]:
    ends = {
        file: Edge(*end)
        for job in jobs
        for file, end in zip(job.stream.files, job.account().ends, strict=True)
    }
    return [span.ending_at(ends[span.file]) for span in spans]
