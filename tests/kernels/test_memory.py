import numpy as np

from flowlab.kernels.memory import recycled

RECORD = np.dtype([("a", "i8"), ("b", "i8")])


def test_a_block_is_reused_only_after_its_last_view_is_gone():
    first = recycled(100_000, RECORD)
    address, view = first.ctypes.data, first[:10]["a"].view(np.uint64)
    del first
    second = recycled(100_000, RECORD)
    assert second.ctypes.data != address
    del view
    assert recycled(100_000, RECORD).ctypes.data == address
