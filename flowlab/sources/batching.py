"""Tables of any sizes become tables of one."""

from collections.abc import Iterable, Iterator

import pyarrow as pa


def in_batches(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Of one table or more. The last batch may be shorter than `size`, and a sole one empty."""
    waiting = None
    for table in tables:
        waiting = table if waiting is None else pa.concat_tables([waiting, table])
        while len(waiting) > size:
            yield waiting.slice(0, size)
            waiting = waiting.slice(size)
    yield waiting
