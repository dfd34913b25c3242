"""Seeded random packs and flows, drawn from few values so that they meet often and at their edges."""

import json
import random

import pytest

from flowlab.labels.engine.apply import label_table
from flowlab.labels.engine.check import check_pack
from flowlab.truth.packs import load_pack
from tests.labels import reference
from tests.labels.support import FLOW, nanoseconds, table, written

NOON = nanoseconds("2020-01-01T12:00:00")
COVERS = NOON + 1, NOON + 10
ADDRESSES = ["10.0.0.1", "10.0.0.2", "10.0.1.0", "255.255.255.255", "::1", "2001:db8::", "2001:db8::a00:1"]
BLOCKS = [*ADDRESSES, "10.0.0.0/24", "0.0.0.0/0", "::/0", "2001:db8::/100", "2001:db8::/32"]
FILLER = [f"{prefix}{number}" for number in range(20) for prefix in ("172.16.0.", "fe80::")]
PORTS, PROTOCOLS, SIZES = [0, 8, 80, 65535], [1, 6, 6, 17, 47, 132], [0, 1, 2]


def random_flow(rng):
    pools = {"_ip": ADDRESSES, "_port": PORTS, "_byte_count": SIZES}
    sided = {name: rng.choice(pool) for end, pool in pools.items() for name in FLOW if name.endswith(end)}
    rest = {"protocol": rng.choice(PROTOCOLS), "duration": rng.choice([0.5, 1.0, 1.5])}
    return FLOW | sided | rest | {"start_time": NOON + rng.randrange(12)}


def random_condition(rng, depth=0):
    if depth < 3 and rng.random() < 0.5:
        one, other = random_condition(rng, depth + 1), random_condition(rng, depth + 1)
        return rng.choice([f"{one} and {other}", f"{one} or {other}", f"({one} or {other})", f"not {one}"])
    column = rng.choice(["fwd_byte_count", "bwd_byte_count", "duration", "dst_port"])
    if rng.random() < 0.3:
        return f"{column} {rng.choice(['in', 'not in'])} {rng.sample([0, 1, 2, 80], 2)}"
    sign = rng.choice(["==", "!=", "<", "<=", ">", ">="])
    return f"{column} {sign} {rng.choice([0, 1, 'bwd_byte_count', 8 if 'port' in column else 1.5])}"


def random_rule(rng, number):
    start, end = sorted(NOON + rng.randrange(12) for _ in range(2))
    optional = {"start": start, "end": end, "direction": "forward", "where": random_condition(rng)}
    optional["protocol"] = rng.sample(PROTOCOLS, 2)
    for side in ("src", "dst"):
        optional[side] = rng.sample(BLOCKS, 3) + rng.choice([[], FILLER])
        optional[f"{side}_port"] = [sorted(rng.choices(PORTS, k=2)) for _ in range(rng.choice([1, 2]))]
    effects = [{"label": "A"}, {"label": "B"}, {"label": "A", "attempted": "startup"}, {"label": "BENIGN"}]
    kept = {key: value for key, value in optional.items() if rng.random() < 0.35}
    return {"id": f"rule-{number}", **rng.choice([*effects, {"drop": True}]), **kept}


def as_pack(folder, rules):
    def ranges(rule):
        return {key: [f"{low}-{high}" for low, high in rule[key]] for key in rule if key.endswith("_port")}

    covers = dict(zip(("start", "end"), COVERS, strict=True))
    return load_pack(written(folder, json.dumps({"covers": covers, "rules": [r | ranges(r) for r in rules]})))


def random_case(folder, seed):
    rng = random.Random(seed)
    rules = [random_rule(rng, number) for number in range(rng.randint(1, 7))]
    return rules, as_pack(folder, rules), [random_flow(rng) for _ in range(150)]


def results(labelled):
    names = ["label", "is_attack", "attempted", "rule"]
    return [tuple(row.values()) for row in labelled.table.select(names).to_pylist()]


@pytest.mark.parametrize("attempted", ["keep", "benign", "drop"])
def test_the_engine_agrees_with_the_reference(tmp_path, attempted):
    for seed in range(30):
        rules, pack, flows = random_case(tmp_path, f"{attempted}{seed}")
        expected = [reference.labels(rules, COVERS, flow, attempted) for flow in flows]
        whole = label_table(table(*flows), pack, attempted)
        assert results(whole) == [row for row in expected if row], seed
        assert whole.tally.dropped.total() == expected.count(None)
        assert whole.tally.flows == len(whole.table)

        flows.sort(key=lambda flow: flow["start_time"])  # so that each batch skips some rules
        early, late = (label_table(table(*part), pack, attempted) for part in (flows[:40], flows[40:]))
        assert early.tally + late.tally == whole.tally


def test_a_coarse_time_gets_a_label_only_if_every_instant_in_it_would(tmp_path):
    decided = undecided = 0
    for seed in range(40):
        rules, _, flows = random_case(tmp_path, seed)
        if rules := [rule for rule in rules if "drop" not in rule]:
            labelled = label_table(table(*flows), as_pack(tmp_path, rules), time_resolution_ns=3)
            for flow, (label, _, attempted, _) in zip(flows, results(labelled), strict=True):
                instants = (flow | {"start_time": flow["start_time"] + step} for step in range(3))
                possible = [reference.labels(rules, COVERS, instant) for instant in instants]
                assert label is None or {each[0] for each in possible} == {label}
                assert attempted is None or {each[2] for each in possible} == {attempted}
            decided += labelled.tally.labels.total()
            undecided += labelled.tally.undecidable
    assert decided > undecided > 100


def test_a_rule_that_check_calls_dead_never_decides_a_flow(tmp_path):
    dead = 0
    for seed in range(100):
        _, pack, flows = random_case(tmp_path, seed)
        decided = label_table(table(*flows), pack).tally.rules
        for problem in check_pack(pack):
            assert problem.severity == "warning" or not decided[problem.rule.id], seed
            dead += problem.severity == "error"
    assert dead > 10


@pytest.mark.parametrize("row_count", [1, 30, 1200])
def test_the_join_agrees_with_a_scan_of_the_rows(tmp_path, row_count):
    rng = random.Random(row_count)

    def flow():
        hosts = {name: rng.choice(ADDRESSES[3:6]) for name in ("src_ip", "dst_ip")}
        return random_flow(rng) | hosts | {"start_time": NOON + rng.randrange(30)}

    rows = [flow() | {"label": rng.choice("ABC")} for _ in range(row_count)]
    for row in rows:
        row["end_time"] = row["start_time"] + rng.choice([0, 1, 3, 20])
    lines = [",".join(map(str, cells)) for cells in (rows[0], *(row.values() for row in rows))]
    pack = load_pack(written(tmp_path, "\n".join(lines), "truth.csv"))
    copies = [{name: row[name] for name in FLOW} for row in rng.choices(rows, k=50)]
    flows = [*(flow() for _ in range(150)), *copies, *map(reference.backwards, copies)]
    labels = label_table(table(*flows), pack).table["label"].to_pylist()
    assert labels == [reference.listed_label(rows, flow) for flow in flows]
