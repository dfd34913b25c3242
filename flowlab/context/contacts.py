"""A flow as the counts see it: who contacted whom and when, and whether anything came of it."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from flowlab.base import arrow_views
from flowlab.base.hashing import hashed
from flowlab.base.times import SECOND
from flowlab.kernels.compiled import Array
from flowlab.schema import addresses

ICMP, TCP, UDP, ICMPV6 = 1, 6, 17, 58

# What is read, where a source has it.
COLUMNS = (
    "src_ip", "dst_ip", "start_time", "end_time", "duration", "protocol", "src_port", "dst_port", "piece",
    "fwd_pkt_count", "bwd_pkt_count", "fwd_byte_count", "bwd_byte_count", "syn_flag_count", "rst_flag_count",
)  # fmt: skip

CONTACT = np.dtype(
    [
        ("end", np.int64),
        ("client", np.uint64),  # a hash of its address
        ("server", np.uint64),
        ("service", np.uint32),  # see `service`
        ("packets", np.uint32),
        ("size", np.uint8),  # the bits in its number of bytes, or else of packets
        ("counts", np.bool_),  # whether it takes part at all
        ("failed", np.bool_),
        ("rapid", np.bool_),  # it failed, and is a torrent of packets in itself
        ("is_icmp_error", np.bool_),
        ("is_turned", np.bool_),  # only the row's server spoke, so that is the client here
    ],
    align=True,
)

_ICMP_ERRORS = {ICMP: (3, 11), ICMPV6: (1, 3)}  # unreachable, and time exceeded
_FEWEST_WITH_DATA = 4  # TCP packets: the handshake, and one more
_RAPID_PACKETS = 50
_RAPID_PER_SECOND, _RAPID_STREAM_PER_SECOND = 100, 1000  # video and tunnels are one-sided streams by nature
_LONGEST_SECONDS = 1e9


def service(protocol: int, port: int) -> int:
    return protocol << 16 | port


def can_count(columns: Collection[str]) -> bool:
    return "src_ip" in columns and "dst_ip" in columns and ("start_time" in columns or "end_time" in columns)


def is_turned(flows: pa.Table) -> Array:
    """The victim of a SYN-ACK reflection is its rows' client, although it never sent a packet."""
    turned: Array = (_numbers(flows, "fwd_pkt_count") == 0) & (_numbers(flows, "bwd_pkt_count") > 0)
    return turned


def contacts_of(flows: pa.Table) -> Array:
    contacts = np.zeros(len(flows), CONTACT)
    turned = contacts["is_turned"] = is_turned(flows)
    source, has_source = addresses.from_text(flows["src_ip"])
    target, has_target = addresses.from_text(flows["dst_ip"])
    ends = hashed(source[:, 0], source[:, 1]), hashed(target[:, 0], target[:, 1])
    contacts["client"], contacts["server"] = np.where(turned, ends[::-1], ends)

    protocol, src_port = _numbers(flows, "protocol").clip(0, 255), _numbers(flows, "src_port")
    is_icmp = (protocol == ICMP) | (protocol == ICMPV6)
    port = np.where(turned, src_port, _numbers(flows, "dst_port")).clip(0, 65535)
    contacts["service"] = protocol << 16 | np.where(is_icmp, 0, port)
    for version, types in _ICMP_ERRORS.items():
        contacts["is_icmp_error"] |= (protocol == version) & np.isin(src_port, types)

    contacts["end"], seconds = _end_and_seconds(flows)
    packets, payload = _total(flows, "pkt_count"), _total(flows, "byte_count")
    contacts["packets"] = packets.clip(0, 2**32 - 1)
    contacts["size"] = np.frexp(np.where(payload >= 0, payload, packets.clip(0)))[1]
    failed = contacts["failed"] = is_icmp | _carried_nothing(flows, protocol == TCP, packets, payload)
    rate = np.where(is_icmp | (protocol == TCP), _RAPID_PER_SECOND, _RAPID_STREAM_PER_SECOND)
    contacts["rapid"] = failed & (packets >= _RAPID_PACKETS) & (packets >= rate * seconds)

    # A later piece of a connection is no new contact, and nobody is meant to answer a broadcast.
    is_new = (_numbers(flows, "piece") <= 0) | contacts["rapid"]
    is_placed = has_source & has_target & (contacts["end"] >= 0)
    contacts["counts"] = is_placed & is_new & ~_is_to_many(target, protocol)
    return contacts


def _carried_nothing(flows: pa.Table, is_tcp: Array, packets: Array, payload: Array) -> Array:
    """One side was silent, or a TCP connection was opened or reset without any payload."""
    is_one_sided = (_numbers(flows, "fwd_pkt_count") == 0) | (_numbers(flows, "bwd_pkt_count") == 0)
    syns, resets = _numbers(flows, "syn_flag_count"), _numbers(flows, "rst_flag_count")
    is_short = (packets > 0) & (packets < _FEWEST_WITH_DATA)
    is_empty = np.where(payload >= 0, payload == 0, is_short)
    is_keep_alive = (syns == 0) & (resets == 0)
    # Data that keeps coming was acknowledged, though perhaps on a path that was not recorded.
    is_unheard = is_one_sided & (is_empty | is_short | (2 * syns >= packets))
    return np.asarray(np.where(is_tcp, is_unheard | (is_empty & ~is_keep_alive), is_one_sided))


def _is_to_many(target: Array, protocol: Array) -> Array:
    """Multicast, and UDP to an address that ends in .255."""
    high, low = target.T
    is_ipv4 = (high == 0) & (low >> 32 == addresses.IPV4_PREFIX)
    is_broadcast = (low & 0xFF == 0xFF) & (protocol == UDP)
    return np.asarray(np.where(is_ipv4, (low >> 28 & 0xF == 0xE) | is_broadcast, high >> 56 == 0xFF))


def _end_and_seconds(flows: pa.Table) -> tuple[Array, Array]:
    start, end = _numbers(flows, "start_time"), _numbers(flows, "end_time")
    seconds = np.nan_to_num(_numbers(flows, "duration", pa.float64())).clip(0, _LONGEST_SECONDS)
    by_duration = np.where(start >= 0, start + (seconds * SECOND).round().astype(np.int64), -1)
    # Times in whole seconds or minutes can make a flow seem to have taken none.
    by_times = np.where((start >= 0) & (end >= 0), (end - start) / SECOND, 0)
    return np.where(end >= 0, end, by_duration), np.maximum(by_times, seconds)


def _total(flows: pa.Table, name: str) -> Array:
    forward, backward = _numbers(flows, f"fwd_{name}"), _numbers(flows, f"bwd_{name}")
    return np.where((forward >= 0) & (backward >= 0), forward + backward, -1)


def _numbers(flows: pa.Table, name: str, kind: pa.DataType | None = None) -> Array:
    """-1 where there is no value. Times are in nanoseconds."""
    if name not in flows.column_names or not len(flows):
        return np.full(len(flows), -1)
    column, kind = flows[name].combine_chunks(), kind or pa.int64()
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("ns", column.type.tz))
    values, present = arrow_views.values(column.cast(kind, safe=False)), arrow_views.present(column)
    return values if present is None else np.where(present, values, -1)
