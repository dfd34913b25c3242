"""`diff` on synthetic flows, against a reference that compares every flow with every other."""

import csv
import json
import random
import shutil
import subprocess
from collections import Counter
from typing import NamedTuple

import pandas as pd
import pytest

import flowlab
from flowlab import FlowlabError, ReadOptions
from flowlab.diffing import sides
from flowlab.diffing.summary import Count, Move
from flowlab.tables import cells
from tests.labels.support import pack_of
from tests.support import REAL_DATA, call_flowlab, needs_real_data
from tests.tables import headers

NOON = 1_499_353_200  # 15:00 UTC on 6 July 2017


class Flow(NamedTuple):
    start: int  # seconds after NOON
    end: int
    label: str = "BENIGN"
    source: tuple = ("10.0.0.1", 1000)
    destination: tuple = ("10.0.0.2", 80)
    protocol: int = 6

    def backwards(self):
        return self._replace(source=self.destination, destination=self.source)


def save(path, flows):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["src_ip", "src_port", "dst_ip", "dst_port", "protocol", "start_time", "end_time", "label"]
        )
        for flow in flows:
            times = (f"{NOON + time}.000000" for time in flow[:2])
            writer.writerow([*flow.source, *flow.destination, flow.protocol, *times, flow.label])
    return path


@pytest.fixture
def compare(tmp_path):
    def run(old, new, **options):
        return flowlab.diff(save(tmp_path / "old.csv", old), save(tmp_path / "new.csv", new), **options)

    return run


def found(diff):
    return {name: (count.old, count.new) for name, count in (diff.boundaries | diff.changes).items() if count}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([Flow(0, 9)], [Flow(0, 9)], {"same": (1, 1)}),
        ([Flow(0, 9)], [Flow(0, 9, "DDoS")], {"same": (1, 1), "label_changed": (1, 1)}),
        (
            [Flow(0, 9, "Bot")],
            [Flow(0, 9, "Botnet - Attempted")],
            {"same": (1, 1), "attempted_changed": (1, 1)},
        ),
        ([Flow(0, 9)], [Flow(0, 9).backwards()], {"same": (1, 1), "reversed": (1, 1)}),
        ([Flow(0, 9)], [Flow(0, 8)], {"resized": (1, 1)}),
        ([Flow(0, 9)], [Flow(0, 3), Flow(7, 9, "DDoS")], {"split": (1, 2), "label_changed": (1, 1)}),
        ([Flow(0, 3), Flow(4, 4).backwards()], [Flow(0, 4)], {"merged": (2, 1), "reversed": (1, 1)}),
        ([Flow(0, 5), Flow(6, 9)], [Flow(0, 2), Flow(3, 9)], {"regrouped": (2, 2)}),
        ([Flow(0, 5)], [Flow(6, 9)], {"only_old": (1, 0), "only_new": (0, 1)}),
        ([Flow(0, 5)], [Flow(0, 5, protocol=17)], {"only_old": (1, 0), "only_new": (0, 1)}),
        ([Flow(0, 5), Flow(0, 5)], [Flow(0, 5)], {"same": (1, 1), "only_old": (1, 0)}),
        ([Flow(0, 5, source=("", 1))], [], {"unidentified": (1, 0)}),
        ([Flow(0, 5, source=("FE80:0::01", 1))], [Flow(0, 5, source=("fe80::1", 1))], {"same": (1, 1)}),
        ([], [], {}),
    ],
)
def test_each_kind_of_change(compare, tmp_path, old, new, expected):
    assert found(compare(old, new, out=tmp_path / "out")) == expected


def touch(one, other):
    ends = [(flow.protocol, sorted([flow.source, flow.destination])) for flow in (one, other)]
    return ends[0] == ends[1] and one.start <= other.end and other.start <= one.end


def reference(old, new):
    """The boundary of every row, and the flows that it overlaps. No side may repeat a flow."""
    flows = {("old", n + 2): flow for n, flow in enumerate(old)} | {
        ("new", n + 2): flow for n, flow in enumerate(new)
    }
    near = {a: {b for b in flows if a[0] != b[0] and touch(flows[a], flows[b])} for a in flows}
    twins = {a: {b for b in near[a] if flows[a][:2] == flows[b][:2]} for a in flows}
    near = {a: twins[a] or {b for b in near[a] if not twins[b]} for a in flows}
    names = {(1, 0): "only_old", (0, 1): "only_new", (1, 1): "resized", (1, 2): "split", (2, 1): "merged"}
    boundaries = {}
    for row in flows:
        chain = {row}
        while more := set().union(*(near[each] for each in chain)) - chain:
            chain |= more
        sizes = tuple(min(2, sum(side == wanted for side, _ in chain)) for wanted in ("old", "new"))
        boundaries[row] = "same" if twins[row] else names.get(sizes, "regrouped")
    return flows, boundaries, near


