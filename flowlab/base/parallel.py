"""Threads that hand their results back in order. Kernels release the GIL, so threads are enough."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from flowlab.base.errors import FlowlabError

T = TypeVar("T")


def job_count(jobs: int | None) -> int:
    """What `--jobs` asks for: by default, the cores that this process may use."""
    if jobs is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if jobs < 1:
        raise FlowlabError(f"--jobs is {jobs}; give 1 or more.")
    return jobs


def in_order(tasks: Iterable[Callable[[], T]], jobs: int, *, ahead: int = 1) -> Generator[T]:
    """Run tasks on threads, and draw at most `jobs + ahead` of them before their results are taken."""
    if jobs == 1:
        yield from (task() for task in tasks)
        return
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(jobs, thread_name_prefix="flowlab") as pool:
        for task in tasks:
            running.append(pool.submit(task))
            del task  # its inputs may be large
            while running and (len(running) >= jobs + ahead or running[0].done()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class Turn:
    """Lets parallel tasks pass through one stretch of code in the order in which they were made."""

    def __init__(self, after: "Turn | None" = None) -> None:
        self._previous = after._over if after else threading.Lock()
        self._over: threading.Lock = threading.Lock()
        self._over.acquire()

    def __enter__(self) -> None:
        self._previous.acquire()

    def __exit__(self, *_: object) -> None:
        self._over.release()
