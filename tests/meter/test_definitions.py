"""Flows, connections, direction and features, against the plain reference and against worked examples."""

import pytest
from hypothesis import HealthCheck, given, settings, strategies

from fixtures import frames
from fixtures.files import SECOND, Frame
from fixtures.frames import ACK, FIN, PSH, RST, SYN, TCP, UDP
from flowlab.schema.columns import FEATURE_NAMES, LABEL_COLUMNS
from tests.meter.support import assert_agree, column, flows_of
from tests.meter.traffic import START, A, B, Step, busy, edgy_steps, play, wrapped
from tests.reference import flows as reference

TIMEOUTS = [(30, 120), (30, 120), (5, 30), (1, 0), (120, 30), (1000, 900)]


def scripted(lab, script, protocol=TCP):
    """Rows for (gap in nanoseconds, sender, flags, size) steps, on which both meters must agree."""
    steps = [Step(gap, (protocol, A, B), sender == B, flags, size) for gap, sender, flags, size in script]
    path = lab.save(wrapped(play(steps)))
    rows = flows_of([path])
    assert_agree(rows, reference.rows(path))
    return rows


def test_the_reference_covers_every_column(lab):
    assert len(FEATURE_NAMES) == 71
    path = lab.save(busy(0, 10))
    covered = reference.rows(path)[0].keys()
    assert covered >= set(FEATURE_NAMES)
    assert flows_of([path])[0].keys() - covered == {"capture", *LABEL_COLUMNS}


@settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(edgy_steps(), strategies.sampled_from(TIMEOUTS))
def test_gaps_at_the_thresholds(lab, steps, timeouts):
    path = lab.save(wrapped(play(steps)))
    idle, active = timeouts
    assert_agree(
        flows_of([path], idle_timeout=idle, active_timeout=active), reference.rows(path, idle, active)
    )


@pytest.mark.parametrize(("seed", "timeouts"), list(enumerate(TIMEOUTS)))
def test_long_traffic_in_small_batches(lab, shrink_batches, seed, timeouts):
    shrink_batches()
    path = lab.save(busy(seed))
    idle, active = timeouts
    assert_agree(
        flows_of([path], idle_timeout=idle, active_timeout=active), reference.rows(path, idle, active)
    )


def test_a_worked_example(lab):
    tenth = SECOND // 10
    opening = [(0, A, SYN, 0), (tenth, B, SYN | ACK, 0), (tenth, A, PSH | ACK, 100)]
    reply = [(tenth, B, ACK, 1000), (tenth, B, ACK, 1000), (tenth, A, ACK, 0), (tenth, B, ACK, 1000)]
    closing = [(tenth, B, ACK, 200), (6 * SECOND, A, FIN | ACK, 0), (13 * tenth, B, FIN | ACK, 0)]
    wanted = {
        "flow_id": 0,
        "end_reason": "closed",
        "duration": 8.0,
        "bytes_per_s": 3300 / 8,
        "fwd_pkt_len_std": 50.0,
        "fwd_pkt_len_q75": 25.0,
        "bwd_pkt_len_q25": 50.0,
        "bwd_bulk_pkts": 4,
        "bwd_bulk_bytes": 3200,
        "bwd_bulk_duration": 0.4,
        "bwd_subflow_pkts": 2.0,
        "active_min": 0.7,
        "active_max": 1.3,
        "idle_mean": 6.0,
        "syn_ack_flag_count": 1,
    }
    assert_agree(scripted(lab, opening + reply + closing), [wanted])


@pytest.mark.parametrize(
    ("gaps", "counts", "reasons"),
    [
        ([30 * SECOND], [2], ["capture_end"]),
        ([30 * SECOND + 1], [1, 1], ["idle", "capture_end"]),
        ([30 * SECOND] * 4, [5], ["capture_end"]),
        ([*[30 * SECOND] * 4, 1], [5, 1], ["active", "capture_end"]),
    ],
)
def test_a_timeout_cuts_only_when_exceeded(lab, gaps, counts, reasons):
    rows = scripted(lab, [(gap, A, 0, 1) for gap in [0, *gaps]], UDP)
    assert (column(rows, "pkt_count"), column(rows, "end_reason")) == (counts, reasons)


@pytest.mark.parametrize(
    ("before", "gap", "continues"),
    [
        ([(A, SYN), (B, SYN | ACK), (A, ACK)], 900 * SECOND, True),
        ([(A, SYN), (B, SYN | ACK), (A, ACK)], 900 * SECOND + 1, False),
        ([(A, SYN), (B, SYN | ACK)], 31 * SECOND, False),
        ([(A, ACK), (A, FIN | ACK), (A, FIN | ACK)], 31 * SECOND, True),
        ([(A, FIN | ACK), (B, FIN | ACK)], 31 * SECOND, False),
        ([(A, ACK), (B, RST)], 31 * SECOND, False),
    ],
)
def test_only_a_live_connection_outlasts_a_silence(lab, before, gap, continues):
    _, later = scripted(lab, [*((1, sender, flags, 0) for sender, flags in before), (gap, B, ACK, 5)])
    assert (later["piece"], later["src_ip"]) == ((1, A.ip) if continues else (0, B.ip))


def test_stragglers_stay_and_a_new_syn_starts_over(lab):
    script = [(A, SYN), (A, SYN), (B, FIN | ACK), (A, ACK), (B, SYN | ACK), (B, SYN)]
    rows = scripted(lab, [(SECOND, sender, flags, 0) for sender, flags in script])
    assert column(rows, "pkt_count") == [5, 1]
    assert column(rows, "end_reason") == ["reused", "capture_end"]
    assert column(rows, "src_ip") == [A.ip, B.ip]


@pytest.mark.parametrize(
    "script", [[(B, ACK), (B, SYN | ACK)], [(B, SYN | ACK), (A, SYN)], [(A, SYN | ACK), (A, SYN), (B, SYN)]]
)
def test_the_handshake_names_the_client(lab, script):
    assert column(scripted(lab, [(1, sender, flags, 0) for sender, flags in script]), "src_ip") == [A.ip]


def test_steady_large_values_have_no_spread(lab):
    """A sum of squares would lose this to rounding."""
    (row,) = scripted(lab, [(29_999_999_999, A, 0, 1400)] * 5, UDP)
    assert row["flow_iat_std"] == row["idle_std"] == row["fwd_pkt_len_std"] == 0


def test_long_flows_have_exact_quartiles(lab, shrink_batches):
    shrink_batches()
    script = [(1000, (A, B)[n % 7 == 0], 0, n * n % 1399) for n in range(1, 3000)]
    assert column(scripted(lab, script, UDP), "pkt_count") == [2999]


def test_one_way_icmp_never_meets_its_mirror_image(lab):
    messages = [(A.ip, B.ip, (3, 1)), (B.ip, A.ip, (1, 3)), (A.ip, B.ip, (8, 0)), (B.ip, A.ip, (0, 0))]
    rows = lab.rows(wrapped(Frame(START, frames.icmp(*message)) for message in messages))
    found = [(row["src_port"], row["dst_port"], row["bwd_pkt_count"]) for row in rows]
    assert found == [(3, 1, 0), (1, 3, 0), (8, 0, 1)]


def test_an_endpoint_that_talks_to_itself_is_all_forward(lab):
    (row,) = lab.rows(wrapped([Frame(START + n, frames.udp(A, A, b"land", n)) for n in range(3)]))
    assert (row["fwd_pkt_count"], row["bwd_pkt_count"]) == (3, 0)
