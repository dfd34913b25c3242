"""Tasks run side by side, and their results and errors come back in order."""

import random
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError
from functools import partial

import pytest

from flowlab.base.parallel import ThreadPool, Turn, at_most, in_order, job_count
from tests.support import ROOT


def slowly(value, threads):
    threads.add(threading.get_ident())
    time.sleep(random.Random(value).random() / 1000)
    return value


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_one_pool_serves_two_stages_with_no_more_threads_than_jobs(jobs):
    threads = set()
    with ThreadPool(jobs) as pool:
        first = pool.in_order((partial(slowly, number, threads) for number in range(100)), lambda: 7)
        second = pool.in_order((partial(slowly, -number, threads) for number in first), lambda: 0)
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


def output_of(script):
    """From a process of its own, since what goes wrong here is a hang."""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


INTERRUPTED_EVERYWHERE = """
import itertools, sys, threading
from flowlab.base.parallel import ThreadPool

def interrupt_at(place):
    '''Python looks for signals as a function starts, and after one written in C.'''
    places = itertools.count()
    def watch(_frame, event, _argument):
        if event in ("call", "c_return") and next(places) == place:
            raise KeyboardInterrupt
    sys.setprofile(watch)

for place in range(400):
    try:
        with ThreadPool(3) as pool:
            results = pool.in_order(itertools.repeat(int), lambda: 2)
            next(results)
            interrupt_at(place)
            for _ in zip(range(1000), results):
                pass
    except KeyboardInterrupt:
        pass
print(threading.active_count())
"""


def test_an_interrupt_at_any_place_ends_the_work_and_its_threads():
    assert output_of(INTERRUPTED_EVERYWHERE) == "1"


def test_a_program_that_ends_with_results_untaken_lets_its_helpers_finish():
    script = """
import threading, time
from flowlab.base.parallel import ThreadPool
started = threading.Event()
def slow():
    started.set(), time.sleep(0.2), print("finished")
def tasks():
    yield from (int, slow)
    started.wait()
    yield int
results = ThreadPool(2).in_order(tasks(), lambda: 2)
next(results)
"""
    assert output_of(script) == "finished"


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_limit_holds_inside_tasks_and_ends_with_its_block(jobs):
    cores = job_count(None)
    with at_most(jobs):
        assert set(in_order([partial(job_count, None)] * 50, job_count(None))) == {jobs}
    assert job_count(None) == cores
