"""Tasks run side by side, and their results and errors come back in order."""

import random
import threading
import time
from concurrent.futures import CancelledError, Future
from functools import partial

import pytest

from flowlab.base.parallel import Crew, Turn, in_order


def slowly(value, threads):
    threads.add(threading.get_ident())
    time.sleep(random.Random(value).random() / 1000)
    return value


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_one_crew_serves_two_stages_with_no_more_threads_than_jobs(jobs):
    threads = set()
    with Crew(jobs) as crew:
        first = crew.in_order((partial(slowly, number, threads) for number in range(100)), lambda: 7)
        second = crew.in_order((partial(slowly, -number, threads) for number in first), lambda: 0)
        assert list(second) == [-number for number in range(100)]
    assert min(jobs, 2) <= len(threads) <= jobs


def test_only_a_few_tasks_are_drawn_ahead():
    drawn = []
    tasks = (drawn.append(number) or partial(slowly, number, set()) for number in range(50))
    assert max(len(drawn) - number for number in in_order(tasks, 3, ahead=2)) <= 5


def test_an_error_comes_after_the_results_before_it():
    results = in_order([partial(slowly, 1, set()), lambda: 1 / 0, lambda: 3], 3)
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_turn_that_never_comes_can_be_called_off():
    called_off = threading.Event()
    second = Turn(called_off, after=Turn(called_off, after=None))
    called_off.set()
    with pytest.raises(CancelledError), second:
        pass


def test_an_interrupt_just_as_a_task_ends_stays_an_interrupt(monkeypatch):
    set_result, caller_has_run = Future.set_result, threading.Event()

    def interrupted(future, result):
        set_result(future, result)
        if threading.current_thread() is threading.main_thread():
            caller_has_run.set()
            raise KeyboardInterrupt

    def task():
        if threading.current_thread() is not threading.main_thread():
            caller_has_run.wait()

    monkeypatch.setattr(Future, "set_result", interrupted)
    with pytest.raises(KeyboardInterrupt):
        list(in_order([task, task], 2))
