"""Small packs and flows for the tests of rules."""

import numpy as np
import pyarrow as pa

from flowlab.labels.engine.apply import label_table
from flowlab.labels.language.load import load_pack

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
