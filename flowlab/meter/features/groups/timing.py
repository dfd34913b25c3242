"""Duration, and the gaps between packets."""

from flowlab.kernels.compiled import Array, Record, inlined
from flowlab.meter.features.directions import Directions
from flowlab.meter.features.statistics import in_seconds, summarise
from flowlab.schema.settings import SECOND


@inlined
def measure(flow: Directions, duration: int, row: Record) -> None:
    forward, backward = flow.forward, flow.backward
    row.duration = duration / SECOND
    row.flow_iat_mean, row.flow_iat_std, row.flow_iat_min, row.flow_iat_max = _of(flow.gaps, duration)
    row.fwd_iat_mean, row.fwd_iat_std, row.fwd_iat_min, row.fwd_iat_max = _of(forward.gaps, forward.duration)
    row.bwd_iat_mean, row.bwd_iat_std, row.bwd_iat_min, row.bwd_iat_max = _of(
        backward.gaps, backward.duration
    )


@inlined
def _of(gaps: Array, total: int) -> tuple[float, float, float, float]:
    return in_seconds(summarise(gaps, total))
