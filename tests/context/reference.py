"""The counts across flows, written out from their definitions. It shares no code with the real ones."""

from ipaddress import ip_address
from typing import NamedTuple

MINUTE = 60 * 10**9


class Seen(NamedTuple):
    end: int
    client: str
    server: str
    service: tuple
    failed: bool
    size: int
    packets: int


def seen(row):
    """None if the flow takes no part."""
    protocol, target = row["protocol"], ip_address(row["dst_ip"])
    packets = row["fwd_pkt_count"] + row["bwd_pkt_count"]
    payload = row["fwd_byte_count"] + row["bwd_byte_count"]
    failed = is_silent = row["fwd_pkt_count"] == 0 or row["bwd_pkt_count"] == 0
    if protocol in (1, 58):
        failed = True
    elif protocol == 6 and is_silent:
        failed = payload == 0 or packets < 4 or row["syn_flag_count"] >= packets / 2
    elif protocol == 6:
        failed = payload == 0 and row["syn_flag_count"] + row["rst_flag_count"] > 0
    seconds = (row["end_time"] - row["start_time"]) / 10**9
    is_rapid = failed and packets >= max(50, seconds * (100 if protocol in (1, 6, 58) else 1000))
    is_broadcast = protocol == 17 and row["dst_ip"].endswith(".255")
    if target.is_multicast or is_broadcast or (row["piece"] and not is_rapid):
        return None
    client, server, port = row["src_ip"], row["dst_ip"], row["dst_port"]
    if row["fwd_pkt_count"] == 0:
        client, server, port = server, client, row["src_port"]
    service = protocol, 0 if protocol in (1, 58) else port
    return Seen(row["end_time"], client, server, service, failed, payload.bit_length(), packets)


def counts(rows, most=None):
    flows = list(map(seen, rows))
    return [flow and _counts(flow, _window(flow, filter(None, flows), most)) for flow in flows]


def _window(flow, flows, most):
    window = [each for each in flows if flow.end - MINUTE < each.end <= flow.end]
    while most and len(window) > most and (oldest := min(each.end for each in window)) < flow.end:
        window = [each for each in window if each.end > oldest]
    return window


def _counts(flow, window):
    def failed(flows):
        return [each for each in flows if each.failed]

    client = [each for each in window if each.client == flow.client]
    server = [each for each in window if each.server == flow.server]
    service = [each for each in client if each.service == flow.service]
    pair = [each for each in client if each.server == flow.server]
    kind = flow.service, flow.failed, flow.size
    return {
        "client_flows": len(client),
        "client_servers": len({each.server for each in client}),
        "client_failed_targets": len({(each.server, each.service) for each in failed(client)}),
        "client_service_flows": len(service),
        "client_service_failed_servers": len({each.server for each in failed(service)}),
        "server_flows": len(server),
        "server_clients": len({each.client for each in server}),
        "server_failed_flows": len(failed(server)),
        "server_failed_clients": len({each.client for each in failed(server)}),
        "server_failed_packets": sum(each.packets for each in failed(server)),
        "pair_flows": len(pair),
        "pair_failed_ports": len({each.service for each in failed(pair)}),
        "pair_repeats": sum((each.service, each.failed, each.size) == kind for each in pair),
    }
