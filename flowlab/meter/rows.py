"""Finished flows become a table."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array
from flowlab.kernels.memory import joined
from flowlab.meter.assemble.flows import END_REASONS, FlowBatch
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.features.choice import Extras
from flowlab.meter.features.measure import measure
from flowlab.schema import addresses

TIMESTAMP = pa.timestamp("ns", "UTC")

# For each flow id, the place of its first packet's file among the names returned.
Captures = Callable[[Array], tuple[Array, list[str]]]


class Measured(NamedTuple):
    number: int  # of the table in its stream
    table: pa.Table
    addresses: tuple[Array, Array]  # packed, so that rules need not parse the text again


def rows_of(
    number: int, part: list[FlowBatch], extras: Extras, captures: Captures, storage: Storage
) -> Measured:
    """It empties `part`, so that the packets are let go before the table is written."""
    batches = [batch.sorted() for batch in part]
    part.clear()
    flows = joined(*(batch.flows for batch in batches))
    source, destination = packed_addresses(flows)
    with storage.in_use():
        features = measure(batches)
        by_batch = [*map(extras.measure, batches)]
    columns = {
        **{name: arrow.from_numpy(flows[name]) for name in ("flow_id", "connection_id", "piece")},
        "src_ip": addresses.to_text(source),
        "dst_ip": addresses.to_text(destination),
        **{name: arrow.from_numpy(flows[name], TIMESTAMP) for name in ("start_time", "end_time")},
        "end_reason": arrow.from_codes(flows["end_reason"], END_REASONS),
        "capture": arrow.from_codes(*captures(flows["flow_id"])),
        **{name: arrow.from_numpy(values) for name, values in features.items()},
    }
    fields = [pa.field(name, column.type, nullable=False) for name, column in columns.items()]
    extra = {name: pa.chunked_array([each[name] for each in by_batch]) for name in by_batch[0]}
    fields += [pa.field(name, each.type, not pa.types.is_integer(each.type)) for name, each in extra.items()]
    columns |= extra
    table = pa.Table.from_arrays([*columns.values()], schema=pa.schema(fields))
    return Measured(number, table, (source, destination))


def packed_addresses(keys: Array) -> tuple[Array, Array]:
    a, b = (np.column_stack([keys[f"{end}_high"], keys[f"{end}_low"]]).view(np.uint64) for end in "ab")
    return a, b
