"""flowlab build"""

from flowlab.base.output import whole_folder
from flowlab.base.parallel import job_count
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.base.progress import log, progress
from flowlab.base.settings import FlowSettings
from flowlab.capture.files import find_captures
from flowlab.capture.streams import plan_streams
from flowlab.capture.survey import Span, survey
from flowlab.dataset.built import gather
from flowlab.dataset.manifest import Manifest
from flowlab.dataset.schedulers import run_locally, run_on_cluster
from flowlab.dataset.stream_job import Recipe, StreamJob
from flowlab.dataset.workshop import workshop_for
from flowlab.features.meter import warn_of_flaws
from flowlab.labels.apply import check_attempted_mode
from flowlab.labels.load import DEFAULT_PACK, load_pack


def build(
    captures: Paths = (),
    *,
    out: StrPath,
    pcap_dir: Paths | None = None,
    rules: StrPath | None = DEFAULT_PACK,
    idle_timeout: float = 30,
    active_timeout: float = 120,
    attempted: str = "keep",
    tunnels: bool = True,
    drop_duplicates: bool = False,
    merge: bool = False,
    salvage: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    force: bool = False,
) -> Manifest:
    """Turn captures, or folders of them, into a labelled dataset. Returns its manifest.

    The options are those of `flowlab build`; `rules=None` leaves the flows unlabelled.
    """
    check_attempted_mode(attempted)
    threads = job_count(jobs)
    pack = load_pack(rules or "none")
    settings = FlowSettings(
        idle_timeout=float(idle_timeout),
        active_timeout=float(active_timeout),
        tunnels=tunnels,
        drop_duplicates=drop_duplicates,
        merge=merge,
        salvage=salvage,
    )
    files, passed_over = find_captures(path_list(captures) + path_list(pcap_dir or ()))

    with whole_folder(out, force=force) as folder, workshop_for(out, resume=resume) as workshop:
        recipe = Recipe(settings, pack, attempted, workshop)
        spans, repeats = survey(files)
        done = _build_streams(spans, recipe, threads, scheduler)
        # The survey only peeked at where each file ends. If it guessed wrong, some streams change.
        done = _build_streams(_as_read(spans, done), recipe, threads, scheduler)
        manifest = gather(folder, done, recipe, passed_over + repeats)
    for entry in manifest["inputs"]:
        warn_of_flaws(entry)
    return manifest


def _build_streams(spans: list[Span], recipe: Recipe, threads: int, scheduler: str | None) -> list[StreamJob]:
    jobs = [StreamJob.of(stream, recipe) for stream in plan_streams(spans, recipe.settings)]
    if waiting := [job for job in jobs if not job.is_done()]:
        if len(waiting) < len(jobs):
            log.info(f"{len(jobs) - len(waiting):,} of {len(jobs):,} streams are already built.")
        with progress("Building", sum(job.size for job in waiting) or None, in_bytes=True) as advance:
            if scheduler:
                run_on_cluster(waiting, recipe, scheduler, advance)
            else:
                run_locally(waiting, recipe, threads, advance)
    return jobs


def _as_read(spans: list[Span], jobs: list[StreamJob]) -> list[Span]:
    last_times = {
        file: time
        for job in jobs
        for file, time in zip(job.stream.files, job.account()["last_times"], strict=True)
    }
    return [Span(span.file, span.first, last_times[span.file]) for span in spans]
