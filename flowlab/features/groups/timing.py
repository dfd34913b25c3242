"""Duration, and the gaps between packets."""

from flowlab.assemble.flows import BACKWARD, FORWARD
from flowlab.base.compiled import Array, Record, inlined
from flowlab.base.settings import SECOND
from flowlab.features.statistics import Work, in_seconds, summarise

_NEITHER = 2


@inlined
def measure(packets: Array, work: Work, row: Record) -> None:
    row.duration = (packets[-1].time - packets[0].time) / SECOND
    row.flow_iat_mean, row.flow_iat_std, row.flow_iat_min, row.flow_iat_max = _gaps(packets, _NEITHER, work)
    row.fwd_iat_mean, row.fwd_iat_std, row.fwd_iat_min, row.fwd_iat_max = _gaps(packets, BACKWARD, work)
    row.bwd_iat_mean, row.bwd_iat_std, row.bwd_iat_min, row.bwd_iat_max = _gaps(packets, FORWARD, work)


@inlined
def _gaps(packets: Array, left_out: int, work: Work) -> tuple[float, float, float, float]:
    # Writing every time and keeping some has no branch for the processor to guess wrong.
    times, count = work.values, 0
    for packet in packets:
        times[count] = packet.time
        count += packet.side != left_out
    gaps = work.spare[: max(count - 1, 0)]
    for index in range(len(gaps)):
        gaps[index] = times[index + 1] - times[index]
    return in_seconds(summarise(gaps))
