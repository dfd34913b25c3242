"""Memory is reused, but never while something refers to it."""

import sys

import numpy as np

from flowlab.kernels.memory import Recycler


def test_memory_comes_back_only_after_its_last_view():
    recycler = Recycler(np.dtype(np.int64))
    view = recycler.take(100).reshape(10, 10)[0]
    address, other = view.ctypes.data, recycler.take(100)
    assert other.ctypes.data != address
    del view
    decoy = np.empty(1000, np.uint8)  # takes the place of memory that was merely freed
    assert recycler.take(100).ctypes.data == address != decoy.ctypes.data


def test_giving_back_runs_no_python_code_that_could_swallow_an_interrupt():
    array, events = Recycler(np.dtype(np.int64)).take(100), []
    sys.setprofile(lambda _frame, event, _argument: events.append(event))
    del array
    sys.setprofile(None)
    assert "call" not in events
