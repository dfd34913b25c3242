"""The shipped packs, against published rows and against flows made for each correction."""

import shutil
from collections import Counter

import pytest

import flowlab
from flowlab.labels.engine.apply import label_table
from flowlab.labels.language.load import SHIPPED
from flowlab.truth.packs import load_pack, shipped_packs
from tests.labels.support import column, improved_rows, written
from tests.support import needs_real_data

ATTACKER, PUBLIC, SERVER, VISTA = "172.16.0.1", "205.174.165.73", "192.168.10.50", "192.168.10.8"
FTP_RULE = "    end: 2017-07-04 13:20:16.931403000Z\n"
WEB_RULE = "    protocol: tcp\n    reason: An attack on the web"
EXACT_RULE = "    exact: cicids2017-infiltration.csv\n"


def flow(day_and_time, src=ATTACKER, dst=SERVER, **changes):
    return {"start_time": f"2017-07-0{day_and_time}", "src_ip": src, "dst_ip": dst, **changes}


HEARTBLEED = flow("5T18:20", dst="192.168.10.51", dst_port=444)
SHELL = flow("6T17:30", VISTA, PUBLIC, dst_port=444)

# For each: flows with their right labels, and the edit that undoes it.
CORRECTIONS = {
    "the attacker is its address after NAT": (
        [(flow("5T13:50"), "DoS Hulk"), (flow("5T13:50", src=PUBLIC), "BENIGN")],
        (f"attacker: {ATTACKER}", f"attacker: {PUBLIC}"),
    ),
    "Patator has no port test": (
        [(flow("4T12:30", dst_port=50021), "FTP-Patator"), (flow("4T17:30", dst_port=2222), "SSH-Patator")],
        (FTP_RULE, FTP_RULE + "    dst_port: 21\n"),
    ),
    "Heartbleed comes from port 45022": (
        [(HEARTBLEED | {"src_port": 45022}, "Heartbleed"), (HEARTBLEED, "BENIGN")],
        ("    src_port: 45022\n", ""),
    ),
    "web attacks have no port test": (
        [(flow("6T13:20", dst_port=8080), "Web Attack - XSS")],
        (WEB_RULE, WEB_RULE.replace("protocol: tcp", "dst_port: 80")),
    ),
    "web attacks are TCP": (
        [(flow("6T13:20", protocol=17), "BENIGN")],
        (WEB_RULE, WEB_RULE.replace("tcp", "any")),
    ),
    "Infiltration is exact 5-tuples": (
        [(SHELL | {"src_port": 54119}, "Infiltration"), (flow("6T17:30", VISTA, "192.0.2.1"), "BENIGN")],
        (EXACT_RULE, "    label: Infiltration\n    src: vista\n    start: 2017-07-06 17:19Z\n"),
    ),
}


@pytest.mark.parametrize(("cases", "undo"), CORRECTIONS.values(), ids=CORRECTIONS)
def test_a_correction_holds_and_its_flows_notice_when_it_is_undone(tmp_path, cases, undo):
    flows, right = zip(*cases, strict=True)
    assert column("label", load_pack("cicids2017"), *flows) == list(right)

    shutil.copy(SHIPPED / "cicids2017-infiltration.csv", tmp_path)
    undone = load_pack(written(tmp_path, (SHIPPED / "cicids2017.yaml").read_text().replace(*undo)))
    assert column("label", undone, *flows) != list(right)


@pytest.mark.parametrize(
    ("case", "label", "attempted"),
    [
        (flow("5T13:50", fwd_byte_count=0), "DoS Hulk", True),
        (flow("5T13:50", fwd_byte_count=0, piece=1), "DoS Hulk", False),
        (flow("5T13:50", SERVER, ATTACKER, src_port=80, dst_port=9, fwd_byte_count=0), "DoS Hulk", False),
        (flow("5T13:50", SERVER, ATTACKER, src_port=80, dst_port=9, bwd_byte_count=0), "DoS Hulk", True),
        (flow("4T12:30", src_port=52108, dst_port=21), "FTP-Patator", True),
        (flow("4T17:30", dst_port=22, fwd_byte_count=32, bwd_byte_count=0), "SSH-Patator", True),
        (flow("4T17:30", dst_port=22, fwd_byte_count=0, bwd_byte_count=0, piece=2), "SSH-Patator", False),
        (flow("5T12:48:46.5"), "DoS slowloris", True),
        (flow("5T12:48:50"), "DoS slowloris", False),
        (flow("6T12:16"), "Web Attack - Brute Force", True),
        (flow("6T12:30", fwd_pkt_count=5, bwd_pkt_count=5), "Web Attack - Brute Force", True),
        (flow("6T13:20", fwd_pkt_count=149), "Web Attack - XSS", True),
        (flow("6T13:35:30", src_port=36180), "Web Attack - SQL Injection", True),
        (SHELL | {"src_port": 54119, "fwd_byte_count": 0}, "Infiltration", False),
        (SHELL | {"src_port": 54120}, "Infiltration", True),
        (flow("6T19:00", "192.168.10.25", PUBLIC), "Infiltration", True),
        (flow("6T18:10", VISTA, fwd_byte_count=0), "PortScan", False),
        (flow("6T18:10", VISTA, fwd_pkt_len_max=408), "BENIGN", False),
        (flow("6T18:10", SERVER, VISTA), "BENIGN", False),
        (flow("7T18:00", fwd_byte_count=0), "PortScan", False),
        (flow("7T14:02:02.903736", VISTA, PUBLIC), "Bot", False),
        (flow("7T14:02:30", VISTA, PUBLIC), "Bot", True),
        (flow("3T13:50"), "BENIGN", False),
        (flow("8T13:50"), None, None),
    ],
)
def test_the_default_pack_marks_attempts(case, label, attempted):
    pack = load_pack("cicids2017")
    assert (column("label", pack, case), column("attempted", pack, case)) == ([label], [attempted])


