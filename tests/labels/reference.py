"""The rule language, one flow at a time. It shares no code with the engine.

A rule is a dict of plain values. A condition is Python source, which is also valid as `where`.
"""

import ipaddress
from functools import cache

ip_address, ip_network = cache(ipaddress.ip_address), cache(ipaddress.ip_network)

SIDES = [("src_ip", "dst_ip"), ("src_port", "dst_port"), ("fwd_byte_count", "bwd_byte_count")]
WITH_PORTS = (6, 17, 132)


def backwards(flow):
    return flow | {name: flow[other] for pair in SIDES for name, other in (pair, pair[::-1])}


def matches(rule, flow):
    for side in ("src", "dst"):
        address, port = ip_address(flow[f"{side}_ip"]), flow[f"{side}_port"]
        if side in rule and not any(address in ip_network(block) for block in rule[side]):
            return False
        ranges = rule.get(f"{side}_port")
        if ranges and not (
            flow["protocol"] in WITH_PORTS and any(low <= port <= high for low, high in ranges)
        ):
            return False
    return (
        rule.get("start", flow["start_time"]) <= flow["start_time"] <= rule.get("end", flow["start_time"])
        and flow["protocol"] in rule.get("protocol", [flow["protocol"]])
        and eval(rule.get("where", "True"), {}, flow)
    )


def deciding_rule(rules, flow):
    for rule in rules:
        if matches(rule, flow) or (rule.get("direction") != "forward" and matches(rule, backwards(flow))):
            return rule
    return None


def labels(rules, covers, flow, attempted="keep"):
    """(label, is_attack, attempted, rule), or None for a flow that is dropped."""
    if not covers[0] <= flow["start_time"] <= covers[1]:
        return None, None, None, None
    rule = deciding_rule(rules, flow)
    if rule is None:
        return "BENIGN", False, False, None
    tried = "attempted" in rule
    if "drop" in rule or (tried and attempted == "drop"):
        return None
    label = "BENIGN" if tried and attempted == "benign" else rule["label"]
    return label, label != "BENIGN", tried, rule["id"]


def listed_label(rows, flow):
    names = ["src_ip", "dst_ip", "protocol"] + ["src_port", "dst_port"] * (flow["protocol"] in WITH_PORTS)
    for row in rows:
        same_tuple = any(all(row[name] == side[name] for name in names) for side in (flow, backwards(flow)))
        if same_tuple and row["start_time"] <= flow["start_time"] <= row["end_time"]:
            return row["label"]
    return "BENIGN"
