"""Which stored labels a model learns as attacks."""

from types import SimpleNamespace

import pyarrow as pa
import pytest

from flowlab.learn.data.classes import ONLY_BENIGN, UNLABELLED, Classes
from flowlab.learn.data.labels import read_labels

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


def learnt(benign=(), known=ONLY_BENIGN, meter="", **columns):
    source = SimpleNamespace(meter=meter, batches=lambda *_: [SimpleNamespace(table=pa.table(columns))])
    labels = read_labels(source, known, benign, attempted_apart=False)
    return [None if code == UNLABELLED else labels.classes.names[code] for code in labels.codes]


def test_a_label_that_qualifies_normal_or_background_is_no_attack():
    assert learnt(label=list(MEANINGS)) == list(MEANINGS.values())


@pytest.mark.parametrize("label", ["Normal-looking scan", "Background-scan"])
def test_what_the_source_or_the_user_states_comes_first(label):
    assert learnt(label=[label], is_attack=[True]) == [label]
    assert learnt([label], label=[label]) == ["BENIGN"]


def test_a_users_spellings_stay_and_the_commonest_names_a_class():
    labels = ["Botnet", "Bot", "port scan", "Port_Scan", "Port_Scan", "1"]
    assert learnt(label=labels) == ["Botnet", "Bot", "Port_Scan", "Port_Scan", "Port_Scan", "1"]


def test_only_the_published_spellings_of_cicids2017_take_its_packs_names():
    published = ["Botnet", "Infiltration - Portscan"]
    assert learnt(label=published, meter="corrected CICFlowMeter") == ["Bot", "PortScan"]
    assert learnt(label=["Botnet", "mine"], meter="corrected CICFlowMeter") == ["Botnet", "mine"]


def test_a_model_knows_its_classes_under_other_spellings():
    known = Classes(("BENIGN", "Botnet", "1"), ("BENIGN", "Bot", "1"))
    assert learnt(known=known, label=["Bot", "BOTNET", "1", "new"]) == ["Botnet", "Botnet", "1", "new"]


def test_once_a_code_is_called_benign_zero_is_an_attack():
    assert learnt(["2"], label=[0, 1, 2]) == ["0", "1", "BENIGN"]
