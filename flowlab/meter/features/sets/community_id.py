"""Community ID version 1, with seed 0 (github.com/corelight/community-id-spec)."""

from base64 import b64encode
from hashlib import sha1
from itertools import pairwise

import numpy as np
import pyarrow as pa

from flowlab.base import arrow
from flowlab.kernels.compiled import Array
from flowlab.meter.assemble.flows import FLOW, FlowBatch
from flowlab.meter.decode.ip import ONE_WAY, counter_type
from flowlab.meter.decode.layers import ICMP, ICMPV6
from flowlab.schema import addresses
from flowlab.schema.protocols import WITH_PORTS

_END = np.dtype([("high", ">i8"), ("low", ">i8"), ("port", ">u2")])
# A message is a seed, two addresses, the protocol, a zero and two ports. These are the places of their bytes.
_ADDRESSES, _PROTOCOL, _PORTS, _IPV6_ONLY = slice(2, 34), 34, slice(36, 40), np.r_[2:14, 18:30]
_ID_LENGTH = 30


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
    ends, protocols = _ends_in_order(flows), flows["protocol"]
    messages = np.zeros((len(flows), _PORTS.stop), np.uint8)
    messages[:, _ADDRESSES] = np.hstack([end[:, :16] for end in ends])
    messages[:, _PORTS] = np.hstack([end[:, 16:] for end in ends])
    messages[:, _PROTOCOL] = protocols
    is_used = np.ones(messages.shape, np.bool_)
    is_used[:, _IPV6_ONLY] = (flows["version"] == 6)[:, None]
    is_used[:, _PORTS] = np.isin(protocols, (*WITH_PORTS, ICMP, ICMPV6))[:, None]
    used, bounds = messages[is_used].tobytes(), [0, *np.cumsum(is_used.sum(axis=1)).tolist()]
    digests = (sha1(used[start:end], usedforsecurity=False).digest() for start, end in pairwise(bounds))
    text = b"".join(b"1:" + b64encode(digest) for digest in digests)
    return arrow.from_text(np.arange(len(bounds), dtype=np.int32) * _ID_LENGTH, text)


def _ends_in_order(flows: Array) -> Array:
    """The bytes of each flow's smaller end, and of its other. ICMP that has no answer keeps its direction."""
    ends = np.empty((2, len(flows)), _END)
    for name in _END.names or ():
        ends[name] = flows[f"a_{name}"], flows[f"b_{name}"]
    first, second = ends.view(f"S{_END.itemsize}")
    is_turned = second < first
    for protocol in (ICMP, ICMPV6):
        one_way = [kind for kind in range(256) if counter_type(protocol, kind) == ONE_WAY]
        is_turned &= ~((flows["protocol"] == protocol) & np.isin(flows["a_port"], one_way))
    ends[:, is_turned] = ends[::-1, is_turned]
    return ends.view(np.uint8).reshape(2, len(flows), _END.itemsize)
