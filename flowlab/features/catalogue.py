"""The one table of columns: name, type, unit and meaning."""

from collections.abc import Iterator
from typing import NamedTuple


class Feature(NamedTuple):
    name: str
    group: str
    type: str  # an Arrow type name
    unit: str
    meaning: str


IDENTIFIERS = (
    "flow_id",
    "connection_id",
    "piece",
    "src_ip",
    "dst_ip",
    "start_time",
    "end_time",
    "end_reason",
    "capture",
)
LABEL_COLUMNS = ("label", "family", "is_attack", "attempted", "rule")

_INT, _REAL = "int64", "double"
_SIDES = {"fwd": "forward", "bwd": "backward"}
_STATISTICS = {"mean": "Mean", "std": "Sample standard deviation", "min": "Minimum", "max": "Maximum"}
_Row = tuple[str, str, str, str]


def _volume() -> Iterator[_Row]:
    scopes = {"fwd_": "forward packets", "bwd_": "backward packets", "": "packets"}
    for prefix, packets in scopes.items():
        yield f"{prefix}pkt_count", _INT, "packets", f"Number of {packets}"
    for prefix, packets in scopes.items():
        yield f"{prefix}byte_count", _INT, "bytes", f"Payload of all {packets}"


def _timing() -> Iterator[_Row]:
    yield "duration", _REAL, "s", "From the first packet to the last"
    for scope, words in {"flow": "consecutive", **_SIDES}.items():
        for statistic, title in _STATISTICS.items():
            yield f"{scope}_iat_{statistic}", _REAL, "s", f"{title} of the gaps between {words} packets"


def _length() -> Iterator[_Row]:
    for side, word in _SIDES.items():
        for statistic, title in {**_STATISTICS, "q25": "First quartile", "q75": "Third quartile"}.items():
            kind = _INT if statistic in ("min", "max") else _REAL
            meaning = f"{title} of {word} payload lengths, empty packets included"
            yield f"{side}_pkt_len_{statistic}", kind, "bytes", meaning


def _flags() -> Iterator[_Row]:
    for flag in ("fin", "syn", "rst", "psh", "ack", "urg", "ece"):
        yield f"{flag}_flag_count", _INT, "packets", f"Packets with {flag.upper()} set"
    yield "cwe_flag_count", _INT, "packets", "Packets with CWR set"
    yield "syn_ack_flag_count", _INT, "packets", "Packets with both SYN and ACK set"
    yield "bwd_urg_flag_count", _INT, "packets", "Backward packets with URG set"


def _rates() -> Iterator[_Row]:
    yield "bytes_per_s", _REAL, "bytes/s", "Payload over the duration"
    yield "pkts_per_s", _REAL, "packets/s", "Packets over the duration"
    for side, word in _SIDES.items():
        yield f"{side}_pkts_per_s", _REAL, "packets/s", f"{word.title()} packets over the whole duration"
    yield "fwd_bytes_per_s", _REAL, "bytes/s", "Forward payload over the whole duration"


def _header() -> Iterator[_Row]:
    yield "protocol", _INT, "", "IP protocol number"
    yield "src_port", _INT, "", "The client's port; for ICMP, the type"
    yield "dst_port", _INT, "", "The server's port; for ICMP, the counter-type or the code"
    for side, word in _SIDES.items():
        yield f"{side}_header_bytes", _INT, "bytes", f"Transport headers of all {word} packets"


def _bulk() -> Iterator[_Row]:
    for side, word in _SIDES.items():
        meaning = f"Runs of 4 or more {word} packets with payload, with no reply payload and no gap over 1 s"
        yield f"{side}_bulk_count", _INT, "bulks", meaning
        yield f"{side}_bulk_pkts", _INT, "packets", f"Packets in all {word} bulks"
        yield f"{side}_bulk_bytes", _INT, "bytes", f"Payload of all {word} bulks"
        yield f"{side}_bulk_duration", _REAL, "s", f"Total duration of {word} bulks"


def _subflow() -> Iterator[_Row]:
    for side, word in _SIDES.items():
        per_subflow = "per subflow; gaps over 1 s divide subflows"
        yield f"{side}_subflow_pkts", _REAL, "packets", f"{word.title()} packets {per_subflow}"
        yield f"{side}_subflow_bytes", _REAL, "bytes", f"{word.title()} payload {per_subflow}"


def _activity() -> Iterator[_Row]:
    periods = {"active": "the stretches around gaps over 5 s", "idle": "the gaps over 5 s"}
    for period, words in periods.items():
        for statistic, title in _STATISTICS.items():
            yield f"{period}_{statistic}", _REAL, "s", f"{title} of {words}"


_GROUPS = (_volume, _timing, _length, _flags, _rates, _header, _bulk, _subflow, _activity)

FEATURES = tuple(Feature(name, group.__name__[1:], *rest) for group in _GROUPS for name, *rest in group())
FEATURE_NAMES = tuple(feature.name for feature in FEATURES)
