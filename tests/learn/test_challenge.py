"""Synthetic traffic with planted weaknesses, each of which one test of `challenge` must show."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import flowlab
from flowlab.learn.challenge import testbed
from flowlab.learn.challenge.across import across, common_names
from flowlab.learn.challenge.testbed import Steps
from flowlab.learn.data.examples import Examples
from flowlab.report.challenge import challenge_summary
from flowlab.report.render.text import as_text
from flowlab.schema.classes import LabelMap
from tests.learn.traffic import quick_recipe

ROWS = 900


def flows(seed=0, names=("BENIGN", "flood", "storm", "covert")):
    """Floods and storms have many packets. The covert attack shows only by its port, and on the last day."""
    rng = np.random.default_rng(seed)
    code = rng.choice(4, ROWS, p=[0.55, 0.15, 0.15, 0.15])
    day = np.where(code == 3, 2, rng.integers(0, 3, ROWS))
    return pd.DataFrame(
        {
            "src_ip": [f"10.0.0.{host}" for host in rng.integers(1, 4, ROWS)],
            "src_port": 1024 + np.arange(ROWS),
            "dst_ip": "10.0.1.1",
            "dst_port": np.where(code == 3, 4444, 80),
            "start_time": pd.to_datetime(
                86_400 * (17_000 + day) + rng.integers(0, 80_000, ROWS), unit="s", utc=True
            ),
            "pkt_count": rng.integers(1, 50, ROWS) + 100 * np.isin(code, (1, 2)),
            "byte_count": rng.integers(1, 9000, ROWS),
            "label": np.array(names)[code],
        }
    )


def by_name(trials):
    return {each["name"]: each for each in trials}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    out = tmp_path_factory.mktemp("challenge") / "out"
    other = flows(1, ("normal", "Flood", "tempest", "hush")).assign(
        pkt_count=lambda frame: frame.pkt_count + 100
    )
    (folder := out.parent).joinpath("map.yaml").write_text("tempest: storm")
    sources = [
        flows(),
        other.rename(columns={"pkt_count": "spkts", "label": "attack_cat"}).assign(dpkts=1, sttl=64),
    ]
    sources[0]["fwd_pkt_count"] = sources[0].pop("pkt_count")
    return flowlab.challenge(
        sources, out, model=DecisionTreeClassifier(), label_map=folder / "map.yaml", max_false_alarms=0.01
    ), out


def test_a_family_is_caught_unseen_only_if_it_is_like_another(report):
    found = report[0]["findings"][0]
    unseen = {each["family"]: (each["seen"], each["rates"]["detection_rate"]) for each in found["unseen"]}
    assert unseen == {"flood": (1, 1), "storm": (1, 1), "covert": (1, 0)}
    assert found["unseen_mean"] == pytest.approx(2 / 3)
    assert [each["rates"]["attacks"] for each in found["unseen"]] == [
        (flows().label == name).sum() for name in unseen
    ]


def test_whole_days_show_what_random_rows_and_hosts_hide(report):
    splits, share = by_name(report[0]["findings"][0]["splits"]), flows().query("label != 'BENIGN'").label
    assert splits["Random rows"]["rates"]["macro_f1"] == splits["Whole hosts"]["rates"]["macro_f1"] == 1
    assert splits["Whole days"]["rates"]["detection_rate"] == pytest.approx((share != "covert").mean())
    assert f"{(share == 'covert').mean():.0%} of the attacks are of a family" in splits["Whole days"]["note"]
    assert splits["Whole captures"] == {
        "name": "Whole captures",
        "rates": None,
        "note": "The source has one capture.",
    }


def test_a_port_that_is_used_again_on_another_day_brings_no_flow_of_the_held_day_into_training():
    frame = flows().assign(src_ip="10.0.0.1", dst_port=80, src_port=1024 + np.arange(ROWS) % 800)
    bed = testbed.TrialFlows(flowlab.split(frame))
    held = (frame.start_time.dt.day == frame.start_time.dt.day.max()).to_numpy()
    train, validation, test = bed.holding_out(held)
    assert test.tolist() == np.flatnonzero(held).tolist()
    assert set(frame.src_port[np.append(train, validation)]) == set(frame.src_port) - set(
        frame.src_port[held]
    )


def test_baselines_and_fewer_features_each_find_their_part(report):
    found = report[0]["findings"][0]
    stump, lookup = found["baselines"]
    assert stump["note"].startswith("Alerts if fwd_pkt_count is above 7")
    assert [each["rates"]["family_mean"] for each in (stump, lookup)] == pytest.approx([2 / 3, 1 / 3])
    without_port, without_more = found["ablations"]
    assert 1 > without_port["rates"]["macro_f1"] > 0.6 > without_more["rates"]["macro_f1"]
    assert without_more["note"] == "fwd_pkt_count."


def test_the_matrix_uses_shared_features_and_mapped_classes(report):
    across = report[0]["across"]
    assert across["features"] == ["dst_port", "fwd_pkt_count"]
    own, abroad = across["cells"][:2]
    assert abroad["shared_classes"] == ["flood", "storm"]
    assert abroad["others"]["attacks"] > 0 == own["others"]["attacks"]
    assert (own["shared"]["false_alarm_rate"], abroad["shared"]["false_alarm_rate"]) == (0, 1)


def test_the_matrix_does_not_test_on_what_another_source_trains_on():
    beds = {name: testbed.TrialFlows(flowlab.split(flows(), seed=seed)) for seed, name in enumerate("ab")}

    def memory(train, validation):
        known = Examples.joined([train, validation]).data.fingerprints()
        return lambda tested: np.isin(tested.fingerprints(), known)

    result = across(beds, memory, common_names(beds, LabelMap()), Steps(2))
    assert [cell["shared"]["detection_rate"] for cell in result["cells"]] == [0] * 4
    assert "repeat a row" in result["note"]


def test_the_report_has_every_table_and_figure_as_a_file(report):
    result, out = report
    assert json.loads((out / "metrics.json").read_bytes()) == result
    page = (out / "report.html").read_text()
    assert page.count("<table") == len(list(out.glob("tables/*.csv"))) == len(list(out.glob("tables/*.tex")))
    assert page.count("<svg") == len(list(out.glob("figures/*.svg"))) == 4
    assert "Mostly missed when left out of training: covert" in as_text(challenge_summary(result))


def test_a_file_for_each_class_is_one_source_and_a_sample_is_weighted(tmp_path, monkeypatch):
    monkeypatch.setattr("flowlab.learn.challenge.testbed.MOST_FLOWS", 400)
    monkeypatch.setattr("flowlab.commands.challenge.write_report", lambda *_: None)
    frame = flows(names=("BENIGN", "flood", "flood", "flood")).drop(columns=["src_ip", "start_time"])
    files = [each for _, each in frame.groupby("label")]
    result = flowlab.challenge(files, tmp_path / "out", recipe=quick_recipe(tmp_path))
    [found] = result["findings"]
    assert (found["flows"], found["unseen_mean"], result["across"]["cells"]) == (400, None, [])
    assert "No source has enough" in result["across"]["note"]
    assert found["usual"]["attacks"] + found["usual"]["benign"] > 0.15 * ROWS
    assert [each["name"] for each in found["splits"] if each["rates"]] == ["Random rows", "Whole connections"]
    assert "estimated from 400" in as_text(challenge_summary(result))


def test_a_corpus_is_compared_by_origin_also_where_one_has_no_attack(tmp_path, caplog):
    office = flows(2).query("label == 'BENIGN'").assign(pkt_count=lambda frame: frame.pkt_count + 100)
    corpus = pd.concat(
        [flows().assign(origin="a"), flows(1).assign(origin="b"), office.assign(origin="office")]
    )
    with caplog.at_level("INFO", "flowlab"):
        result = flowlab.challenge(
            corpus.reset_index(drop=True),
            tmp_path / "out",
            model=DecisionTreeClassifier(),
            label_map={"worm": "x"},
        )
    across = result["across"]
    assert "origin" not in result["findings"][0]["data"]["features"]
    assert {
        (cell["train"], cell["test"]): cell["shared"]["false_alarm_rate"] for cell in across["cells"]
    } == {(train, test): test == "office" for train in "ab" for test in ("a", "b", "office")}
    assert "to train on: office" in across["note"]
    assert "to train on: office" in (tmp_path / "out/report.html").read_text()
    assert "No class is called 'worm'" in caplog.text
    steps = re.findall(r"Step (\d+) of (\d+): ", caplog.text)
    assert steps == [(str(step + 1), str(len(steps))) for step in range(len(steps))]
    assert "s left." in caplog.text
