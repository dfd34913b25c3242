"""What the random packs do not reach."""

import subprocess
import sys

import pyarrow as pa
import pytest

from flowlab.base.times import format_time, parse_time, parse_zone
from flowlab.labels.engine.apply import label_table
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.decide import decide, match
from flowlab.labels.engine.verdicts import MAYBE, NO, YES
from flowlab.schema.addresses import from_text
from flowlab.truth.packs import load_pack
from tests.labels.support import column, nanoseconds, pack_of, table

MINUTE = 60 * 10**9


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2017-07-04T12:17:52.838272001Z", "2017-07-04T12:17:52.838272001"),
        ("2017-07-04 9:17 -03:00", "2017-07-04T12:17"),
        ("2017/7/4 17:47:52,5+0530", "2017-07-04T12:17:52.5"),
        ("2017-07-04 09:17:52 UTC-3", "2017-07-04T12:17:52"),
        ("2017-07-04 09:17", "2017-07-04T12:17"),
        ("2017-01-04 09:17", "2017-01-04T13:17"),
        ("1499170672", "2017-07-04T12:17:52"),
        ("1499170672.838272", "2017-07-04T12:17:52.838272"),
        ("1499170672838", "2017-07-04T12:17:52.838"),
        ("1499170672838272001", "2017-07-04T12:17:52.838272001"),
        ("1969-12-31 23:59:59.5Z", "1969-12-31T23:59:59.5"),
    ],
)
def test_times_are_exact_and_print_as_they_are_read(text, utc):
    zone = parse_zone("America/Halifax")
    assert parse_time(text, zone).first == nanoseconds(utc)
    assert parse_time(format_time(nanoseconds(utc), zone), None).first == nanoseconds(utc)


def test_a_date_covers_its_whole_day_in_the_packs_zone(tmp_path):
    pack = pack_of(
        tmp_path,
        "id: a, drop: true, dst_port: 1",
        head="timezone: -03:00\ncovers: {start: 2020-01-01, end: 2020-01-01}",
    )
    times = ["01T02:59:59.999999999", "01T03:00", "02T02:59:59.999999999", "02T03:00"]
    flows = [{"start_time": f"2020-01-{time}"} for time in times]
    assert column("label", pack, *flows) == [None, "BENIGN", "BENIGN", None]
    assert column("family", pack, *flows) == [None, "BENIGN", "BENIGN", None]


def test_a_group_passes_its_keys_down_and_adds_its_condition(tmp_path):
    inner = "{id: a, where: duration > 5}, {id: b, label: Other, dst_port: any, src: 10.0.0.9}"
    pack = pack_of(tmp_path, f"label: Main, dst_port: 0443, where: piece == 0, rules: [{inner}]")
    flows = [
        {"dst_port": 443, "duration": 9.0},
        {"dst_port": 443, "duration": 9.0, "piece": 1},
        {"duration": 9.0},
    ]
    assert column("label", pack, *flows, {"src_ip": "10.0.0.9"}) == ["Main", "BENIGN", "BENIGN", "Other"]


def test_a_label_may_be_any_spelling_of_its_class(tmp_path):
    head = "covers: always\nclasses: {Web Attack - XSS: {family: Web, aliases: [Cross-site]}}"
    pack = pack_of(tmp_path, "id: a, label: cross_site", head=head)
    assert (column("label", pack, {}), column("family", pack, {})) == (["Web Attack - XSS"], ["Web"])
    for dash in ("\x96", "\u2013", "\ufffd", "_"):
        assert pack.taxonomy.canonical(f"web attack {dash} Xss") == "Web Attack - XSS"


@pytest.mark.parametrize(
    ("condition", "matching"),
    [
        ("end_reason = idle", {"end_reason": "idle"}),
        ("service in ['http', ftp]", {"service": "ftp"}),
        ("NOT score <= 1e1", {"score": 10.5}),
        ("protocol not in (tcp, 17)", {"protocol": 1}),
        ("protocol == icmp and src_port == 8", {"protocol": 1, "src_port": 8}),
        ("src_port in {1-79}", {"src_port": 22}),
        ("dst_ip in [::ffff:10.9.0.0/112]", {"dst_ip": "10.9.1.1"}),
        ("start_time > '2020-01-01 10:00'", {"start_time": "2020-01-01T10:01"}),
    ],
)
def test_conditions_on_every_kind_of_column(tmp_path, condition, matching):
    head = "covers: always\ntimezone: UTC\nextra_columns: [service, score]"
    pack = pack_of(tmp_path, f'id: a, label: A, where: "{condition}"', head=head)
    usual = {"end_reason": "closed", "service": "dns", "score": 10.0}
    assert column("label", pack, usual, usual | matching) == ["BENIGN", "A"]


