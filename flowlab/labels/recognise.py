"""Which shipped pack fits some traffic. Dates alone are no evidence: other people captured on those days."""

import re
from collections import Counter
from contextlib import closing
from datetime import UTC
from ipaddress import ip_network
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.times import parse_time
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.verdicts import NO, YES
from flowlab.labels.language.clauses import AnyOf, Hosts, Window
from flowlab.labels.traffic import Traffic
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.reader import Reader

_LEAST_SHARE = 0.1  # of a file's flows touch the testbed's hosts; the rest may be IPv6 and broadcasts


class Testbed(NamedTuple):
    """Kept apart from the packs, so that a build parses only the one that it uses."""

    pack: str
    days: tuple[tuple[str, str], ...]  # in UTC, first and last
    hosts: tuple[str, ...]
    meter: str = ""  # stands in for the hosts in published tables that have none

    def holds_time(self, flows: Flows) -> np.ndarray:
        spans = (Window(parse_time(one, UTC).first, parse_time(last, UTC).last) for one, last in self.days)
        return np.asarray(AnyOf(tuple(spans)).test(flows) != NO)

    def holds_host(self, flows: Flows) -> np.ndarray:
        source = Hosts("src_ip", tuple(map(ip_network, self.hosts)))
        return np.asarray(AnyOf((source, source.mirrored())).test(flows) == YES)


TESTBEDS = (
    Testbed(
        "cicids2017",
        (("2017-07-03", "2017-07-08"),),
        tuple(f"192.168.10.{host}" for host in (3, 5, 8, 9, 12, 14, 15, 16, 17, 19, 25, 50, 51)),
        "CICFlowMeter of CIC-IDS2017",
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
    foreign_files: tuple[str, ...] = ()  # they share the pack's dates, and none of its hosts


def recognise(traffic: Traffic) -> Fit | None:
    dated: dict[Testbed, Counter[str]] = {testbed: Counter() for testbed in TESTBEDS}
    hosted: dict[Testbed, Counter[str]] = {testbed: Counter() for testbed in TESTBEDS}
    is_iot = any(_has_iot_name(file.name) and _opens_with_attacker(file) for file in traffic.captures)
    for name, flows in traffic.samples():
        is_iot = is_iot or (_has_iot_name(name) and _names_attacker(flows))
        for testbed in TESTBEDS:
            if (in_time := testbed.holds_time(flows)).any():
                dated[testbed][name] += int(in_time.sum())
                hosted[testbed][name] += int((in_time & _is_at(testbed, flows, traffic.meter)).sum())
    fits = [Fit(IOT_PACK)] * is_iot
    for testbed in TESTBEDS:
        if any(hosted[testbed][name] >= _LEAST_SHARE * count for name, count in dated[testbed].items()):
            fits.append(
                Fit(testbed.pack, tuple(name for name in dated[testbed] if not hosted[testbed][name]))
            )
    if len(fits) > 1:
        raise FlowlabError(
            f"Some of this traffic fits the pack {fits[0].pack}, and some {fits[1].pack}. "
            "Give each dataset alone, or choose with --rules."
        )
    return fits[0] if fits else None


def _is_at(testbed: Testbed, flows: Flows, meter: str) -> np.ndarray:
    if "src_ip" in flows and "start_time" in flows and len(flows):
        known = flows.addresses("src_ip").known
        if known is None or known.any():
            return testbed.holds_host(flows)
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
