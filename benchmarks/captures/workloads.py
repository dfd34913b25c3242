"""The workloads' shapes, and their files in a cache folder."""

import json
import shutil
import sys
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import igzip

from benchmarks.captures.render import Style, render
from benchmarks.captures.traffic import (
    DATAGRAMS,
    LARGE_ANSWERS,
    PROBE,
    SESSION,
    TRANSFER,
    Counts,
    Crowd,
    simulate,
)

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SEED = 7
STAFF, RESOLVER = ("192.168.10.0/27", 14), ("192.168.10.33/32", 1)
ATTACKER, SERVER = ("172.16.0.1/32", 1), ("192.168.10.50/32", 1)
INTERNET, SUBSCRIBERS = ("64.0.0.0/2", 20_000), ("0.0.0.0/2", 300_000)
WEB_PORTS = (443, 443, 443, 443, 443, 80, 80, 80, 22, 445, 8080, 993)
WEDNESDAY, FRIDAYS_DDOS = "2017-07-05T11:45:00Z", "2017-07-07T19:00:00Z"
HULKS_WINDOW = (7110, 8520)  # seconds after WEDNESDAY

_OPENERS = {
    ".gz": partial(igzip.open, mode="wb", compresslevel=2),
    ".zst": partial(zstd.open, mode="wb", level=3),
}


class Workload(NamedTuple):
    crowds: tuple[Crowd, ...]
    start: str = WEDNESDAY
    style: Style = Style()
    files: int = 1


class Capture(NamedTuple):
    path: Path  # a file, or a folder of slices
    counts: Counts

    @property
    def files(self) -> list[Path]:
        return sorted(self.path.iterdir()) if self.path.is_dir() else [self.path]