def random_flows(rng):
    flows = {}
    for _ in range(250):
        start, port = rng.randrange(25), rng.randrange(40)
        flow = Flow(
            start, start + rng.choice([0, 0, 1, 3, 8]), rng.choice(["BENIGN", "DDoS"]), ("10.0.0.1", port)
        )
        flows[flow.start, flow.end, port] = flow.backwards() if rng.random() < 0.2 else flow
    return list(flows.values())


@pytest.mark.parametrize("seed", range(6))
def test_every_row_is_where_the_reference_puts_it(compare, tmp_path, seed):
    rng = random.Random(seed)
    old, new = random_flows(rng), random_flows(rng)
    diff = compare(old, new, out=tmp_path / "out")
    flows, boundaries, near = reference(old, new)
    tally = Counter((name, side) for (side, _), name in boundaries.items())
    assert diff.boundaries == {
        name: Count(tally[name, "old"], tally[name, "new"]) for name in diff.boundaries
    }

    listed, relabelled = set(), set()
    for line in csv.DictReader((tmp_path / "out" / "changes.csv").read_text().splitlines()):
        rows = [(side, int(line[f"{side}_row"])) for side in ("old", "new") if line[f"{side}_row"]]
        listed.update(rows)
        assert {boundaries[row] for row in rows} == {line["boundary"]}
        if len(rows) == 2:
            before, after = (flows[row] for row in rows)
            assert rows[1] in near[rows[0]]
            assert json.loads(line["reversed"]) == (before.source != after.source)
            assert json.loads(line["label_changed"]) == (before.label != after.label)
            if before.label != after.label:
                relabelled.update(rows)
                assert any(all(flows[each].label != flows[row].label for each in near[row]) for row in rows)
    unchanged = {row for row in flows if boundaries[row] == "same" and flows[min(near[row])] == flows[row]}
    assert listed == set(flows) - unchanged
    assert diff.unchanged == Count(len(unchanged) // 2, len(unchanged) // 2)
    assert diff.changes["label_changed"] == Count(
        *(sum(s == side for s, _ in relabelled) for side in ("old", "new"))
    )
    assert relabelled >= {
        a for a in flows if near[a] and all(flows[b].label != flows[a].label for b in near[a])
    }


def test_the_report_is_the_same_in_any_number_of_shards(compare, tmp_path, monkeypatch):
    rng = random.Random(9)
    old, new = random_flows(rng), [*random_flows(rng), Flow(0, 5, source=("", 1))]
    whole = compare(old, new, out=tmp_path / "whole")
    monkeypatch.setattr(sides, "_SHARD_ROWS", 100)
    monkeypatch.setattr(sides, "_DEALT_ROWS", 50)
    monkeypatch.setattr(cells, "BLOCK_BYTES", 4000)
    assert compare(old, new, out=tmp_path / "shards") == whole
    changes = [(tmp_path / name / "changes.csv").read_text() for name in ("whole", "shards")]
    assert changes[0] == changes[1]


def test_repeated_rows_pair_with_their_like(compare):
    flows = [Flow(0, 0, "DDoS"), Flow(0, 0), Flow(0, 0).backwards()] * 3
    assert found(compare(flows, flows[::-1])) == {"same": (9, 9)}


def test_one_five_tuple_overlapping_itself_very_often(compare):
    """Listing the overlaps would take 2.5 billion steps."""
    old, new = ([Flow(start, end) for start in range(50_000)] for end in (60_000, 60_001))
    assert found(compare(old, new)) == {"regrouped": (50_000, 50_000)}


def test_spellings_are_not_changes(compare):
    spellings = [
        ("Web Attack \u2013 Sql Injection", "webattack_sql_injection"),
        ("Bot", "Botnet"),
        ("My Worm", "my-worm"),
    ]
    old, new = ([Flow(n, n, pair[side]) for n, pair in enumerate(spellings)] for side in (0, 1))
    assert not compare(old, new).has("any")
    assert compare(old, new, rules="none").changes["label_changed"] == Count(1, 1)


@pytest.mark.parametrize(
    ("benign", "attack"),
    [("0", "1"), ("False", "True"), ("Normal", "Attack"), ("benign", "Malicious"), ("BENIGN", "DoS")],
)
def test_a_broader_name_is_no_change_as_in_an_audit(compare, tmp_path, benign, attack):
    broad = [Flow(n, n, label) for n, label in enumerate([benign, attack, attack, benign])]
    named = [Flow(n, n, label) for n, label in enumerate(["BENIGN", "DoS Hulk", "BENIGN", "DoS Hulk"])]
    assert found(compare(named, broad)) == {"same": (4, 4), "label_changed": (2, 2)}
    diff = compare(broad, named, out=tmp_path / "out")
    assert found(diff) == {"same": (4, 4), "label_changed": (2, 2)}
    assert [new for _, new in diff.agreeing] == ["DoS Hulk"]
    assert (tmp_path / "out" / "report.html").read_text().count('<td class="differs"') == 2

    head = "covers: always\nclasses: {DoS Hulk: DoS}"
    rules = [f"id: r{n}, label: DoS Hulk, start: {NOON + n}, end: {NOON + n}.9999999" for n in (1, 3)]
    audit = flowlab.audit(tmp_path / "old.csv", rules=pack_of(tmp_path, *rules, head=head).path)
    assert (audit.outcomes["agree"], audit.outcomes["disagree"]) == (2, 2)


def test_a_binary_pack_agrees_with_a_named_attack_as_in_a_diff(compare, tmp_path):
    assert not compare([Flow(1, 1, "My Worm")], [Flow(1, 1, "Attack")]).has("any")
    pack = pack_of(tmp_path, "id: all, label: Attack, dst_port: 80")
    assert flowlab.audit(tmp_path / "old.csv", rules=pack.path).outcomes["agree"] == 1


def test_a_broad_name_hides_no_real_change(compare):
    assert compare([Flow(0, 0, "DoS")], [Flow(0, 0, "PortScan")]).has("labels")
    assert compare([Flow(0, 0, "1"), Flow(1, 1, "1")], [Flow(0, 0, "DDoS"), Flow(1, 1, "")]).has("labels")
    both = [Flow(0, 0, "Attack"), Flow(1, 1, "DDoS")]
    assert compare([*both, Flow(2, 2, "Attack")], [*both, Flow(2, 2, "DDoS")]).has("labels")


@pytest.mark.parametrize(
    "label",
    ["Background", "flow=From-Normal-V42-Grill", "To-Background-CVUT-Proxy", "Benign_DNS", "Unlabeled"],
)
def test_attack_does_not_take_in_a_label_that_says_it_is_none(compare, label):
    old, new = [Flow(0, 0, "1"), Flow(1, 1, "1")], [Flow(0, 0, label), Flow(1, 1, "Abnormal DNS")]
    assert found(compare(old, new)) == {"same": (2, 2), "label_changed": (1, 1)}


def test_numbered_classes_are_not_read_as_binary(compare):
    old, new = ([Flow(n, n, label) for n, label in enumerate(labels)] for labels in ("0111", "0102"))
    assert found(compare(old, new)) == {"same": (4, 4), "label_changed": (2, 2)}
    assert compare([Flow(2, 2, "Attack")], new).has("labels")


def test_a_regrouped_flow_takes_a_partner_that_its_broad_name_fits(compare):
    old, new = [Flow(0, 5, "1"), Flow(3, 9, "0")], [Flow(1, 7, "DDoS"), Flow(2, 8)]
    assert found(compare(old, new)) == {"regrouped": (2, 2)}


def test_is_attack_serves_a_side_without_labels(tmp_path):
    old = save(tmp_path / "old.csv", [Flow(0, 0, "1"), Flow(1, 1, "0")])
    old.write_text(old.read_text().replace("label", "is_attack"))
    new = save(tmp_path / "new.csv", [Flow(0, 0, "DDoS"), Flow(1, 1, "DDoS")])
    assert found(flowlab.diff(old, new)) == {"same": (2, 2), "label_changed": (1, 1)}


def test_classes_that_both_sides_tell_apart_stay_apart(compare):
    old = [Flow(0, 0, "Portscan"), Flow(1, 1, "Portscan"), Flow(2, 2, "Infiltration - Portscan")]
    diff = compare(old, [old[0], Flow(1, 1, "Infiltration - Portscan"), old[2]], rules="cicids2017")
    assert Move("Portscan", "Infiltration - Portscan", 1, *["2017-07-06 15:00:01"] * 2) in diff.matrix
    assert not compare(old, [flow._replace(label="PortScan") for flow in old]).has("any")


def test_a_minute_clock_against_an_exact_one(tmp_path):
    def published(port, minute, seconds, protocol=6):
        ends = {
            "Source IP": "10.0.0.1",
            "Source Port": port,
            "Destination IP": "10.0.0.2",
            "Protocol": protocol,
        }
        rest = {"Destination Port": port and 80, "Flow Duration": seconds * 10**6, "Label": "BENIGN"}
        return ends | rest | {"Timestamp": f"6/7/2017 12:{minute:02}"}

    rows = [
        published(1, 0, 2),
        published(1, 0, 3),
        published(2, 1, 50),
        published(3, 5, 1),
        published(0, 0, 1, 0),
    ]
    (tmp_path / "old.csv").write_text(headers.csv_text(headers.CICIDS2017, *rows))
    spans = [(1, 40, 42), (1, 10, 13), (2, 115, 120), (2, 160, 165), (3, 362, 363)]
    new = [Flow(start, end, source=("10.0.0.1", port)) for port, start, end in spans]
    new.append(Flow(7, 8, source=("10.0.0.1", 8), destination=("10.0.0.2", 0), protocol=1))
    diff = flowlab.diff(tmp_path / "old.csv", save(tmp_path / "new.csv", new))
    assert found(diff) == {"same": (3, 3), "split": (1, 2), "only_old": (1, 0), "only_new": (0, 1)}


def test_a_wrong_zone_is_pointed_out(compare):
    old = [Flow(port, port + 1, source=("10.0.0.1", port)) for port in range(20)]
    shifted = [flow._replace(start=flow.start - 3 * 3600, end=flow.end - 3 * 3600) for flow in old]
    assert compare(old, shifted).clock_shift_hours == -3
    assert compare(old, [flow._replace(start=99, end=99) for flow in old]).clock_shift_hours is None


def test_columns_named_for_one_side(tmp_path):
    old = save(tmp_path / "old.csv", [Flow(0, 1)])
    (tmp_path / "new.csv").write_text(old.read_text().replace("src_ip", "Asker"))
    with pytest.raises(FlowlabError, match=r"new.csv has no src_ip.*--column"):
        flowlab.diff(old, tmp_path / "new.csv", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert not flowlab.diff(old, tmp_path / "new.csv", options=ReadOptions({"new:src_ip": "Asker"})).has(
        "any"
    )


def test_a_side_without_labels(compare):
    diff = compare([Flow(0, 1, "DDoS")], [Flow(0, 1, "")])
    assert (found(diff), diff.matrix, diff.has("labels")) == ({"same": (1, 1)}, [], True)


def test_frames_are_sides_and_the_result_shows_as_a_table(tmp_path):
    old = flowlab.read(save(tmp_path / "old.csv", [Flow(0, 1), Flow(5, 6)]), to="pandas")
    diff = flowlab.diff(old, old[1:].assign(label="DDoS"), out=tmp_path / "out")
    assert found(diff) == {"same": (1, 1), "only_old": (1, 0), "label_changed": (1, 1)}
    assert '<td>BENIGN</td><td>DDoS</td><td class="number">1</td>' in diff._repr_html_()


HOSTILE = "=<img src=x onerror=alert(1)>[red]"


def test_the_command(tmp_path):
    old, new = save(tmp_path / "old.csv", [Flow(0, 1)]), save(tmp_path / "new.csv", [Flow(0, 1, HOSTILE)])
    done = call_flowlab("diff", old, new, "--out", tmp_path / "out", "--fail-on", "boundaries")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "The label changed on 1 of 1 matched flow.")
    assert HOSTILE in done.stdout
    assert pd.read_csv(tmp_path / "out" / "changes.csv")["new_label"].tolist() == ["'" + HOSTILE]
    saved = json.loads((tmp_path / "out" / "diff.json").read_text())
    assert [(move["old"], move["new"], move["pairs"]) for move in saved["matrix"]] == [("BENIGN", HOSTILE, 1)]
    assert (
        call_flowlab("diff", old, new, "--out", tmp_path / "out", "--fail-on", "labels", "--force").returncode
        == 1
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(compare, tmp_path):
    compare([Flow(0, 9)], [Flow(0, 3), Flow(5, 9, HOSTILE)], out=tmp_path / "out")
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    command = ["chromium", *flags, "--dump-dom", (tmp_path / "out" / "report.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "The label changed on 1 of 2 matched flows." in page
    assert "<td>=&lt;img src=x" in page
    assert "<h3>Split<" in page


@needs_real_data
def test_published_rows_against_themselves():
    path = REAL_DATA / "cicids2017" / "original" / "trafficlabelling-friday.csv"
    assert found(flowlab.diff(path, path)) == {"same": (9999, 9999)}


@needs_real_data
def test_a_built_dataset_against_the_published_rows_of_its_capture(tmp_path):
    flowlab.build([REAL_DATA / "cicids2017" / "sql-injection.pcap"], out=tmp_path / "built")
    published = REAL_DATA / "cicids2017" / "improved" / "web-attack-sql-injection.csv"
    assert found(flowlab.diff(published, tmp_path / "built")) == {"same": (9, 9), "only_old": (4, 0)}
