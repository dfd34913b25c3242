"""Runs a build's jobs on this machine's threads, or on a Dask cluster."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import Advance
from flowlab.base.version import __version__
from flowlab.dataset.stream_job import Recipe, StreamJob

# Beyond this, a stream's threads wait for its assembler, which is one thread.
_THREADS_PER_STREAM = 8
_CONNECT_SECONDS = 10


def run_locally(jobs: list[StreamJob], recipe: Recipe, threads: int, advance: Advance) -> None:
    if len(jobs) == 1:
        jobs[0].run(recipe, min(threads, _THREADS_PER_STREAM), advance)
        return
    stopping = threading.Event()

    def advance_or_stop(amount: int) -> None:
        if stopping.is_set():
            raise CancelledError
        advance(amount)

    total = sum(job.size for job in jobs)
    with ThreadPoolExecutor(threads) as pool:
        try:
            running = []
            for job in sorted(jobs, key=lambda job: -job.size):  # a large one, left to last, would run alone
                share = min(1 + threads * job.size // total, threads, _THREADS_PER_STREAM)
                running.append(pool.submit(job.run, recipe, share, advance_or_stop))
            for future in as_completed(running):
                future.result()
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


def run_on_cluster(jobs: list[StreamJob], recipe: Recipe, address: str, advance: Advance) -> None:
    """Workers need this version of flowlab, and must see the captures and the output at the same paths."""
    try:
        import distributed
    except ImportError as error:
        raise FlowlabError(
            '--scheduler needs Dask. In flowlab\'s folder, run: pip install ".[dask]"'
        ) from error
    if any(file.size is None for job in jobs for file in job.stream.files):
        raise FlowlabError("A cluster cannot read from a pipe. Save the capture, or leave out --scheduler.")

    with distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        running = {
            client.submit(_run_on_worker, job, recipe, __version__, pure=False, priority=job.size): job
            for job in jobs
        }
        for future in distributed.as_completed(running, loop=client.loop):
            try:
                future.result()
            except (distributed.KilledWorker, CancelledError) as error:
                name = running[future].stream.files[0].name
                raise FlowlabError(f"The cluster lost the work on {name}: {error}") from error
            advance(running[future].size)


def _run_on_worker(job: StreamJob, recipe: Recipe, version: str) -> None:
    if version != __version__:
        raise FlowlabError(f"A worker has flowlab {__version__}. Install {version} on every worker.")
    for path in (recipe.workshop, *(file.path for file in job.stream.files)):
        if not path.exists():
            raise FlowlabError(
                f"A worker cannot see {path}. Put captures and --out on storage that all share."
            )
    job.run(recipe, 1)
