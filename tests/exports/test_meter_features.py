"""The quirks of CICFlowMeter, and its columns for flows as they are measured."""

import math

import pandas as pd
import pyarrow as pa
import pytest

import flowlab
from fixtures import frames
from fixtures.files import SECOND, Frame
from fixtures.frames import ACK, RST, SYN, ethernet
from flowlab.exports.cicflowmeter import MeterFeatures
from tests.meter.traffic import START, A, B, busy
from tests.support import REAL_DATA, needs_real_data


def measured(path, as_published):
    converter = MeterFeatures(as_published=as_published)
    batches = flowlab.flows(path, features=converter.FEATURES, **converter.OPTIONS)
    return pa.concat_tables(converter.convert(pa.table(batch)) for batch in batches).to_pandas()


def exported(lab, packets, layout):
    path = packets if not isinstance(packets, list) else lab.save(packets)
    dataset, out = lab.folder / layout, lab.folder / f"{layout}.csv"
    flowlab.build(path, out=dataset, rules="none", features="cic", **MeterFeatures.OPTIONS)
    flowlab.export(dataset, out=out, format=layout)
    return out


def test_what_the_meter_of_2022_did_otherwise(lab):
    reply = [
        frames.tcp(B, A._replace(port=7), SYN | ACK, b"x", win=9),
        frames.tcp(A._replace(port=7), B, ACK, win=8),
    ]
    packets = [
        frames.tcp(A, B, RST),
        frames.udp(A, B, b"x"),
        frames.ip_packet(A.ip, B.ip, 2, bytes(8)),
        frames.ip_packet(A.ip, B.ip, 132, b"\0\1\0\2" + bytes(20)),
        *reply,
        *(frames.tcp(A._replace(port=8), B, ACK, b"", n, seq=n) for n in range(1700)),
    ]
    capture = [Frame(START + n * SECOND // 100, ethernet(each)) for n, each in enumerate(packets)]
    then, now = (
        pd.read_csv(exported(lab, capture, layout)).sort_values("Timestamp").to_dict("list")
        for layout in ("cicflowmeter-2022", "cicflowmeter")
    )
    assert (then["Protocol"][2:4], now["Protocol"][2:4]) == ([0, 0], [2, 132])
    assert (then["Dst Port"][3], then["Total Length of Fwd Packet"][3]) == (0, 0)
    assert (now["Dst Port"][3], now["Total Length of Fwd Packet"][3]) == (2, 12)
    assert (then["Fwd RST Flags"][0], then["RST Flag Count"][0], now["Fwd RST Flags"][0]) == (0, 1, 1)
    assert math.isnan(then["Flow Bytes/s"][0])
    assert (then["Flow Bytes/s"][1], then["Flow Packets/s"][1], now["Flow Packets/s"][1]) == (
        math.inf,
        math.inf,
        -1,
    )
    assert [then[name][4] for name in ("Fwd Seg Size Min", "FWD Init Win Bytes", "Fwd Act Data Pkts")] == [
        0
    ] * 3
    assert (then["Fwd Header Length"][5], now["Fwd Header Length"][5]) == (34_000 - 2**16, 34_000)


@pytest.mark.parametrize("layout", ["cicflowmeter", "cicflowmeter-2022"])
def test_measured_flows_equal_an_export_that_is_read_back(lab, shrink_batches, layout):
    talk = [
        Frame(START + n * 50 * SECOND, ethernet(frames.tcp(A._replace(port=9), B, ACK, b"x", n, seq=n)))
        for n in range(20)
    ]
    path = lab.save(sorted(busy(3, 600) + talk))
    shrink_batches()
    ours, theirs = (
        measured(path, layout.endswith("2022")),
        flowlab.read(exported(lab, path, layout)).to_pandas(),
    )
    names = [name for name in ours if name not in ("flow_id", "end_time") and name in theirs]
    assert len(names) >= 86
    assert ours.filter(like="flow_time").max().item() > 900e6
    ours["start_time"] = ours["start_time"].dt.floor("us")
    pd.testing.assert_frame_equal(ours[names], theirs[names], check_dtype=False, check_categorical=False)


@needs_real_data
def test_measured_flows_equal_the_published_rows():
    ours = measured(REAL_DATA / "cicids2017" / "sql-injection.pcap", True).set_index("src_port")
    path = REAL_DATA / "cicids2017" / "improved" / "web-attack-sql-injection.csv"
    theirs = flowlab.read(path).to_pandas().set_index("src_port").loc[ours.index]
    names = [name for name in theirs.select_dtypes("number") if name not in ("id", "attempted_category")]
    assert len(ours) == 9
    pd.testing.assert_frame_equal(ours[names], theirs[names], check_dtype=False)
