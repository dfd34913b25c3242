"""The one table of columns: name, type, unit and meaning."""

from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple


class Feature(NamedTuple):
    name: str
    group: str
    type: str  # an Arrow type name
    unit: str
    meaning: str

    @property
    def is_model_input(self) -> bool:
        """Text identifies a flow, and a TTL or VLAN its sender. Counts across flows tell of the testbed."""
        return self.type in (_INT, _REAL) and self.unit != "hops" and self.group not in ("vlan", "context")


BASE_IDENTIFIERS = (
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
CONN_STATES = ("OTH", "S0", "S1", "S2", "S3", "SF", "SH", "SHR", "REJ", "RSTO", "RSTR", "RSTOS0", "RSTRH")

_INT, _REAL, _TEXT = "int64", "double", "string"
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


def _cic() -> Iterator[_Row]:
    for side, word in _SIDES.items():
        for flag in ("psh", "rst", "urg") if side == "fwd" else ("psh", "rst"):
            meaning = f"{word.title()} packets with {flag.upper()} set"
            yield f"{side}_{flag}_flag_count", _INT, "packets", meaning
        yield f"{side}_data_pkt_count", _INT, "packets", f"{word.title()} packets with payload"
        yield f"{side}_header_min", _INT, "bytes", f"Shortest {word} transport header"
        yield f"{side}_iat_total", _REAL, "s", f"From the first {word} packet to the last"
        repeats = "that repeat an earlier one's sequence and acknowledgement numbers, length and window"
        yield f"{side}_retrans_count", _INT, "packets", f"{word.title()} TCP packets {repeats}"
    yield "fwd_init_win_bytes", _INT, "bytes", "The first forward TCP window, unscaled"
    yield "bwd_init_win_bytes", _INT, "bytes", "The first backward TCP window above 0, unscaled"
    yield "bwd_last_win_bytes", _INT, "bytes", "The last backward TCP window, unscaled"
    for statistic, title in _STATISTICS.items():
        kind = _INT if statistic in ("min", "max") else _REAL
        yield f"pkt_len_{statistic}", kind, "bytes", f"{title} of payload lengths in both directions"
    yield "first_pkt_len", _INT, "bytes", "Payload of the first packet"
    yield "first_pkt_direction", _INT, "", "0 if the first packet is forward, and 1 if it is backward"
    yield "first_pkt_rst", _INT, "", "1 if the first packet has RST set"
    yield "subflow_count", _INT, "subflows", "Gaps over 1 s, plus one"
    for statistic, title in _STATISTICS.items():
        yield f"burst_{statistic}", _REAL, "s", f"{title} of the active periods above 0 s, less the last"
    for field in ("type", "code"):
        yield f"icmp_{field}", _INT, "", f"The first packet's ICMP or ICMPv6 {field}; 0 for other protocols"


def _sequence() -> Iterator[_Row]:
    yield "pkt_lens", "list<int64>", "bytes", "Payload of each of the first N packets"
    yield "pkt_directions", "list<int8>", "", "For each, 0 if it is forward and 1 if backward"
    yield "pkt_gaps", "list<double>", "s", "For each, the time since the packet before; 0 for the first"


def _bytes() -> Iterator[_Row]:
    meaning = "The IP and transport headers of each of the first packets, masked"
    yield "pkt_headers", "list<binary>", "", meaning
    yield "pkt_payloads", "list<binary>", "", "For each, the start of its payload"


def _mac() -> Iterator[_Row]:
    yield "src_mac", _TEXT, "", "The client's MAC address in the first packet, or that of its router"
    yield "dst_mac", _TEXT, "", "The server's"
    yield "relayed_pkt_count", _INT, "packets", "Those that another host passed on, as in ARP spoofing"


def _tcp_flags() -> Iterator[_Row]:
    for side, word in _SIDES.items():
        meaning = f"The flags of all {word} TCP packets, joined by OR: 1 is FIN, 2 is SYN"
        yield f"{side}_tcp_flags", _INT, "", meaning


def _vlan() -> Iterator[_Row]:
    yield "outer_vlan", _INT, "", "The id in the first packet's outermost VLAN tag, or 0"
    yield "inner_vlan", _INT, "", "The id in the tag after that, or 0"


def _community_id() -> Iterator[_Row]:
    yield "community_id", _TEXT, "", "Community ID, version 1, with seed 0"


def _app() -> Iterator[_Row]:
    yield "dns_query", _TEXT, "", "The name in the first DNS question"
    yield "dns_query_len", _INT, "bytes", "Its length, with the dots between labels"
    yield "dns_query_entropy", _REAL, "bits/byte", "Shannon entropy of those bytes"
    yield "dns_query_type", _INT, "", "The type of that question: 1 is A, 16 is TXT, 28 is AAAA"
    yield "dns_response_code", _INT, "", "The first DNS response's code: 3 is NXDOMAIN"
    yield "tls_server_name", _TEXT, "", "The server name in the first ClientHello"
    yield "tls_version", _INT, "", "The server's choice, or else the client's highest: 771 is 1.2, 772 is 1.3"
    yield "tls_alpn", _TEXT, "", "The application protocols that the client offers, joined by commas"
    yield "tls_ja4", _TEXT, "", "The JA4 fingerprint of that ClientHello"
    yield "http_method", _TEXT, "", "The first HTTP/1 request's method"
    yield "http_host", _TEXT, "", "Its Host header"
    yield "http_uri_len", _INT, "bytes", "Length of its target, as far as its first packet holds it"
    yield "http_status", _INT, "", "The first response's status code"


def _ip() -> Iterator[_Row]:
    for side, word in _SIDES.items():
        yield f"{side}_ip_bytes", _INT, "bytes", f"IP lengths of all {word} packets"
        for statistic in ("min", "max"):
            meaning = f"{_STATISTICS[statistic]} of {word} IP lengths"
            yield f"{side}_ip_len_{statistic}", _INT, "bytes", meaning
        for statistic, title in {"first": "First", "min": "Least", "max": "Greatest"}.items():
            yield f"{side}_ttl_{statistic}", _INT, "hops", f"{title} {word} TTL or hop limit"


def _zeek() -> Iterator[_Row]:
    yield "conn_state", _TEXT, "", "How the connection went, such as `S0`, `REJ` or `SF`"
    yield "history", _TEXT, "", "A letter for each event, such as `ShADadFf`; the originator's are capitals"
    yield "orig_direction", _INT, "", "0 if Zeek's originator is the client, and 1 if it is the server"
    yield "conn_duration", _REAL, "s", "Zeek's `duration`, which ends when both ends have closed"
    for side, word in {"orig": "originator", "resp": "responder"}.items():
        yield f"{side}_bytes", _INT, "bytes", f"The {word}'s payload; for TCP, by its sequence numbers"
        yield f"{side}_pkts", _INT, "packets", "Its packets, with fragments put together"
        yield f"{side}_ip_bytes", _INT, "bytes", "Their IP lengths"
    yield "missed_bytes", _INT, "bytes", "TCP payload that was acknowledged but not captured"


def _netflow() -> Iterator[_Row]:
    yield "nf_direction", _INT, "", "0 if the source, who sent the first packet, is the client; else 1"
    for side, word in {"in": "source", "out": "destination"}.items():
        yield f"nf_{side}_pkts", _INT, "packets", f"The {word}'s packets"
        yield f"nf_{side}_bytes", _INT, "bytes", "Their IP lengths"
        yield f"nf_{side}_flags", _INT, "", "Their TCP flags, joined by OR"
        yield f"nf_{side}_win_max", _INT, "bytes", "Their largest TCP window, unscaled"
        yield f"nf_{side}_duration", _INT, "ms", "From the first of them to the last"
        yield f"nf_{side}_retrans_pkts", _INT, "packets", "Those that are retransmissions"
        yield f"nf_{side}_retrans_bytes", _INT, "bytes", "The IP lengths of those"
        for statistic, title in {**_STATISTICS, "std": "Population standard deviation"}.items():
            meaning = f"{title} of the gaps between the {word}'s packets"
            yield f"nf_{side}_iat_{statistic}", _INT, "ms", meaning
    for statistic in ("min", "max"):
        title = _STATISTICS[statistic]
        yield f"nf_ip_len_{statistic}", _INT, "bytes", f"{title} of IP lengths in both directions"
        yield f"nf_ttl_{statistic}", _INT, "hops", f"{title} of the source's TTLs after the first packet"
    for least, most in pairwise((0, 128, 256, 512, 1024, 1514)):
        yield f"nf_pkts_to_{most}", _INT, "packets", f"Packets with an IP length of {least + 1} to {most}"
    yield "nf_icmp_type", _INT, "", "256 times the first packet's ICMP type, plus its code"
    yield "nf_dns_id", _INT, "", "The id of the first DNS message on UDP port 53 or 5355"
    yield "nf_dns_type", _INT, "", "The type of its question"
    yield "nf_dns_lifetime", _INT, "", "The seconds for which the first response's first record may be cached"


def _context() -> Iterator[_Row]:
    yield "client_flows", _INT, "flows", "The client's flows that ended in the 60 s up to this one's end"
    yield "client_servers", _INT, "hosts", "Their distinct servers"
    yield "client_failed_targets", _INT, "ports", "Distinct servers and services of those that failed"
    yield "client_service_flows", _INT, "flows", "The client's flows to this protocol and port, on any server"
    yield "client_service_failed_servers", _INT, "hosts", "Distinct servers of those that failed"
    yield "server_flows", _INT, "flows", "The server's flows in those 60 s"
    yield "server_clients", _INT, "hosts", "Their distinct clients"
    yield "server_failed_flows", _INT, "flows", "Those that failed"
    yield "server_failed_clients", _INT, "hosts", "Their distinct clients"
    yield "server_failed_packets", _INT, "packets", "Their packets"
    yield "pair_flows", _INT, "flows", "This client's flows to this server in those 60 s"
    yield "pair_failed_ports", _INT, "ports", "Distinct services of those that failed"
    yield "pair_repeats", _INT, "flows", "Those of this flow's service, outcome and size (by powers of two)"


def _features(*groups: Callable[[], Iterator[_Row]]) -> tuple[Feature, ...]:
    named = {group.__name__[1:].replace("_", "-"): group for group in groups}
    return tuple(Feature(name, title, *rest) for title, group in named.items() for name, *rest in group())


FEATURES = _features(_volume, _timing, _length, _flags, _rates, _header, _bulk, _subflow, _activity)
FEATURE_NAMES = tuple(feature.name for feature in FEATURES)

_EXTRAS = _features(
    _cic, _sequence, _community_id, _app, _bytes, _mac, _tcp_flags, _vlan, _ip, _zeek, _netflow, _context
)
FEATURE_SETS = {name: tuple(group) for name, group in groupby(_EXTRAS, lambda feature: feature.group)}
TEXT_FEATURES = tuple(feature.name for feature in _EXTRAS if feature.type == _TEXT)

# Other tools' files have columns of these names and meanings, which stay theirs when flowlab reads them.
BORROWED_NAMES = frozenset({"dns_query_type", *(feature.name for feature in FEATURE_SETS["zeek"])})

# Flows that `watch` keeps have an `incident_id`.
IDENTIFIERS = (
    *BASE_IDENTIFIERS,
    "incident_id",
    *(name for name in TEXT_FEATURES if name not in BORROWED_NAMES),
)
COLUMN_NAMES = frozenset(
    {*IDENTIFIERS, *FEATURE_NAMES, *(feature.name for feature in _EXTRAS), *LABEL_COLUMNS} - BORROWED_NAMES
)