def test_the_2018_pack_keeps_lius_order_of_rules():
    def golden_eye(**changes):
        case = {"start_time": "2018-02-15T13:30", "src_ip": "18.219.211.138", "dst_ip": "172.31.69.25"}
        return case | {"fwd_rst_flag_count": 0, "bwd_rst_flag_count": 0} | changes

    flows = [
        golden_eye(),
        golden_eye(fwd_rst_flag_count=1),
        golden_eye(fwd_rst_flag_count=1, fwd_byte_count=0),
    ]
    expected = ["goldeneye", "goldeneye-artefact", "goldeneye-no-payload"]
    assert column("rule", load_pack("cicids2018-liu"), *flows) == expected


def test_the_packs_have_their_sources_rule_counts():
    counts = {
        name: len(load_pack(name).rules) for name in ("cicids2017-liu", "cicids2018-liu", "cicids2017-lycos")
    }
    assert list(counts.values()) == [51, 70, 17]
    assert len(load_pack("cicids2017").taxonomy.families) == 15


@pytest.mark.parametrize("name", shipped_packs())
def test_a_shipped_pack_is_sound_and_cites_its_sources(name):
    pack, problems = flowlab.rules("check", name)
    assert problems == []
    assert pack.checked and all(rule.reason and rule.source for rule in pack.rules)


@pytest.fixture(scope="module")
def improved():
    table = improved_rows()
    return table.append_column("published", table["label"])


def changes(table, name):
    """How often each (published label, the pack's label) differs, spellings aside."""
    pack = load_pack(name)
    labelled = label_table(table, pack)
    assert not labelled.tally.attempted
    pairs = zip(*(labelled.table[each].to_pylist() for each in ("published", "label")), strict=True)
    return Counter((old, new) for old, new in pairs if pack.taxonomy.canonical(old) != new), labelled


@needs_real_data
def test_the_default_pack_gives_every_published_attack_its_class(improved):
    changed, labelled = changes(improved, "cicids2017")
    assert changed == {("BENIGN", "PortScan"): 1}
    assert len(labelled.table) == 21_786
    rows = labelled.table.select(["published", "is_attack", "src_ip", "dst_ip"]).to_pylist()
    relabelled = [row for row in rows if row["published"] == "BENIGN" and row["is_attack"]]
    assert [(row["src_ip"], row["dst_ip"]) for row in relabelled] == [(SERVER, ATTACKER)]


@needs_real_data
def test_lius_pack_gives_every_published_label_to_the_letter(improved):
    _, labelled = changes(improved, "cicids2017-liu")
    assert labelled.table["label"].to_pylist() == improved["label"].to_pylist()


@needs_real_data
def test_lycos_ends_early_and_drops_thursday_afternoon(improved):
    changed, labelled = changes(improved, "cicids2017-lycos")
    lost = {
        "DoS GoldenEye": 259,
        "SSH-Patator": 11,
        "Botnet": 1,
        "Portscan": 1,
        "Web Attack - SQL Injection": 1,
    }
    assert changed == {(label, "BENIGN"): count for label, count in lost.items()}
    assert "Infiltration" not in labelled.table["published"].to_pylist()


@needs_real_data
def test_the_official_schedule_misses_every_attack_from_outside(improved):
    _, labelled = changes(improved, "cicids2017-official")
    assert labelled.tally.labels.keys() == {"BENIGN", "Bot", "Infiltration"}
