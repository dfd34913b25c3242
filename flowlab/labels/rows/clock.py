"""How far the clock of some rows of truth is from that of the flows."""

from collections.abc import Iterable, Sequence

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.times import MINUTE, SECOND
from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.labels.rows.table import KEY_COLUMNS, TupleTable

LEAST_CONNECTIONS = 5
JITTER = 2 * SECOND  # between two tools' starts of one connection
QUARTER_HOUR = 15 * MINUTE  # every zone is a multiple of it

_LEAST_SHARE = 0.2  # of the 5-tuples on both sides; others may be a port that was used again
_ENOUGH_PAIRS = 200_000
_ROWS_PER_TUPLE = 8
_CURE = "Check that the truth is about this traffic, or give the shift as --clock-offset SECONDS."


def measure_offset(tables: Sequence[TupleTable], batches: Iterable[Flows]) -> int:
    """The nanoseconds to add to the rows' times. Each 5-tuple that both sides have votes for its lags."""
    lags, voters, coarsest = [np.zeros(0, np.int64)], [np.zeros(0, np.uint64)], 1
    for flows in batches:
        for table in tables if all(column in flows for column in KEY_COLUMNS) else ():
            its_lags, its_voters = _pairs(table.fitted_to(flows), flows)
            lags.append(its_lags)
            voters.append(its_voters)
            coarsest = max(coarsest, table.resolution_ns, flows.time_resolution_ns)
        if sum(map(len, lags)) >= _ENOUGH_PAIRS:
            break
    order = np.argsort(np.concatenate(lags))
    offset = _agreed_lag(np.concatenate(lags)[order], np.concatenate(voters)[order], JITTER + 2 * coarsest)
    # Coarse times cannot tell a zone's offset from one that is a little off.
    step = QUARTER_HOUR if abs(offset - rounded(offset, QUARTER_HOUR)) <= coarsest // 2 else 1000
    return rounded(offset, step)


def _pairs(table: TupleTable, flows: Flows) -> tuple[Array, Array]:
    """For each flow and each of the first rows with its 5-tuple: the lag between their starts, and a hash."""
    hashes, (times, known) = table.index.hashes_of(table.tuples_of(flows)), flows.numbers("start_time")
    flow, rows = table.index.rows_with(hashes, _ROWS_PER_TUPLE)
    if known is not None:
        flow, rows = flow[known[flow]], rows[known[flow]]
    # A time that is cut to whole units is early by half of one, on average.
    rounding = (flows.time_resolution_ns - table.resolution_ns) // 2
    return times[flow] - table.starts[rows] + rounding, hashes[flow]


def _agreed_lag(lags: Array, voters: Array, width: int) -> int:
    """`lags` are sorted."""
    shared = len(np.unique(voters))
    if shared < LEAST_CONNECTIONS:
        raise FlowlabError(
            f"The clock's offset cannot be measured: the flows and the truth share {shared} connections, "
            f"and it takes {LEAST_CONNECTIONS}. {_CURE}"
        )
    # A busy 5-tuple has many lags near one another, and only one vote.
    once = np.sort(np.unique(voters + (lags // width).view(np.uint64), return_index=True)[1])
    votes = np.searchsorted(lags[once], lags + width, "right") - np.searchsorted(lags[once], lags)
    best = int(votes.argmax())
    near = slice(best, np.searchsorted(lags, lags[best] + width, "right"))
    offset = int(np.quantile(lags[near] - lags[best], 0.5)) + int(lags[best])
    support = len(np.unique(voters[near]))
    rival = int(votes[np.abs(lags - offset) > 3 * width].max(initial=0))
    if support < max(LEAST_CONNECTIONS, _LEAST_SHARE * shared) or 3 * rival > 2 * support:
        raise FlowlabError(
            f"The clock's offset cannot be measured: of {shared:,} shared connections, {support:,} point to "
            f"{offset / SECOND:+.0f} s and {rival:,} to another shift. {_CURE}"
        )
    return offset


def rounded(time: int, step: int) -> int:
    return (time + step // 2) // step * step
