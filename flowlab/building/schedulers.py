"""Runs a build's jobs on this machine's threads. `cluster` runs them on Dask."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial

from flowlab.base.parallel import ThreadPool
from flowlab.base.progress import Advance
from flowlab.building.plan import BuildPlan
from flowlab.building.stream_job import StreamJob
from flowlab.meter.assemble.storage import Storage

Scheduler = Callable[[list[StreamJob], BuildPlan, Advance], None]


def run_locally(storage: Storage, jobs: list[StreamJob], plan: BuildPlan, advance: Advance) -> None:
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
            with suppress(CancelledError):
                advance_or_stop(0)
                job.run(plan, storage, share, advance_or_stop)
                unfinished -= job.size
        except BaseException:
            stopping.set()
            raise

    largest_first = sorted(jobs, key=lambda job: -job.size)  # a large one, left to last, would run alone
    with ThreadPool(min(threads, len(jobs))) as pool:
        try:
            list(pool.in_order([partial(run, job) for job in largest_first], lambda: len(jobs)))
        finally:
            stopping.set()
