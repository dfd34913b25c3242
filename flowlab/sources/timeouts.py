"""The timeouts of flowlab's flows that have lost their record, as in a CSV file or a Polars frame.

The rows bound them. No flow holds a gap above the idle timeout, and where that timeout cut a connection, the
next piece begins later than that. The active timeout shows in the same way. Any timeouts within the bounds
would have given these same flows.
"""

import math

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.database import database
from flowlab.schema.settings import SECOND, FlowSettings
from flowlab.sources.flow_source import FlowSource
from flowlab.sources.opened import MeterTimeouts
from flowlab.tables.formats import FLOWLAB

_USUAL = (1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 300, 600, 900, 1200, 1800, 3600, math.inf)
_LEEWAY = 1e-3  # seconds; a saved file may have rounded its numbers
_PIECES = {
    **dict.fromkeys(("connection_id", "piece", "start_time", "end_time"), pa.int64()),
    "end_reason": pa.string(),
}
_SHORTEST_CUTS = """
    SELECT min(later.start_time - earlier.end_time) FILTER (earlier.end_reason = 'idle'),
           min(later.start_time - earlier.start_time) FILTER (earlier.end_reason = 'active')
    FROM pieces earlier JOIN (FROM pieces WHERE piece > 0) later
    ON earlier.connection_id = later.connection_id AND earlier.piece + 1 = later.piece
       AND earlier.end_time < later.start_time
"""


def fitting_timeouts(source: FlowSource) -> MeterTimeouts | None:
    """Those on record; or else the defaults, or other usual ones, if the rows could have been cut so."""
    if (
        source.timeouts
        or source.meter != FLOWLAB.meter
        or any(each.format.timeouts for each in source.members)
    ):
        return source.timeouts
    (longest_gap, longest_flow), (idle_cut, active_cut) = _longest(source), _shortest_cuts(source)
    idle = _within(longest_gap, idle_cut, FlowSettings.idle_timeout)
    active = _within(longest_flow, active_cut, FlowSettings.active_timeout)
    if idle is None or active is None or idle == math.inf:
        return None
    return MeterTimeouts(idle, None if active == math.inf else active)


def _within(least: float, most: float, default: float) -> float | None:
    return next(
        (float(each) for each in (default, *_USUAL) if least - _LEEWAY <= each <= most + _LEEWAY), None
    )


def _longest(source: FlowSource) -> tuple[float, float]:
    longest = {"flow_iat_max": 0.0, "duration": 0.0}
    for batch in source.batches(longest, "Finding the timeouts"):
        for name in batch.table.column_names:
            longest[name] = max(longest[name], pc.max(batch.table[name]).as_py() or 0.0)
    return longest["flow_iat_max"], longest["duration"]


def _shortest_cuts(source: FlowSource) -> tuple[float, float]:
    schema = source.schema(_PIECES)
    if len(schema) < len(_PIECES) or not pa.types.is_integer(schema.field("connection_id").type):
        return math.inf, math.inf
    with database(keep_order=False) as db:
        db.from_arrow(pa.schema(_PIECES).empty_table()).create("pieces")
        for batch in source.batches(_PIECES, "Finding the timeouts"):
            db.from_arrow(batch.table.select(list(_PIECES)).cast(pa.schema(_PIECES), safe=False)).insert_into(
                "pieces"
            )
        idle, active = (
            math.inf if cut is None else cut / SECOND for cut in db.sql(_SHORTEST_CUTS).fetchall()[0]
        )
    return idle, active
