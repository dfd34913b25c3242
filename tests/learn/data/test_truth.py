"""Which stored labels a model learns as attacks."""

import pyarrow as pa
import pytest

from flowlab.learn.data.classes import ONLY_BENIGN, UNLABELLED
from flowlab.learn.data.truth import read_truth

MEANINGS = {
    "From-Normal-V42-Grill": "BENIGN",
    "To-Normal-V42-UDP-NTP-server": "BENIGN",
    "Benign_DNS": "BENIGN",
    "Background-UDP-Established": None,
    "To-Background-CVUT-Proxy": None,
    "From-Botnet-V42-UDP-DNS": "From-Botnet-V42-UDP-DNS",
    "non-benign": "non-benign",
    "Abnormal-flow": "Abnormal-flow",
}


def learnt(benign=(), **columns):
    truth = read_truth(pa.table(columns), ONLY_BENIGN, benign)
    return [None if code == UNLABELLED else truth.classes.names[code] for code in truth.codes]


def test_a_label_that_qualifies_normal_or_background_is_no_attack():
    assert learnt(label=list(MEANINGS)) == list(MEANINGS.values())


@pytest.mark.parametrize("label", ["Normal-looking scan", "Background-scan"])
def test_what_the_source_or_the_user_states_comes_first(label):
    assert learnt(label=[label], is_attack=[True]) == [label]
    assert learnt([label], label=[label]) == ["BENIGN"]
