"""Which stored labels a model learns as attacks."""

from types import SimpleNamespace

import pyarrow as pa
import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.learn.data.classes import ONLY_BENIGN, UNLABELLED, Classes
from flowlab.learn.data.labels import read_labels
from tests.learn.traffic import quick_recipe, traffic

MEANINGS = {
    "From-Normal-V42-Grill": "BENIGN",
    "To-Normal-V42-UDP-NTP-server": "BENIGN",
    "Benign_DNS": "BENIGN",
    "Background-UDP-Established": None,
    "To-Background-CVUT-Proxy": None,
    "From-Botnet-V42-UDP-DNS": "From-Botnet-V42-UDP-DNS",
    "Abnormal-flow": "Abnormal-flow",
}


def learnt(benign=(), known=ONLY_BENIGN, meter="", label_map=None, **columns):
    source = SimpleNamespace(meter=meter, batches=lambda *_: [SimpleNamespace(table=pa.table(columns))])
    labels = read_labels(source, known, benign, label_map or {}, attempted_apart=False)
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


def test_a_doubtful_label_is_asked_about_and_the_advice_works_on_marked_flows_too():
    with pytest.raises(flowlab.FlowlabError, match="--benign Baseline"):
        learnt(label=["Baseline", "Scan"])
    assert learnt(["Baseline"], label=["Baseline", "Scan"], is_attack=[True, True]) == ["BENIGN", "Scan"]


def test_a_label_map_merges_classes_and_the_model_reads_later_flows_by_it(tmp_path, no_page, caplog):
    renames = {"dos hulk": "Flood", "DoS GoldenEye": "Flood", "Bot": "unknown", "Worm": "Bug"}
    frame = traffic().assign(family=lambda frame: frame["label"].str.split().str[0])
    data = flowlab.train(frame, tmp_path / "model", recipe=quick_recipe(tmp_path), label_map=renames)["data"]
    assert {name: each["family"] for name, each in data["classes"].items()} == {
        "BENIGN": "BENIGN",
        "Flood": "DoS",
        "PortScan": "PortScan",
    }
    assert data["left_out"]["unlabelled"] == 40
    assert caplog.text.count("No class is called 'Worm'") == 1
    with pytest.raises(FlowlabError, match="Did you mean 'PortScan'"):
        flowlab.split(frame, label_map={"PortScna": "Scan"})
    later = traffic(1).replace({"BENIGN": "Idle", "DoS Hulk": "Storm"})
    metrics = flowlab.evaluate(
        tmp_path / "model", later, tmp_path / "out", benign="Idle", label_map={"Storm": "DoS Hulk"}
    )
    flows = {name: each["flows"] for name, each in metrics["test"]["alerts"].items()}
    assert flows == {"BENIGN": 600, "Flood": 250, "PortScan": 100}
    again = flowlab.split(frame, recipe=tmp_path / "model/recipe.yaml")
    assert again.classes == ["BENIGN", "Flood", "PortScan"]
