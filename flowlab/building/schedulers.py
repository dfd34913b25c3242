"""Runs a build's jobs on this machine's threads. `cluster` runs them on Dask."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed

from flowlab.base.progress import Advance
from flowlab.building.plan import BuildPlan
from flowlab.building.stream_job import StreamJob

Scheduler = Callable[[list[StreamJob], BuildPlan, Advance], None]

# Beyond this, a stream's threads wait for its assembler, which is one thread.
_THREADS_PER_STREAM = 8


def run_locally(threads: int, jobs: list[StreamJob], plan: BuildPlan, advance: Advance) -> None:
    if len(jobs) == 1:
        jobs[0].run(plan, min(threads, _THREADS_PER_STREAM), advance)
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
                running.append(pool.submit(job.run, plan, share, advance_or_stop))
            for future in as_completed(running):
                future.result()
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
