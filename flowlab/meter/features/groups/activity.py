"""Idle periods, and the active ones around them."""

from flowlab.kernels.compiled import Array, Record, inlined
from flowlab.meter.features.directions import Work
from flowlab.meter.features.statistics import in_seconds, summarise, total_of
from flowlab.schema.settings import SECOND

IDLE_GAP = 5 * SECOND


@inlined
def measure(packets: Array, work: Work, row: Record) -> None:
    pauses, work.values[0] = 0, packets[-1].time - packets[0].time
    if row.flow_iat_max > IDLE_GAP / SECOND:
        pauses = list_periods(packets, work.values, work.spare)
    active, idle = work.values[: pauses + 1], work.spare[:pauses]
    row.active_mean, row.active_std, row.active_min, row.active_max = in_seconds(
        summarise(active, total_of(active))
    )
    row.idle_mean, row.idle_std, row.idle_min, row.idle_max = in_seconds(summarise(idle, total_of(idle)))


@inlined
def list_periods(packets: Array, active: Array, idle: Array) -> int:
    """Returns the number of idle periods. There is one more active period than that."""
    pauses = 0
    start = previous = packets[0].time
    for packet in packets:
        if packet.time - previous > IDLE_GAP:
            active[pauses], idle[pauses] = previous - start, packet.time - previous
            start, pauses = packet.time, pauses + 1
        previous = packet.time
    active[pauses] = previous - start
    return pauses
