"""Community ID version 1, with seed 0 (github.com/corelight/community-id-spec)."""

from base64 import b64encode
from hashlib import sha1
from itertools import pairwise

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array, Record, inlined, kernel
from flowlab.meter.assemble.flows import FLOW, FlowBatch
from flowlab.meter.decode.ip import ONE_WAY, counter_type
from flowlab.meter.decode.layers import ICMP, ICMPV6
from flowlab.schema import addresses
from flowlab.schema.protocols import WITH_PORTS

_LONGEST_MESSAGE = 40
_ID_LENGTH = 30
_SIGN = -(2**63)


def measure(batch: FlowBatch) -> dict[str, pa.Array]:
    return {"community_id": _ids(batch.flows)}


def of_rows(rows: pa.Table, *, has_our_ports: bool) -> pa.Array:
    """Null where a value is missing, and for ICMP in other tools' rows, whose ports mean something else."""
    flows, is_known = np.zeros(len(rows), FLOW), np.ones(len(rows), np.bool_)
    for end, name in (("a", "src_ip"), ("b", "dst_ip")):
        packed, is_address = addresses.from_text(rows[name].cast(pa.string()))
        flows[f"{end}_high"], flows[f"{end}_low"] = packed.view(np.int64).T
        is_known &= is_address
    for field, name in (("a_port", "src_port"), ("b_port", "dst_port"), ("protocol", "protocol")):
        flows[field] = rows[name].fill_null(0).to_numpy()
        is_known &= rows[name].is_valid().to_numpy()
    flows["version"] = [6 if ":" in (each or "") else 4 for each in rows["src_ip"].to_pylist()]
    is_known &= has_our_ports | np.isin(flows["protocol"], WITH_PORTS)
    return _ids(flows).take(arrow.from_numpy(np.arange(len(rows)), valid=is_known))


def _ids(flows: Array) -> pa.Array:
    buffer = np.empty(len(flows) * _LONGEST_MESSAGE, np.uint8)
    ends = np.empty(len(flows), np.int64)
    _write_messages(flows, buffer, ends)
    messages, bounds = buffer.tobytes(), [0, *ends.tolist()]
    digests = (sha1(messages[start:end], usedforsecurity=False).digest() for start, end in pairwise(bounds))
    text = b"".join(b"1:" + b64encode(digest) for digest in digests)
    return arrow.from_text(np.arange(len(bounds), dtype=np.int32) * _ID_LENGTH, text)


@kernel
def _write_messages(flows: Array, messages: Array, ends: Array) -> None:
    at = 0
    for index in range(len(flows)):
        at = ends[index] = _write_message(flows[index], messages, at)


@inlined
def _write_message(flow: Record, messages: Array, at: int) -> int:
    """Seed, addresses, protocol, a zero and ports. Returns where the message ends."""
    first, second = (flow.a_high, flow.a_low, flow.a_port), (flow.b_high, flow.b_low, flow.b_port)
    if _unsigned(second) < _unsigned(first) and not _is_one_way(flow):
        first, second = second, first
    at = _put(messages, at, 0, 2)
    for high, low, _ in (first, second):
        if flow.version == 4:
            at = _put(messages, at, low, 4)
        else:
            at = _put(messages, _put(messages, at, high, 8), low, 8)
    at = _put(messages, _put(messages, at, flow.protocol, 1), 0, 1)
    if flow.protocol in WITH_PORTS or flow.protocol in (ICMP, ICMPV6):
        at = _put(messages, _put(messages, at, first[2], 2), second[2], 2)
    return at


@inlined
def _unsigned(endpoint: tuple[int, int, int]) -> tuple[int, int, int]:
    return endpoint[0] ^ _SIGN, endpoint[1] ^ _SIGN, endpoint[2]


@inlined
def _is_one_way(flow: Record) -> bool:
    return flow.protocol in (ICMP, ICMPV6) and counter_type(flow.protocol, flow.a_port) == ONE_WAY


@inlined
def _put(messages: Array, at: int, value: int, size: int) -> int:
    for place in range(size):
        messages[np.uint64(at + place)] = np.int64(value) >> 8 * (size - 1 - place) & 0xFF
    return at + size
