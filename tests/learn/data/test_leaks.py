"""Each kind of leak is planted under a meaningless name among noise, in rows whose order is random."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

import flowlab
from flowlab import FlowlabError
from tests.learn.traffic import quick_recipe, traffic

ROWS = 400
NAMES = np.array(["BENIGN", "DoS Hulk", "DoS GoldenEye", "PortScan"])
NOISE = ["c0", "c1", "c2", "c3"]


def noise(rng):
    code = rng.choice(4, ROWS, p=[0.5, 0.2, 0.15, 0.15])
    columns = [
        rng.normal(size=ROWS),
        rng.integers(0, 900, ROWS),
        rng.lognormal(8, 2, ROWS).round(),
        rng.choice(["a", "b", "c"], ROWS),
    ]
    return code, pd.DataFrame(dict(zip(NOISE, columns, strict=True)) | {"label": NAMES[code]})


def clock(code, rng):
    """Seconds. The classes take turns, and benign traffic has two."""
    return 3600 * (np.where(code, code, rng.choice([0, 4], ROWS)) + rng.random(ROWS))


def host(code, rng):
    return np.where(code, code, rng.integers(10, 200, ROWS))


def with_corrections(values):
    return np.where(np.arange(ROWS) < 2, values[::-1], values)


LEAKS = {
    "the label in other words": lambda code, rng: np.array(["w", "x", "y", "z"])[code],
    "the label in codes": lambda code, rng: rng.permutation(4)[code] * 7.5,
    "the label before corrections": lambda code, rng: with_corrections(code),
    "finer words": lambda code, rng: [f"k{each}" for each in 3 * code + rng.integers(0, 3, ROWS)],
    "finer codes": lambda code, rng: np.where(code, 10 * code + rng.integers(0, 9, ROWS), 0),
    "finer codes, blank for benign": lambda code, rng: np.where(
        code, code + rng.choice([0, 4], ROWS), np.nan
    ),
    "coarser words": lambda code, rng: np.array(["ok", "flood", "flood", "probe"])[code],
    "a coarser flag": lambda code, rng: code > 0,
    "one class's flag": lambda code, rng: (code == 1).astype(int),
    "a verdict that errs": lambda code, rng: (code > 0) ^ (rng.random(ROWS) < 0.04),
    "a priority that misses some": lambda code, rng: np.where(
        code * (rng.random(ROWS) < 0.93), rng.integers(1, 4, ROWS), 0
    ),
    "a detector's score": lambda code, rng: rng.beta(1 + 7 * (code > 0), 1 + 7 * (code == 0)),
    "unix seconds": lambda code, rng: (1.5e9 + clock(code, rng)).round(),
    "unix nanoseconds": lambda code, rng: (1e9 * (1.5e9 + clock(code, rng))).astype(np.int64),
    "seconds since the start": clock,
    "minutes since the start": lambda code, rng: clock(code, rng) // 60,
    "seconds of a flood": lambda code, rng: np.where(
        code, 500 + rng.exponential(0.1, ROWS), rng.normal(500, 99, ROWS)
    ),
    "spreadsheet days": lambda code, rng: 43_000 + clock(code, rng) / 86_400,
    "written times": lambda code, rng: pd.to_datetime(clock(code, rng), unit="s").strftime("%d/%m/%Y %H:%M"),
    "row numbers": lambda code, rng: clock(code, rng).argsort().argsort(),
    "row numbers of a sample": lambda code, rng: (clock(code, rng) * 300).astype(int),
    "written ids": lambda code, rng: [f"{each}-{row}" for row, each in enumerate(code)],
    "addresses": lambda code, rng: [f"203.0.113.{each}" for each in host(code, rng)],
    "IPv6 addresses": lambda code, rng: [f"2001:db8::{each:x}" for each in host(code, rng)],
    "private integer addresses": lambda code, rng: 0xC0A80000 + host(code, rng),
    "signed integer addresses": lambda code, rng: 0xCB007100 - 2**32 + host(code, rng),
    "addresses in codes": lambda code, rng: np.where(
        code * (rng.random(ROWS) < 0.9), 11 * code, rng.integers(0, 40, ROWS)
    ),
    "source ports": lambda code, rng: np.where(code, 40_000 + code, rng.integers(1024, 65_536, ROWS)),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_planted_leak_is_no_input_and_f1_stays_near_chance(kind):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        code, frame = noise(rng)
        parts = flowlab.split(frame.assign(c9=LEAKS[kind](code, rng)), seed=seed)
        assert parts.features == NOISE, seed
        assert parts.columns.loc["c9", "role"] != "input"
        tree = DecisionTreeClassifier(random_state=0).fit(parts.train.X, parts.train.is_attack)
        assert f1_score(parts.test.is_attack, tree.predict(parts.test.X), average="macro") < 0.68


@pytest.mark.parametrize(
    ("kind", "role", "is_sorted"),
    [("hour", "time", False), ("hour", "id", True), ("subnet", "address", False)],
)
def test_a_coarse_copy_of_a_time_or_an_address_is_no_input(kind, role, is_sorted):
    """Benign flows have every value, so it is no copy of the label."""
    rng = np.random.default_rng(0)
    code, frame = noise(rng)
    fine = np.where(code, 10 * code, rng.integers(0, 50, ROWS))
    frame["c9"] = fine // 10
    if is_sorted:
        frame = frame.iloc[np.argsort(fine, kind="stable")].reset_index(drop=True)
    elif kind == "hour":
        frame["start_time"] = pd.to_datetime(1_500_000_000 + 360 * fine, unit="s", utc=True)
    else:
        frame["src_ip"] = [f"10.0.{each // 10}.{each}" for each in fine]
    parts = flowlab.split(frame)
    assert (parts.features, parts.columns.loc["c9", "role"]) == (NOISE, role)


def test_recoded_times_and_addresses_are_known_by_their_names():
    rng = np.random.default_rng(0)
    names = [
        "Src IP encoded",
        "dstip_enc",
        "ip_src_oct4",
        "Hour",
        "day_of_week",
        "start_hour_sin",
        "rel_time",
        "time_end",
        "victim_ip",
        "scenario_id",
        "IT_B_Label",
    ]
    frame = noise(rng)[1].assign(**{name: rng.integers(0, 7, ROWS) for name in names})
    assert flowlab.split(frame).features == NOISE


HONEST = {
    "c4": lambda code, rng: np.where(code, 2, rng.geometric(0.3, ROWS)),
    "c5": lambda code, rng: rng.normal(2.5 * (code > 0)),
    "c6": lambda code, rng: np.where(code == 1, 4444, 80),
    "c7": lambda code, rng: np.where(code == 3, "icmp", "tcp"),
    "as_large_as_seconds": lambda code, rng: rng.integers(1_200_000_000, 1_900_000_000, ROWS),
    "in_a_private_range": lambda code, rng: rng.integers(0x0A000000, 0x0AFFFFFF, ROWS),
    "spread_like_ports": lambda code, rng: rng.integers(32_768, 61_000, ROWS),
    "flat_and_telling": lambda code, rng: rng.integers(0, 1000, ROWS) + 500 * (code > 0),
    "window": lambda code, rng: rng.choice([43_440, 43_690], ROWS),
    "link_speed": lambda code, rng: rng.choice([1.25e9, 1.25e8], ROWS, p=[0.92, 0.08]),
    "ending": lambda code, rng: rng.choice(["normal", "reset", "timeout"], ROWS, p=[0.8, 0.1, 0.1]),
    "flows_per_ip": lambda code, rng: rng.geometric(0.3, ROWS),
    "time_to_first_byte": lambda code, rng: rng.exponential(size=ROWS),
}


@pytest.mark.parametrize("seed", range(5))
def test_neither_size_nor_spread_nor_a_hint_of_the_class_condemns_a_column(seed):
    rng = np.random.default_rng(seed)
    code, frame = noise(rng)
    frame = frame.assign(**{name: make(code, rng) for name, make in HONEST.items()})
    assert flowlab.split(frame).census["screened_columns"] == {}


@pytest.mark.parametrize("name", ["flag", "state", "sttl", "pkt_count", "byte_rate"])
def test_no_name_excuses_a_leak(name):
    rng = np.random.default_rng(0)
    code, frame = noise(rng)
    for kind in ("a verdict that errs", "a detector's score", "seconds since the start"):
        assert flowlab.split(frame.assign(**{name: LEAKS[kind](code, rng)})).features == NOISE, kind


def written(form):
    return lambda seconds, _: pd.to_datetime(1.7e9 + 50 * seconds, unit="s").strftime(form)


# These say nothing of the label, so only their values can give them away.
SHOWN = {
    "unix seconds of 1998": lambda seconds, _: 9e8 + seconds,
    "spreadsheet days": lambda seconds, _: 45_000 + seconds / 86_400,
    "Windows ticks": lambda seconds, _: (1.33e17 + 1e7 * seconds).astype(np.int64),
    "a time's digits": lambda seconds, _: written("%Y%m%d%H%M%S")(seconds, _).astype(np.int64),
    "a day's digits": lambda seconds, _: written("%Y%m%d")(seconds, _).astype(np.int64),
    **{form: written(form) for form in ("%Y%m%dT%H%M", "%d %b %Y", "%B %d, %Y", "%a", "%A")},
    "public integer addresses": lambda _, hosts: 0xCB007100 + hosts,
    "Cisco's MAC addresses": lambda _, hosts: [f"0000.5e00.53{each:02x}" for each in hosts],
    "captures": lambda _, hosts: [f"run{each}.pcap" for each in hosts],
}


def test_times_addresses_and_files_go_in_shuffled_rows_whatever_they_tell():
    frame = noise(rng := np.random.default_rng(0))[1]
    seconds, hosts = rng.uniform(0, 6000, ROWS), rng.integers(0, 9, ROWS)
    names = {f"x{place}": kind for place, kind in enumerate(SHOWN)}
    parts = flowlab.split(frame.assign(**{name: SHOWN[kind](seconds, hosts) for name, kind in names.items()}))
    assert [names.get(name, name) for name in parts.features] == NOISE


def test_a_short_counter_is_seen_in_a_source_that_is_only_sampled():
    rng, count = np.random.default_rng(0), 60_000
    frame = pd.DataFrame({"c0": rng.integers(0, 20, count), "c1": np.arange(count) % 20})
    assert flowlab.split(frame.assign(label=rng.choice(NAMES[:2], count))).features == ["c0"]


def test_a_known_meters_columns_are_trusted_and_those_added_to_its_table_are_not():
    code, frame = noise(np.random.default_rng(0))
    telling = dict.fromkeys(("sttl", "spkts", "ct_state_ttl", "flag", "sttl_state"), code > 0)
    frame = (
        frame.rename(columns={"label": "attack_cat"})
        .assign(dpkts=1, **telling)
        .astype(dict.fromkeys(telling, int))
    )
    assert list(flowlab.split(frame).census["screened_columns"]) == ["flag", "sttl_state"]


def test_a_column_added_to_cicflowmeters_is_not_trusted_for_sounding_like_them():
    code, frame = noise(np.random.default_rng(0))
    theirs = ["Flow Duration", "Total Fwd Packet", "Total Bwd packets", "Flow IAT Mean", "Fwd Seg Size Min"]
    added = ["Flow Type", "Flow Flag", "Flow Count", "Connection State", "Type Code"]
    frame = frame[["label"]].assign(**dict.fromkeys(theirs + added, np.sign(code)))
    assert len(flowlab.split(frame).census["screened_columns"]) == len(added)


def test_a_counter_that_starts_again_a_loose_clock_and_a_coded_second_label_are_no_inputs():
    code, frame = noise(rng := np.random.default_rng(0))
    other = np.where(rng.random(ROWS) < 0.3, 1, np.sign(code))
    frame = frame.assign(
        pkt_len=np.arange(ROWS) % 150,
        gap=rng.normal(np.arange(ROWS), 20),
        sub_label=other,
        state=np.array(["p", "q"])[other],
    )
    assert flowlab.split(frame).features == NOISE


def test_every_column_has_a_role_and_a_recipe_overrules_it(tmp_path):
    frame = traffic().assign(Kind=lambda frame: frame["label"].factorize()[0])
    roles = flowlab.split(frame).columns["role"].to_dict()
    assert [roles[name] for name in ("src_ip", "src_port", "start_time", "size", "label", "kind")] == [
        *("address", "port", "time", "input", "label", "label")
    ]
    assert roles.keys() >= set(frame.columns.str.lower())
    parts = flowlab.split(frame, recipe=quick_recipe(tmp_path, "keep: [Kind, src_port]\nleave_out: [noise]"))
    assert parts.features == ["src_port", "dst_port", "size", "gap", "service", "kind"]
    assert parts.columns.loc["kind", "reason"] == "the recipe keeps it"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("keep: [label]", "is the answer"),
        ("keep: [sise]", "Did you mean 'size'"),
        ("keep: [start_time]", "only numbers"),
    ],
)
def test_what_a_recipe_cannot_keep_is_refused(line, message, tmp_path):
    with pytest.raises(FlowlabError, match=message):
        flowlab.split(traffic(), recipe=quick_recipe(tmp_path, line))
