"""What a column of labels means."""

import pytest

from flowlab.schema.classes import Taxonomy


@pytest.mark.parametrize(
    ("labels", "benign", "classes"),
    [
        (["Normal.", "BenignTraffic", "From-Normal-V42-Grill"], [], ["BENIGN"] * 3),
        (["Background-UDP", "unknown", "", "Abnormal"], [], [None, None, None, "Abnormal"]),
        (["0", "DDoS"], [], ["BENIGN", "DDoS"]),
        (["0", "1", ""], [], ["BENIGN", "Attack", None]),
        (["False", "True"], [], ["BENIGN", "Attack"]),
        (["0", "1", "2"], [], ["BENIGN", "1", "2"]),
        (["0", "1", "2"], ["2"], ["0", "1", "BENIGN"]),
        (["0", "1"], ["1"], ["Attack", "BENIGN"]),
        (["-1", "1"], ["1"], ["-1", "BENIGN"]),
        (["Port Scan", "port_scan", "Office"], ["office"], ["Port Scan", "Port Scan", "BENIGN"]),
    ],
)
def test_labels_become_classes(labels, benign, classes):
    assert Taxonomy().classes_of(labels, benign) == classes


def test_a_class_that_a_pack_lists_is_that_class_whatever_it_sounds_like():
    taxonomy = Taxonomy()
    taxonomy.add("Normal-looking scan", "Scan")
    assert taxonomy.classes_of(["normal looking scan"]) == ["Normal-looking scan"]
