"""Which shipped pack fits some traffic. Dates alone are no evidence: other people captured on those days."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property
from ipaddress import ip_address, ip_network, summarize_address_range
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.times import parse_time
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.verdicts import NO, YES
from flowlab.labels.language.clauses import AnyOf, Hosts, Network, Window
from flowlab.labels.traffic import Traffic
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.reader import Reader

_LEAST_SHARE = 0.1  # of a file's flows touch the testbed's hosts; the rest may be IPv6 and broadcasts


@dataclass(frozen=True)
class Testbed:
    """Kept apart from the packs, so that a build parses only the one that it uses."""

    pack: str
    days: tuple[tuple[str, str], ...]  # in UTC, first and last
    hosts: tuple[str, ...]
    meter: str = ""  # stands in for the hosts in published tables that have none
    unused: tuple[str, str] | None = None  # the first and last address of a gap in the hosts' network

    @cached_property
    def windows(self) -> tuple[Window, ...]:
        return tuple(
            Window(parse_time(one, UTC).first, parse_time(last, UTC).last) for one, last in self.days
        )

    @cached_property
    def machines(self) -> AnyOf:
        return _either_end(map(ip_network, self.hosts))

    @cached_property
    def strangers(self) -> AnyOf:
        """Private networks are numbered alike, but another's has machines where the testbed had none."""
        return _either_end(summarize_address_range(*map(ip_address, self.unused)) if self.unused else ())


TESTBEDS = (
    Testbed(
        "cicids2017",
        (("2017-07-03", "2017-07-08"),),
        tuple(f"192.168.10.{host}" for host in (3, 5, 8, 9, 12, 14, 15, 16, 17, 19, 25, 50, 51)),
        "CICFlowMeter of CIC-IDS2017",
        ("192.168.10.52", "192.168.10.254"),
    ),
    Testbed(
        "cicids2018-liu",
        (("2018-02-14", "2018-03-03"),),
        ("172.31.64.0/22", "172.31.68.0/23"),
        "CICFlowMeter of CSE-CIC-IDS2018",
    ),
    Testbed(
        "cicddos2019",
        (("2018-11-03", "2018-11-03"), ("2018-12-01", "2018-12-01")),
        ("192.168.50.0/24",),
        "CICFlowMeter of CIC-DDoS2019",
        ("192.168.50.10", "192.168.50.252"),
    ),
    Testbed("ctu13", (("2011-08-10", "2011-08-19"),), ("147.32.0.0/16",)),
)

# CICIoT2023's addresses change between captures, so it is known by its files' names and its attackers.
IOT_PACK = "ciciot2023"
IOT_NAMES = re.compile(
    r"(D?DoS|Mirai|Recon|MITM)-|BenignTraffic|VulnerabilityScan|DNS_Spoofing|DictionaryBruteForce"
    r"|Backdoor_Malware|BrowserHijacking|(Command|Sql)Injection|Uploading_Attack|XSS"
)
IOT_ATTACKERS = (
    *(f"dc:a6:32:{end}" for end in ("c9:e4:90", "c9:e4:ab", "c9:e4:d5", "c9:e5:a4", "c9:e5:ef", "dc:27:d5")),
    "e4:5f:01:55:90:c4",
)


class Fit(NamedTuple):
    pack: str
    foreign_files: tuple[str, ...] = ()  # they share the pack's dates, and not its hosts


def recognise(traffic: Traffic) -> Fit | None:
    seen: dict[Testbed, dict[str, Counter[str]]] = {testbed: defaultdict(Counter) for testbed in TESTBEDS}
    is_iot = any(_has_iot_name(file.name) and _opens_with_attacker(file) for file in traffic.captures)
    for name, flows in traffic.samples([day for testbed in TESTBEDS for day in testbed.windows]):
        is_iot = is_iot or (_has_iot_name(name) and _names_attacker(flows))
        for testbed in (each for each in TESTBEDS if any(day.overlaps(*flows.span) for day in each.windows)):
            if (in_time := AnyOf(testbed.windows).test(flows) != NO).any():
                is_strange = in_time & (testbed.strangers.test(flows) == YES)
                is_own = in_time & ~is_strange & _is_at(testbed, flows, traffic.meter)
                seen[testbed][name].update(dated=in_time.sum(), own=is_own.sum(), strange=is_strange.sum())
    fits = [Fit(IOT_PACK)] if is_iot else []
    for testbed, files in seen.items():
        shares = {
            name: each["own"] / each["dated"] if each["own"] >= each["strange"] else 0
            for name, each in files.items()
        }
        if max(shares.values(), default=0) >= _LEAST_SHARE:
            fits.append(Fit(testbed.pack, tuple(name for name, share in shares.items() if not share)))
    if len(fits) > 1:
        raise FlowlabError(
            f"Some of this traffic fits the pack {fits[0].pack}, and some {fits[1].pack}. "
            "Give each dataset alone, or choose with --rules."
        )
    return fits[0] if fits else None


def _either_end(networks: Iterable[Network]) -> AnyOf:
    source = Hosts("src_ip", tuple(networks))
    return AnyOf((source, source.mirrored()))


def _is_at(testbed: Testbed, flows: Flows, meter: str) -> np.ndarray:
    if "src_ip" in flows and "start_time" in flows and len(flows):
        known = flows.addresses("src_ip").known
        if known is None or known.any():
            return np.asarray(testbed.machines.test(flows) == YES)
    return np.full(len(flows), meter == testbed.meter)


def _has_iot_name(name: str) -> bool:
    return IOT_NAMES.match(PurePosixPath(name).name) is not None


def _names_attacker(flows: Flows) -> bool:
    columns = (name for name in ("src_mac", "dst_mac") if name in flows)
    return any(flows.look_up(name, lambda mac: mac.lower() in IOT_ATTACKERS).values.any() for name in columns)


def _opens_with_attacker(file: CaptureFile) -> bool:
    if file.size is None:  # a pipe cannot be read twice
        return False
    with closing(Reader([file], salvage=True).chunks()) as chunks:
        opening = next((chunk.data.tobytes() for chunk in chunks), b"")
    return any(bytes.fromhex(mac.replace(":", "")) in opening for mac in IOT_ATTACKERS)
