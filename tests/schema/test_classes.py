"""What a column of labels means."""

import pytest

from flowlab import FlowlabError
from flowlab.schema.classes import LabelMap, Taxonomy, refuse_doubtful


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


def test_words_for_benign_traffic_and_words_that_leave_it_open():
    assert Taxonomy().classes_of(["Legitimate", "clean traffic", "Cleaner"]) == [
        "BENIGN",
        "BENIGN",
        "Cleaner",
    ]
    refuse_doubtful(["Idle scan", "Normal", "Baseline", "Abnormal", "Command and Control"], ["baseline"])
    for label in ("Baseline", "idle_2", "No attack", "Baseline capture", "Nomral", "Benigno", "Control"):
        with pytest.raises(FlowlabError, match="--benign"):
            refuse_doubtful([label])


def test_a_label_map_merges_classes_and_their_spellings():
    taxonomy = Taxonomy()
    for name, family in {"Hulk": "DoS", "Slowloris": "DoS", "Scan": "Recon", "Bot": "Bot"}.items():
        taxonomy.add(name, family)
    taxonomy.add_spelling("nmap", "Scan")
    renames = {"hulk": "Web DoS", "Slowloris": "Web DoS", "Scan": "unknown", "Background": "BENIGN", "0": "X"}
    merged = taxonomy.renamed(LabelMap(renames))
    labels = ["HULK", "slowloris", "nmap", "Background", "0", "Bot"]
    assert merged.classes_of(labels) == ["Web DoS", "Web DoS", None, "BENIGN", "X", "Bot"]
    assert merged.families == {"BENIGN": "BENIGN", "Web DoS": "DoS", "Bot": "Bot", "X": "X"}