def _office(packets: int, connections: int, seconds: int) -> tuple[Crowd, ...]:
    """Many short look-ups, and fewer web sessions that carry nearly all the bytes."""
    lookups, window = connections * 55 // 100, (0, seconds)
    sessions = (connections - lookups, packets - lookups * 5 // 2)
    return (
        Crowd(DATAGRAMS, lookups, lookups * 5 // 2, STAFF, RESOLVER, (53, 53, 53, 123, 137), window),
        Crowd(SESSION, *sessions, STAFF, INTERNET, WEB_PORTS, window, longest=600, offload=0.16),
    )


_OFFICE = (
    *_office(9_800_000, 385_000, 8 * 3600),
    Crowd(SESSION, 100_000, 1_200_000, ATTACKER, SERVER, (80,), HULKS_WINDOW, 20, is_attack=True),
)
_QUIET_OFFICE = _office(11_000_000, 485_000, 8 * 3600)
_FLOOD = (
    Crowd(PROBE, 1_500_000, 2_050_000, ("0.0.0.0/1", 1_500_000), SERVER, (80, 443), (0, 600)),
    Crowd(PROBE, 500_000, 950_000, ATTACKER, SERVER, range(1, 65536), (0, 600), is_attack=True),
)
_BACKBONE = (
    Crowd(SESSION, 720_000, 12_300_000, SUBSCRIBERS, INTERNET, WEB_PORTS, (0, 60)),
    Crowd(DATAGRAMS, 440_000, 2_700_000, SUBSCRIBERS, INTERNET, (53, 443, 443, 3478), (0, 60)),
)
_ELEPHANTS = (Crowd(TRANSFER, 4, 12_000_000, STAFF, INTERNET, (443, 873, 2049), (0, 110)),)
_MIXED = (
    *_office(2_850_000, 130_000, 7000),
    Crowd(LARGE_ANSWERS, 20_000, 150_000, STAFF, INTERNET, (53, 4500), (0, 7000)),
)
_CAMPUS = (
    Crowd(DATAGRAMS, 300_000, 2_000_000, SUBSCRIBERS, INTERNET, (53, 443, 5060), (0, 9000)),
    Crowd(SESSION, 150_000, 4_000_000, SUBSCRIBERS, INTERNET, WEB_PORTS, (0, 9000), longest=2000),
    Crowd(PROBE, 100_000, 150_000, INTERNET, SUBSCRIBERS, (22, 23, 3389), (0, 9000)),
    Crowd(SESSION, 50_000, 600_000, ATTACKER, SERVER, (80,), HULKS_WINDOW, 20, is_attack=True),
)
_HEADERS_ONLY, _WRAPPED = Style(snap=96), Style(is_mixed=True)

# The days around office.pcap, the Wednesday. They repeat one day's traffic, each on its own date.
_OTHER_DAYS = {
    f"{day}.pcap": Workload(_QUIET_OFFICE, f"2017-07-0{date}T11:45:00Z")
    for day, date in (("monday", 3), ("tuesday", 4), ("thursday", 6), ("friday", 7))
}

WORKLOADS = {
    **_OTHER_DAYS,
    "tiny.pcap": Workload(_office(1000, 50, 60)),
    "office.pcap": Workload(_OFFICE),
    "office.pcapng": Workload(_OFFICE, style=Style(is_pcapng=True)),
    "flood.pcap": Workload(_FLOOD, FRIDAYS_DDOS),
    "backbone.pcap": Workload(_BACKBONE, style=_HEADERS_ONLY),
    "elephants.pcap": Workload(_ELEPHANTS, style=_HEADERS_ONLY),
    "elephants-whole.pcap": Workload(_ELEPHANTS),
    "plain.pcap": Workload(_MIXED),
    "mixed.pcap": Workload(_MIXED, style=_WRAPPED),
    "mixed.pcap.gz": Workload(_MIXED, style=_WRAPPED),
    "mixed.pcap.zst": Workload(_MIXED, style=_WRAPPED),
    "mixed-slices": Workload(_MIXED, style=_WRAPPED, files=2000),
    "campus.pcapng": Workload(_CAMPUS, style=Style(is_pcapng=True, snap=256)),
    "half-hour.pcap": Workload(_office(2_000_000, 100_000, 1800), style=_HEADERS_ONLY),
    "five-hours.pcap": Workload(_office(20_000_000, 1_000_000, 18_000), style=_HEADERS_ONLY),
}

_simulate = lru_cache(maxsize=1)(simulate)


def capture(name: str, work: Path, scale: float) -> Capture:
    """The named workload's capture, written on first use."""
    workload, folder = WORKLOADS[name], work / f"scale-{scale:g}"
    path, receipt = folder / name, folder / f"{name}.json"
    recipe = repr((SEED, workload))
    if not (path.exists() and receipt.exists() and json.loads(receipt.read_bytes())["recipe"] == recipe):
        print(f"Writing {path}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        receipt.unlink(missing_ok=True)
        counts = _write(workload, path, scale)
        receipt.write_text(json.dumps({"counts": counts._asdict(), "recipe": recipe}))
    return Capture(path, Counts(**json.loads(receipt.read_bytes())["counts"]))


def week(work: Path, scratch: Path, scale: float) -> Capture:
    """A folder of five office days. To spare the disk, it shares Wednesday and lies in `scratch`."""
    days = [capture("office.pcap", work, scale), *(capture(name, scratch, scale) for name in _OTHER_DAYS)]
    (folder := scratch / "week").mkdir()
    for day in days:
        (folder / day.path.name).hardlink_to(day.path)
    packets, flows, attack_flows, open_flows = zip(*(day.counts for day in days), strict=True)
    return Capture(folder, Counts(sum(packets), sum(flows), sum(attack_flows), max(open_flows)))


def _write(workload: Workload, path: Path, scale: float) -> Counts:
    traffic = _simulate(workload.crowds, scale, SEED)
    start = int(datetime.fromisoformat(workload.start).timestamp())
    targets = [path]
    if workload.files > 1:
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir()
        targets = [path / f"slice{number}" for number in range(workload.files)]
    for target, packets in zip(targets, np.array_split(traffic.packets, len(targets)), strict=True):
        with _OPENERS.get(target.suffix, partial(open, mode="wb"))(target) as file:
            for chunk in render(traffic, packets, start, workload.style):
                file.write(chunk)
    return traffic.counts
