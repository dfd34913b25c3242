"""Several sources as one."""

import pandas as pd
import pytest

import flowlab
from flowlab import FlowlabError
from tests.meter.support import WEEK
from tests.support import call_flowlab

DAYS = {"tue": WEEK / "Tuesday-WorkingHours.pcap", "fri": WEEK / "Friday-WorkingHours.pcap"}


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Their ids collide, and only the second has credit and more features."""
    folder = tmp_path_factory.mktemp("days")
    flowlab.build(DAYS["tue"], out=folder / "tue")
    flowlab.build(DAYS["fri"], out=folder / "draft", features="community-id")
    flowlab.export(folder / "draft", format="dataset", authors="A Lab", license="CC0-1.0", out=folder / "fri")
    return [folder / name for name in DAYS]


def frame(source):
    return flowlab.read(source, to="pandas")


def check_ids(flows):
    assert flows.flow_id.is_unique
    firsts = flows[flows.piece == 0]
    assert (firsts.flow_id == firsts.connection_id).all()


def test_reading_several_keeps_ids_apart(days):
    assert set(frame(days[0]).flow_id) & set(frame(days[1]).flow_id)
    check_ids(frame(days))
    assert flowlab.read(days, columns=["connection_id"])[0].to_pylist() == frame(days).connection_id.tolist()


def own_table(**columns):
    return pd.DataFrame({"rate": [1.5, 2.5, 3.5], **columns})


@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        ({"is_attack": [False, True, None]}, ["BENIGN", "Attack", None]),
        ({"label": [0, 1, 1]}, ["BENIGN", "Attack", "Attack"]),
        ({"label": ["web", "Idle", None], "is_attack": [False, True, True]}, ["BENIGN", "Idle", "Attack"]),
    ],
)
def test_a_row_stays_an_attack_or_none(tmp_path, columns, labels):
    flowlab.combine(own_table(**columns), out=tmp_path / "corpus")
    flows = flowlab.read(tmp_path / "corpus")
    assert flows["label"].to_pylist() == labels
    assert flows["is_attack"].to_pylist() == [label and label != "BENIGN" for label in labels]


@pytest.mark.parametrize("name", ["Normal-rate scan", "Background"])
def test_an_attack_with_a_misleading_name_is_asked_about(tmp_path, name):
    table = own_table(label=["BENIGN", name, name], is_attack=[False, True, True])
    with pytest.raises(FlowlabError, match="--label-map"):
        flowlab.combine(table, out=tmp_path / "corpus")
    found = flowlab.combine(table, label_map={name: "Scan"}, out=tmp_path / "corpus")
    assert found["labels"] == {"BENIGN": 1, "Scan": 2}


def test_a_tables_own_origin_is_set_aside(tmp_path):
    flowlab.combine({"a": own_table(origin=["x", "y", "z"]), "b": own_table()}, out=tmp_path / "corpus")
    flows = flowlab.read(tmp_path / "corpus")
    assert flows["origin"].to_pylist() == [*"aaabbb"]
    assert flows["source_origin"].to_pylist() == [*"xyz", None, None, None]


def test_a_corpus_remembers_earlier_names_and_its_files(days, tmp_path):
    flowlab.combine(days, label_map={"DDoS": "Flood"}, out=tmp_path / "first")
    second = flowlab.combine(tmp_path / "first", label_map={"Flood": "DoS"}, out=tmp_path / "second")
    assert second["label_map"] == {"DDoS": "DoS", "Flood": "DoS"}
    assert len(flowlab.label(tmp_path / "second", rules="by-file", out=tmp_path / "third")["labels"]) == 2
    flowlab.export(tmp_path / "second", format="dataset", anonymize=bytes(32), out=tmp_path / "public")
    assert "Friday" not in (tmp_path / "public" / "manifest.json").read_text()


def test_flows_keep_all_but_their_ids(days, tmp_path, caplog):
    done = call_flowlab("combine", *days, "--out", tmp_path / "corpus")
    assert done.returncode == 0, done.stderr
    corpus = frame(tmp_path / "corpus")
    check_ids(corpus)
    for day in days:
        own = frame(day).drop(columns=["flow_id", "connection_id", "community_id"], errors="ignore")
        kept = corpus[corpus.origin == day.name].reset_index(drop=True)
        pd.testing.assert_frame_equal(kept[own.columns], own)
    assert "community_id" not in corpus
    assert flowlab.verify(tmp_path / "corpus", pcap_dir=WEEK)["ok"]
    found = flowlab.extract(tmp_path / "corpus", pcap_dir=WEEK, label="DDoS", out=tmp_path / "x.pcapng")
    assert found["packets"] == corpus[corpus.label == "DDoS"].pkt_count.sum() > 0


@pytest.mark.parametrize("key", [None, bytes(range(32))])
def test_a_published_corpus_credits_each_origin(days, tmp_path, key):
    flowlab.combine(days, out=tmp_path / "corpus")
    flowlab.export(tmp_path / "corpus", format="dataset", anonymize=key, out=tmp_path / "public")
    assert flowlab.verify(tmp_path / "public")["ok"]
    assert "A Lab" in (tmp_path / "public" / "DATACARD.md").read_text()
    if not key:
        (tmp_path / "public" / "rules" / "2" / "cicids2017.yaml").write_text("")
        assert flowlab.verify(tmp_path / "public")["problems"]["rules"]


def test_a_label_map_renames_and_merges(days, tmp_path):
    (tmp_path / "map.csv").write_text("old,new\nftp patator,Guessing\nSSH-Patator,Guessing\nDDoS,unknown\n")
    manifest = flowlab.combine(days, label_map=tmp_path / "map.csv", out=tmp_path / "corpus")
    before, after = frame(days), frame(tmp_path / "corpus")
    assert manifest["labels"]["Guessing"] == before.label.str.contains("Patator").sum()
    assert after[after.label == "Guessing"].family.nunique() == 1
    assert after[before.label == "DDoS"][["label", "family", "is_attack"]].isna().all(axis=None)
    assert after.rule.equals(before.rule)
    assert flowlab.verify(tmp_path / "corpus")["ok"]


def test_a_corpus_grows_and_keeps_its_origins(days, tmp_path):
    flowlab.combine(days, out=tmp_path / "corpus")
    manifest = flowlab.combine(
        [tmp_path / "corpus", WEEK / "Monday-WorkingHours.pcap"], out=tmp_path / "more"
    )
    flows = frame(tmp_path / "more")
    check_ids(flows)
    assert flows.origin.value_counts().to_dict() == {
        each["name"]: each["flows"] for each in manifest["origins"]
    }
    assert list(flows.origin.unique()) == ["tue", "fri", "Monday-WorkingHours.pcap"]
    assert flowlab.verify(tmp_path / "more", pcap_dir=WEEK)["ok"]


def test_datasets_frames_and_saved_copies_mix(days, tmp_path):
    frame(days[1]).to_csv(tmp_path / "fri.csv")
    flowlab.combine(
        {"a": days[0], "b": tmp_path / "fri.csv", "c": frame(days[0])[:5]}, out=tmp_path / "corpus"
    )
    flows = frame(tmp_path / "corpus")
    check_ids(flows)
    assert flows.origin.value_counts()["c"] == 5
    assert flowlab.verify(tmp_path / "corpus")["ok"]


def test_no_one_pack_is_chosen_for_a_corpus(days, tmp_path):
    flowlab.combine(days, label_map={"DDoS": "Flood"}, out=tmp_path / "corpus")
    assert flowlab.audit(tmp_path / "corpus").pack is None
    with pytest.raises(FlowlabError, match="--rules"):
        flowlab.label(tmp_path / "corpus", out=tmp_path / "again")
    flowlab.label(tmp_path / "corpus", rules="cicids2017", out=tmp_path / "again")
    assert flowlab.verify(tmp_path / "again")["ok"]
    assert "A Lab" in (tmp_path / "again" / "DATACARD.md").read_text()


def test_tables_of_one_meter(tmp_path):
    for name, labels in {"a": ("Normal", "DoS"), "b": ("Baseline", "dos")}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "t.csv").write_text("duration,label\n" + "".join(f"1,{each}\n" for each in labels))
    tables = sorted(tmp_path.glob("*/t.csv"))
    with pytest.raises(FlowlabError, match="--benign Baseline"):
        flowlab.combine(tables, out=tmp_path / "corpus")
    flowlab.combine(tables, benign="Baseline", out=tmp_path / "corpus")
    assert frame(tmp_path / "corpus")[["flow_id", "origin", "label", "is_attack"]].to_numpy().tolist() == [
        [1, "a/t.csv", "BENIGN", False],
        [2, "a/t.csv", "DoS", True],
        [3, "b/t.csv", "BENIGN", False],
        [4, "b/t.csv", "DoS", True],
    ]
    assert flowlab.verify(tmp_path / "corpus")["ok"]


def test_what_cannot_be_joined_is_refused_with_the_reason(days, tmp_path):
    flowlab.build(WEEK / "Monday-WorkingHours.pcap", idle_timeout=5, out=tmp_path / "short")
    (tmp_path / "t.csv").write_text("duration,label\n1,DoS\n")
    for other, reason in {
        tmp_path / "short": r"idle 5 s.*different timeouts",
        tmp_path / "t.csv": "different meters",
        DAYS["tue"]: "both hold the capture",
        days[0] / "flows": "given twice",
    }.items():
        with pytest.raises(FlowlabError, match=reason):
            flowlab.combine([days[0], other], out=tmp_path / "corpus")
    assert not (tmp_path / "corpus").exists()
