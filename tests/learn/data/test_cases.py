"""Tables as people download them. In the invented ones the honest features are noise."""

import pytest

import flowlab
from flowlab import ReadOptions
from flowlab.base.parallel import at_most
from tests.learn.traffic import quick_recipe, traffic
from tests.support import REAL_DATA, ROOT, needs_real_data

CASES, OTHER = ROOT / "tests" / "tables" / "cases", REAL_DATA / "other"
IOT23 = OTHER / "iot23-34-1-conn.log.labeled"
NO_INPUTS = {
    "ton-iot": "type ts start_time src_port",
    "bot-iot": "saddr subcategory stime ltime start_time end_time pkseqid seq sport src_port",
    "resave-attack-number": "attack_number",
    "resave-index-reset": "index",
    "resave-coded-times": "cic_flow_id source_ip destination_ip src_port timestamp",
    "cic-fork": "timestamp start_time source_port src_port",
    "cidds": "attacktype attackid attackdescription",
    "ciciot2023": "",
}


@pytest.mark.parametrize("name", NO_INPUTS)
def test_no_answer_leaks_from_a_case(name, tmp_path, no_page):
    metrics = flowlab.train(CASES / f"{name}.csv", tmp_path / "model", recipe=quick_recipe(tmp_path))
    assert set(NO_INPUTS[name].split()).isdisjoint(metrics["data"]["features"])
    assert metrics["test"]["tiers"]["binary"]["macro_f1"] < 0.7


def test_a_code_that_is_not_called_benign_is_an_attack():
    options = ReadOptions(columns={"label": "attack_cat"})
    parts = flowlab.split(CASES / "resave-alphabetic-codes.csv", benign=["2"], options=options)
    assert parts.classes == ["0", "1", "BENIGN"]
    assert parts.features == ["duration", "fwd_pkt_count", "bwd_pkt_count", "sttl"]


@pytest.mark.parametrize(("title", "benign"), [("Label", "Non-Tor"), ("Label.1", "Email")])
def test_of_two_labels_the_other_is_no_input(title, benign):
    options = ReadOptions(columns={"label": title}, timezone="UTC")
    parts = flowlab.split(CASES / "darknet2020.csv", benign=[benign], options=options)
    assert list(parts.census["labels"]["BENIGN"]) == [benign]
    assert not any("label" in name for name in parts.features)


@needs_real_data
@pytest.mark.parametrize(
    ("name", "added", "count"),
    [("cic-ddos2019", {"inbound", "simillarhttp"}, 78), ("nsl-kdd-test.txt", {"difficulty"}, 41)],
)
def test_what_the_makers_added_goes_and_every_feature_stays(name, added, count):
    parts = flowlab.split(OTHER / name)
    assert set(parts.columns.query("role == 'added'").index) >= added
    assert len(parts.features) == count


@needs_real_data
@pytest.mark.parametrize(("columns", "seeds"), [({}, [42, 0]), ({"label": "detailed-label"}, [7])])
def test_iot23s_flood_leaves_room_for_its_other_flows(columns, seeds, tmp_path, no_page):
    with at_most(1):  # on a busy machine, XGBoost's threads wait for each other six times as long
        metrics = flowlab.train(IOT23, tmp_path / "model", seeds=seeds, options=ReadOptions(columns=columns))
    assert "proto" in metrics["data"]["features"]
    assert any("14,252" in warning for warning in metrics["data"]["unfair"])
    assert min(1 - run["test"]["detection"]["false_alarm_rate"] for run in metrics["runs"]) > 0.95
    assert any("BENIGN" in warning and "held out" in warning for warning in metrics["data"]["unfair"])


@pytest.mark.parametrize(
    ("name", "label", "inputs"),
    [
        ("excused-by-name", "Label", "rate iat throughput rwnd"),
        ("second-label", "NST_M_Label", "spackets sbytessum sackrate"),
        ("short-times", "label", "bytes_in bytes_out dst_port num_pkts_out num_pkts_in protocol duration"),
        (
            "packet-counter",
            "Label",
            "dir flgs dst_port srcbytes dstbytes srcload dstload duration pkt_count totbytes rate",
        ),
    ],
)
def test_the_honest_columns_and_no_others_are_inputs(name, label, inputs):
    assert set(flowlab.split(CASES / f"{name}.csv", column={"label": label}).features) == set(inputs.split())


def test_times_that_need_a_zone_stop_only_a_split_by_time(tmp_path):
    frame = traffic()
    frame.assign(start_time=frame["start_time"].dt.tz_localize(None)).to_csv(tmp_path / "a.csv", index=False)
    assert len(flowlab.split(tmp_path / "a.csv").test.flows) == 198
    with pytest.raises(flowlab.FlowlabError, match="--timezone"):
        flowlab.split(tmp_path / "a.csv", split="time")
