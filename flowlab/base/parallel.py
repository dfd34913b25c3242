"""Threads that hand their results back in order. Kernels release the GIL, so threads are enough."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from flowlab.base.errors import FlowlabError

T = TypeVar("T")

_PATIENCE = 0.1  # seconds between looks at whether a wait was called off
_limit: ContextVar[int | None] = ContextVar("jobs", default=None)


@contextmanager
def at_most(jobs: int) -> Iterator[None]:
    """Within this block, and in the tasks that it starts, `job_count(None)` is `jobs`."""
    token = _limit.set(jobs)
    try:
        yield
    finally:
        _limit.reset(token)


def job_count(jobs: int | None) -> int:
    """What `--jobs` asks for: by default, the cores that this process may use."""
    jobs = _limit.get() if jobs is None else jobs
    if jobs is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if jobs < 1:
        raise FlowlabError(f"--jobs is {jobs}; give 1 or more.")
    return jobs


def in_order(tasks: Iterable[Callable[[], T]], jobs: int, *, ahead: int = 1) -> Generator[T]:
    """Run tasks on threads, and draw at most `jobs + ahead` of them before their results are taken."""
    with ThreadPool(jobs) as pool:
        yield from pool.in_order(tasks, lambda: ahead)


class ThreadPool:
    """`jobs` threads, the caller's among them: it takes on a task rather than wait for one.

    More threads than cores would push each other's data out of the cache. `ThreadPoolExecutor` is no use
    here: it takes its locks in Python code, where an interrupt can leave one held for good.
    """

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._helpers: list[threading.Thread] = []
        self._offers: _Offers = SimpleQueue()
        # Also runs as the program ends, so that no helper is cut off in mid-task.
        self._dismiss = weakref.finalize(self, _dismiss, self._helpers, self._offers)

    def __enter__(self) -> "ThreadPool":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Empty):
            while True:
                self._offers.get_nowait()
        self._dismiss()

    def in_order(self, tasks: Iterable[Callable[[], T]], ahead: Callable[[], int]) -> Generator[T]:
        """Tasks start in order. They may be drawn from another `in_order` of this pool."""
        if self._jobs == 1:
            yield from (task() for task in tasks)
            return
        drawn: deque[_Offer[T]] = deque()
        for task in tasks:
            drawn.append(_Offer(task))
            del task  # its inputs may be large
            self._offer(drawn[-1])
            while len(drawn) > ahead() and (len(drawn) >= self._jobs + ahead() or drawn[0].is_done):
                yield _next_result(drawn)
        while drawn:
            yield _next_result(drawn)

    def _offer(self, offer: "_Offer[T]") -> None:
        if len(self._helpers) < self._jobs - 1:
            helper = threading.Thread(target=_help, args=[self._offers], name="flowlab", daemon=True)
            helper.start()
            self._helpers.append(helper)
        self._offers.put(offer)


class _Offer(Generic[T]):
    """A task for whichever thread gets to it first."""

    def __init__(self, task: Callable[[], T]) -> None:
        self._task, self._context = [task], copy_context()
        self._result: list[T] = []
        self._error: BaseException | None = None
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    @property
    def is_done(self) -> bool:
        return not self._unfinished.locked()

    def take_on(self) -> bool:
        try:
            task = self._task.pop()
        except IndexError:
            return False
        try:
            self._result.append(self._context.run(task))
        except BaseException as error:
            self._error = error
            if not isinstance(error, Exception):  # an interrupt does not wait its turn
                raise
        finally:
            self._unfinished.release()
        return True

    def take_result(self) -> T:
        with self._unfinished:
            if self._error is not None:
                raise self._error
            return self._result.pop()


_Offers = SimpleQueue[_Offer[Any] | None]  # None sends the helpers home


def _help(offers: _Offers) -> None:
    for offer in iter(offers.get, None):
        with suppress(BaseException):  # the offer keeps it for the caller
            offer.take_on()
    offers.put(None)


def _dismiss(helpers: list[threading.Thread], offers: _Offers) -> None:
    offers.put(None)
    for helper in helpers:
        helper.join()


def _next_result(drawn: deque[_Offer[T]]) -> T:
    while not drawn[0].is_done and any(offer.take_on() for offer in drawn):
        pass
    return drawn.popleft().take_result()


class Turn:
    """Lets parallel tasks pass through one stretch of code in the order in which they were made."""

    def __init__(self, called_off: threading.Event, after: "Turn | None") -> None:
        self._called_off = called_off
        self._previous = after._over if after else threading.Lock()
        self._over: threading.Lock = threading.Lock()
        self._over.acquire()

    def __enter__(self) -> None:
        while not self._previous.acquire(timeout=_PATIENCE):
            if self._called_off.is_set():  # the task before may never run
                raise CancelledError

    def __exit__(self, *_: object) -> None:
        self._over.release()
