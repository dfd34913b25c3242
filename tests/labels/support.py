"""Small packs and flows for the tests of rules."""

from functools import cache
from ipaddress import ip_address

import dpkt
import numpy as np
import pyarrow as pa

import flowlab
from flowlab.labels.engine.apply import label_table
from flowlab.labels.engine.columns import Flows
from flowlab.labels.options import RuleOptions
from flowlab.labels.traffic import Traffic
from flowlab.tables.options import ReadOptions
from flowlab.truth.choose import choose_pack
from flowlab.truth.packs import load_pack
from tests.support import REAL_DATA

FLOW = {
    "src_ip": "10.0.0.1",
    "dst_ip": "10.0.0.2",
    "src_port": 40000,
    "dst_port": 80,
    "protocol": 6,
    "start_time": "2020-01-01T10:00:00",
    "piece": 0,
    "fwd_byte_count": 500,
    "bwd_byte_count": 900,
    "fwd_pkt_count": 200,
    "bwd_pkt_count": 100,
    "fwd_pkt_len_max": 100,
    "duration": 1.0,
}


@cache
def improved_rows():
    """The sample of the improved CIC-IDS2017 CSVs."""
    return flowlab.read(REAL_DATA / "cicids2017" / "improved")


def nanoseconds(utc):
    return int(np.datetime64(utc, "ns").astype(np.int64))


def table(*flows):
    """Each flow is FLOW with some changes. A time is UTC text or nanoseconds."""
    rows = [FLOW | flow for flow in flows]
    columns = {name: [row[name] for row in rows] for name in (rows or [FLOW])[0]}
    times = [nanoseconds(time) if isinstance(time, str) else time for time in columns["start_time"]]
    return pa.table(columns | {"start_time": pa.array(times, pa.timestamp("ns", "UTC"))})


def written(folder, text, name="pack.yaml"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


def pack_of(folder, *rules, head="covers: always\ntimezone: UTC"):
    """Each rule is the inside of a YAML mapping in braces."""
    return load_pack(written(folder, f"{head}\nrules:\n" + "".join(f"  - {{{rule}}}\n" for rule in rules)))


def column(name, pack, *flows, **options):
    return label_table(table(*flows), pack, **options).table[name].to_pylist()


def chosen(rules, *flows, **options):
    """The pack that --rules gives, for these flows."""
    rows = [Flows(table(*flows))] if flows else []
    traffic = Traffic(samples=lambda _: [("a.pcap", each) for each in rows], flows=lambda: rows)
    reading = ReadOptions(
        **{name: options.pop(name) for name in ("timezone", "ignore", "clock") & options.keys()}
    )
    return choose_pack(RuleOptions(rules, **options), reading, traffic)


def at(*times, **changes):
    return [{"start_time": f"2020-01-01T{time}", **changes} for time in times]


def capture(path, *flows):
    """A UDP packet for each flow, which is FLOW with some changes and may have a `src_mac`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer = dpkt.pcap.Writer(file)
        for number, flow in enumerate(FLOW | each for each in flows):
            udp = dpkt.udp.UDP(sport=flow["src_port"], dport=flow["dst_port"], ulen=9, data=bytes([number]))
            hosts = {end: ip_address(flow[f"{end}_ip"]).packed for end in ("src", "dst")}
            sender = bytes.fromhex(flow.get("src_mac", "020000000001").replace(":", ""))
            frame = dpkt.ethernet.Ethernet(src=sender, data=dpkt.ip.IP(p=17, id=number, data=udp, **hosts))
            writer.writepkt(bytes(frame), nanoseconds(flow["start_time"]) / 1e9)
    return path


def stored(dataset, *columns):
    """A column of a dataset, or tuples of several."""
    rows = [tuple(row.values()) for row in flowlab.read(dataset).select(columns or ["label"]).to_pylist()]
    return rows if len(columns) > 1 else [value for (value,) in rows]
