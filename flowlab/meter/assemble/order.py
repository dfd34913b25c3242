"""Puts the packets of one key in time order."""

from flowlab.kernels.compiled import Array, Record, helper, inlined


@helper
def sort_by_time(packets: Array, taps: int, spare: Array) -> None:
    """Shell's method needs no more memory than `spare[0]`, and likes near order."""
    first_unsorted = 1
    while first_unsorted < len(packets) and not _precedes(
        packets[first_unsorted], packets[first_unsorted - 1], taps
    ):
        first_unsorted += 1
    if first_unsorted >= len(packets):
        return
    step = 1
    while step < len(packets) // 9:
        step = 3 * step + 1
    while step:
        for index in range(step, len(packets)):
            if _precedes(packets[index], packets[index - step], taps):
                spare[0] = packets[index]
                at = index
                while at >= step and _precedes(spare[0], packets[at - step], taps):
                    packets[at] = packets[at - step]
                    at -= step
                packets[at] = spare[0]
        step //= 3


@inlined
def _precedes(one: Record, other: Record, taps: int) -> bool:
    """The earlier tap, and then file order, breaks a tie."""
    if one.time != other.time:
        return bool(one.time < other.time)
    if taps > 1 and one.position % taps != other.position % taps:
        return bool(one.position % taps < other.position % taps)
    return bool(one.position < other.position)
