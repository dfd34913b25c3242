"""The counts across flows, against their plain definition."""

import random

import pyarrow as pa
import pytest

from flowlab.context.counting import Counted, Counting
from flowlab.context.window import NAMES
from tests.context import reference
from tests.context.support import SECOND, START, counted, flow, table_of

HOSTS = ["10.0.0.1", "10.0.0.2", "10.0.0.3", "2001:db8::1", "2001:db8::2"]
NOTHING = dict.fromkeys(NAMES, 0)


def random_rows(seed, count=400):
    """Many end at once, or exactly a minute apart."""
    pick, rows = random.Random(seed).choice, []
    for _ in range(count):
        forward, backward = pick([(1, 0), (0, 1), (1, 1), (5, 0), (6, 6), (900, 0)])
        changes = {
            "protocol": pick([6, 6, 6, 17, 1]), "src_port": pick([3, 8, 999]), "piece": pick([0, 0, 0, 1]),
            "fwd_pkt_count": forward, "bwd_pkt_count": backward, "fwd_byte_count": pick([0, 0, 63, 64, 100]),
            "syn_flag_count": pick([0, 1, 3]), "rst_flag_count": pick([0, 0, 1]),
        }  # fmt: skip
        target = pick([*HOSTS, *HOSTS, "224.0.0.251", "ff02::1", "10.0.0.255"])
        rows.append(
            flow(pick(HOSTS), target, pick([22, 53, 80]), pick(range(200)), pick([0, 2, 20]), **changes)
        )
    return rows


def expected(rows, most=None):
    return [each or NOTHING for each in reference.counts(rows, most)]


def in_batches(rows, size):
    return [table_of(rows[start : start + size]) for start in range(0, len(rows), size)]


@pytest.mark.parametrize("seed", range(3))
def test_the_counts_are_as_defined(seed):
    rows = random_rows(seed)
    assert counted(rows).select(NAMES).to_pylist() == expected(rows)


@pytest.mark.parametrize("most", [None, 40])
def test_flows_that_are_sorted_on_disk_and_a_full_window_count_alike(most, monkeypatch):
    monkeypatch.setattr("flowlab.context.counting._AT_ONCE", 30)
    monkeypatch.setattr("flowlab.context.window._STRETCH", 7)
    if most:
        monkeypatch.setattr("flowlab.context.window.MOST_FLOWS", most)
    rows = random_rows(7)
    counts = Counted(in_batches(rows, 70)).added_to(table_of(rows[100:]), 100)
    assert counts.select(NAMES).to_pylist() == expected(rows, most)[100:]


def test_arriving_flows_count_alike_even_if_some_come_early_and_it_restarts():
    rows = [row | {"flow_id": number} for number, row in enumerate(random_rows(8))]
    arrival = {row["flow_id"]: row["end_time"] - row["flow_id"] % 3 * 15 * SECOND for row in rows}
    counting, given, waiting = Counting(), [], rows
    for now in range(START, START + 240 * SECOND, 7 * SECOND):
        if come := [row for row in waiting if arrival[row["flow_id"]] < now]:
            counting.add(table_of(come))
        waiting = [row for row in waiting if row not in come]
        given += counting.ended_before(now)
        counting = Counting(state=counting.state())
    assert pa.concat_tables(given).sort_by("flow_id").select(NAMES).to_pylist() == expected(rows)


def test_a_duration_stands_for_the_end_and_a_flow_without_an_address_or_a_time_has_no_counts():
    table = pa.table(
        {
            "src_ip": ["10.0.0.1", "10.0.0.1", None, "00:11:22:33:44:55", "10.0.0.1"],
            "dst_ip": ["10.0.0.2"] * 5,
            "start_time": pa.array([0, 100, 100, 100, None], pa.timestamp("s", "UTC")),
            "duration": [90.0, None, 0, 0, 0],
        }
    )
    assert Counted([table]).added_to(table, 0)["server_flows"].to_pylist() == [1, 2, 0, 0, 0]
