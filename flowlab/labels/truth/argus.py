"""Protocols as Argus names them, and so as UNSW-NB15's flows and ground truth do."""

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows, Numbers
from flowlab.schema.protocols import protocol_number

NAME_COLUMN = "proto"  # where a source keeps the name when `protocol` is null

# A name for several numbers, or for what is not IP, gets a number that no packet has.
_ANY, _UNASSIGNED, _NOT_IP = 256, 257, 258
_UNUSUAL = {"any": _ANY, "unas": _UNASSIGNED, "arp": _NOT_IP, "ip": 0, "ib": 253}
_UNUSUAL |= dict.fromkeys(("rtp", "rtcp", "udt"), 17)
_SHARED = np.arange(_NOT_IP + 1)
_SHARED[[61, 63, 68]], _SHARED[135:256] = _ANY, _UNASSIGNED


def parse_protocol(text: str) -> int:
    return _UNUSUAL[text.lower()] if text.lower() in _UNUSUAL else protocol_number(text)


def shared_numbers(numbers: Array) -> Array:
    """The same, but with 'any' or 'unas' for each number that Argus prints that way."""
    return _SHARED.take(np.nan_to_num(numbers).astype(np.intp, copy=False), mode="clip")


def protocols(flows: Flows) -> Numbers:
    """The `protocol` column, with its gaps filled from the names."""
    numbers = flows.numbers("protocol")
    if numbers.known is None or NAME_COLUMN not in flows:
        return numbers
    named, has_name = flows.look_up(NAME_COLUMN, lambda name: _UNUSUAL.get(name.lower(), -1))
    is_named = (named >= 0) & (True if has_name is None else has_name)
    return Numbers(np.where(numbers.known, numbers.values, named), numbers.known | is_named)
