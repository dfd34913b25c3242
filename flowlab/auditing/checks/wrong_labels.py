"""Labels that the flows themselves speak against, with no pack to ask."""

import re
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from flowlab.auditing.audited_flows import AuditedFlows, Selection, one_of, protocol_name
from flowlab.auditing.finding import Check, Finding, Row
from flowlab.base.arrow import from_codes

SUSPECTS = "suspects.csv"
MOST_SUSPECTS_HELD = 100_000

_TCP, _UDP, _ICMP = {6}, {17}, {1, 58}
# Words in a class's name, and the protocols that can carry what they name.
_CARRIERS = {
    **dict.fromkeys(["tcp", "syn", "ssh", "ftp", "telnet", "http", "xss", "sql", "smb"], _TCP),
    **dict.fromkeys(["slowloris", "slowhttptest", "heartbleed"], _TCP),
    **dict.fromkeys(["udp", "udplag", "ntp", "tftp", "snmp", "ssdp", "drdos"], _UDP),
    **dict.fromkeys(["icmp", "ping", "smurf"], _ICMP),
    "dns": _TCP | _UDP,
}
# What every network does by itself: most of the list of Flood et al., EuroS&P 2024, and local name look-ups.
_BACKGROUND = {
    53: "DNS",
    67: "DHCP",
    68: "DHCP",
    111: "Portmap",
    123: "NTP",
    137: "NetBIOS",
    138: "NetBIOS",
    161: "SNMP",
    179: "BGP",
    389: "LDAP",
    427: "SLP",
    520: "RIP",
    1900: "SSDP",
    5353: "mDNS",
    5355: "LLMNR",
}
_MANY_PORTS = 100  # a class that goes to more may hit any port by chance,
_BEYOND_CHANCE = 10  # though not this many times as often as its average port


def suspect_labels(audited: AuditedFlows, suspects: Selection) -> Iterator[Finding]:
    def describe(flow: int) -> Row:
        [(rival, votes)] = audited.query(f"SELECT rival, votes FROM {suspects.table} WHERE flow = {flow}")
        return audited.describe(flow) | {"looks_like": audited.classes.name(rival), "votes": votes}

    title = "[flow looks|flows look] like another class than the label says"
    details = suspects.details(label="label", looks_like="rival")
    yield from suspects.finding(Check.SUSPECT_LABELS, title, details, "label", describe)


def suspect_rows(suspects: Selection, most: int | None = None) -> Iterator[pa.Table]:
    """The rows of suspects.csv, in the source's order. With none, there is still a table for the header."""
    audited = suspects.audited
    in_order = f"FROM {suspects.table} ORDER BY flow" + (f" LIMIT {most}" if most else "")
    reader = audited.database.sql(in_order).arrow(MOST_SUSPECTS_HELD)
    for batch in chain([reader.schema.empty_table()], (pa.table(batch) for batch in reader)):
        table = audited.named(batch)
        for title, name in (("label", "label"), ("looks_like", "rival")):
            table = table.append_column(title, from_codes(batch[name].to_numpy(), audited.classes.names))
        yield table.append_column("votes", batch["votes"])


def protocol_misfits(audited: AuditedFlows) -> Iterator[Finding]:
    """Such as TCP flows in an NTP flood. A scan tries anything."""
    carriers = {
        label: set().union(*(_CARRIERS.get(word, ()) for word in _words(audited.classes.names[label])))
        for label in audited.attacks
        if not audited.classes.is_scan(label)
    }
    by_carriers: dict[frozenset[int], list[int]] = {}
    for label, numbers in carriers.items():
        by_carriers.setdefault(frozenset(numbers), []).append(label)
    misfits = [
        f"({one_of('label', labels)} AND NOT {one_of('protocol', numbers)})"
        for numbers, labels in by_carriers.items()
        if numbers
    ]
    flows = audited.where(" OR ".join(misfits) or "false")
    expected = {
        audited.classes.name(label): " or ".join(str(protocol_name(each)) for each in sorted(numbers))
        for label, numbers in carriers.items()
    }
    details = [
        row | {"expected": expected[row["label"]]}
        for row in flows.details(label="label", protocol="protocol")
    ]
    title = "[flow has|flows have] a protocol that does not fit the label"
    yield from flows.finding(Check.PROTOCOL_MISFIT, title, details, "label")


def background_services(audited: AuditedFlows) -> Iterator[Finding]:
    """A service is the target, and no background, if the class is named after it or mostly goes there."""
    attacks = one_of("label", (label for label in audited.attacks if not audited.classes.is_scan(label)))
    services = f"{one_of('dst_port', _BACKGROUND)} AND coalesce({one_of('protocol', _TCP | _UDP)}, true)"
    if not (candidates := audited.where(f"{attacks} AND {services}").groups("label, dst_port")):
        return
    port_counts = dict(audited.where(attacks).groups("label", "count(DISTINCT dst_port)"))

    def is_background(label: int, port: int, flows: int) -> bool:
        size, ports = audited.sizes[label], port_counts[label]
        is_target = _BACKGROUND[port].lower() in _words(audited.classes.names[label]) or 2 * flows > size
        return not is_target and (ports <= _MANY_PORTS or flows > _BEYOND_CHANCE * size / ports)

    pairs = (label * 65536 + port for label, port, flows in candidates if is_background(label, port, flows))
    flows = audited.where(f"{services} AND {one_of('label::BIGINT * 65536 + dst_port', pairs)}")
    details = [
        row | {"service": f"{_BACKGROUND[row['service']]} ({row['service']})"}
        for row in flows.details(label="label", service="dst_port")
    ]
    title = "An attack's label is on [flow|flows] to everyday services"
    yield from flows.finding(Check.BACKGROUND_SERVICE, title, details, "label")


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", name.casefold())
