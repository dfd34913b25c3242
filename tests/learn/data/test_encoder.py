import numpy as np
import pyarrow as pa

from flowlab.learn.data.classes import ONLY_BENIGN
from flowlab.learn.data.encoder import UNSEEN, Encoder
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.matrix import Matrix


def matrix(**columns):
    return Matrix.of(pa.table(columns), list(columns))


def test_text_is_coded_from_training_rows_whatever_order_later_tables_use():
    encoder = Encoder.fit(matrix(proto=["udp", "tcp", None, "held-out"], n=[1, 2, 3, 4])[:3])
    later = matrix(n=[5, 6, 7, 8], proto=["held-out", "udp", None, "tcp"])
    assert encoder.encode(later).tolist() == [[UNSEEN, 5], [2, 6], [0, 7], [1, 8]]


def test_missing_and_infinite_numbers_are_zero_and_huge_ones_stay_finite():
    values = matrix(rate=[None, np.inf, -np.inf, np.nan, 2.0, 1e300]).values[0]
    assert values[:5].tolist() == [0, 0, 0, 0, 2]
    assert 1e29 < values[5] < np.inf


def test_counters_that_often_agree_gain_a_difference_and_recurring_sizes_a_frequency():
    rng = np.random.default_rng(0)
    sent, size = rng.integers(1, 30, 2000), rng.integers(100, 300, 2000)
    training = matrix(sent=sent, seen=sent - rng.integers(0, 2, 2000), size=size, gap=rng.random(2000))
    rows = np.arange(2000)
    encoder = Encoder.fit(training).with_derived(Examples.of(training, rows % 2, ONLY_BENIGN))
    assert encoder.inputs[4:] == ["sent - seen", "frequency(size)"]
    later = matrix(sent=[9, 3], seen=[4, 3], size=[150, 9999], gap=[0, 0])
    assert encoder.encode(later)[:, 4:].tolist() == [[5, (size == 150).sum()], [0, 1]]


def test_an_attack_classs_usual_port_becomes_an_input_of_its_own():
    training = matrix(dst_port=[443, 443, 444, 444, 80, 1, 2, 3], size=range(8))
    examples = Examples.of(training, np.array([0, 0, 1, 1, 1, 2, 2, 2]), ONLY_BENIGN)
    encoder = Encoder.fit(training).with_derived(examples)
    assert encoder.inputs == ["dst_port", "size", "dst_port = 444"]
    assert encoder.encode(training)[:, 2].tolist() == [0, 0, 1, 1, 0, 0, 0, 0]