def test_a_missing_value_leaves_a_flow_unlabelled_only_where_it_matters(tmp_path):
    pack = pack_of(tmp_path, "id: a, label: A, src: 10.0.0.1, dst_port: 80, where: not duration > 1")
    flows = [
        {"duration": float("nan")},
        {"duration": None},
        {"src_ip": "?"},
        {"duration": None, "dst_port": 1},
    ]
    labelled = label_table(table(*flows), pack)
    assert labelled.table["label"].to_pylist() == [None, None, None, "BENIGN"]
    assert labelled.tally.undecidable == labelled.tally.unlabelled == 3


def test_a_missing_column_leaves_undecided_the_labels_that_hang_on_it(tmp_path):
    pack = pack_of(
        tmp_path, "id: empty, label: A, attempted: 0, where: fwd_byte_count == 0", "id: all, label: A"
    )
    flows = table({}).drop_columns(["fwd_byte_count", "piece"])
    assert pack.unchecked_rules(flows.column_names) == {"empty": ["fwd_byte_count"]}
    assert label_table(flows, pack).table.select(["label", "attempted"]).to_pylist() == [
        {"label": "A", "attempted": None}
    ]
    labelled, tally = label_table(flows, pack, attempted="benign")
    assert (labelled["label"].to_pylist(), tally.undecidable, tally.lacking) == (
        [None],
        1,
        {"fwd_byte_count": 1},
    )


def test_a_minute_at_a_windows_edge_is_undecidable(tmp_path):
    pack = pack_of(
        tmp_path, "id: a, label: A, dst: 10.0.0.1, start: 2020-01-01 10:00:30, end: 2020-01-01 10:02:00"
    )
    flows = Flows(table(*({"start_time": f"2020-01-01T10:0{minute}"} for minute in range(4))), MINUTE)
    assert decide(pack, flows).certain.tolist() == [False, True, False, True]
    verdict, backwards = match(pack.rules[0], flows)
    assert (verdict.tolist(), backwards.tolist()) == ([MAYBE, YES, MAYBE, NO], [True, True, True, False])


def test_a_large_table_and_packed_addresses_give_the_same_labels(tmp_path):
    pack = pack_of(tmp_path, "id: a, label: A, src: 10.0.0.7")
    flows = pa.concat_tables([table(*[{}, {"dst_ip": "10.0.0.7"}, {}] * 1000)] * 50)
    packed = from_text(flows["src_ip"])[0], from_text(flows["dst_ip"])[0]
    for labelled in (label_table(flows, pack), label_table(flows, pack, addresses=packed)):
        assert labelled.table["is_attack"].to_pylist() == [False, True, False] * 50_000


@pytest.mark.parametrize("name", [None, "cicids2017"])
def test_no_flows_and_no_pack_still_give_the_five_columns(name):
    for count in (0, 1):
        labelled = label_table(table({})[:count], name and load_pack(name))
        assert labelled.table.column_names[-5:] == ["label", "family", "is_attack", "attempted", "rule"]
        assert [each.null_count for each in labelled.table.columns[-5:]] == [count] * 5


def test_labelling_loads_neither_pandas_nor_duckdb_nor_arrows_compute_functions():
    script = """
import sys, numpy as np, pyarrow as pa
from flowlab.base.arrow import from_numpy
from flowlab.labels.engine.apply import label_table
from flowlab.truth.packs import load_pack
pack = load_pack("cicids2017")
columns = {name: from_numpy(np.full(3, 1499362113 * 10**9)) for name in pack.columns - {"src_ip", "dst_ip"}}
table = pa.Table.from_arrays(list(columns.values()), list(columns))
tally = label_table(table, pack, addresses=(np.zeros((3, 2), np.uint64),) * 2).tally
print(tally.flows, {"pandas", "duckdb", "pyarrow.compute"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "3 set()"


def test_a_microsecond_on_a_windows_end_is_inside_it(tmp_path):
    pack = pack_of(tmp_path, "id: a, label: A, start: 2020-01-01 09:00, end: 2020-01-01 10:00:00.000005")
    flows = table(*({"start_time": f"2020-01-01T10:00:00.00000{digit}"} for digit in (4, 5, 6)))
    labels = label_table(flows, pack, time_resolution_ns=1000).table["label"]
    assert labels.to_pylist() == ["A", "A", "BENIGN"]


@pytest.mark.parametrize(
    ("sign", "days"), [("<", [1]), ("<=", [1, 2]), ("==", [2]), ("!=", [1, 3]), (">=", [2, 3]), (">", [3])]
)
def test_a_date_in_a_condition_is_its_whole_day(tmp_path, sign, days):
    pack = pack_of(tmp_path, f"id: a, label: A, where: start_time {sign} 2020-01-02")
    flows = table(*({"start_time": f"2020-01-0{day}T10:00"} for day in (1, 2, 3)))
    assert label_table(flows, pack).table["is_attack"].to_pylist() == [day in days for day in (1, 2, 3)]
