"""Labels from paths, hardware addresses and packets, and the pack that is chosen by itself."""

import sys
from pathlib import Path

import dpkt
import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.labels.engine.check import check_pack
from flowlab.labels.options import RuleOptions
from flowlab.labels.traffic import Traffic, folders_of
from flowlab.report.labels import label_summary
from flowlab.report.render.text import as_text
from flowlab.report.rules import explanation_text
from flowlab.tables.options import NO_OPTIONS
from flowlab.truth.choose import choose_pack
from flowlab.truth.packs import load_pack
from flowlab.truth.recognise import IOT_ATTACKERS, IOT_NAMES, TESTBEDS
from tests.labels.support import at, capture, chosen, column, nanoseconds, pack_of, stored, table, written
from tests.meter.support import WEEK

IOT_ATTACKER = "dc:a6:32:c9:e4:90"


def by_name(rules, names, given="data", **options):
    folders = folders_of({name: (Path(given, name), Path(given)) for name in names})
    return choose_pack(RuleOptions(rules, **options), NO_OPTIONS, Traffic(lambda: folders))


@pytest.mark.parametrize(
    ("by", "classes"),
    [
        (
            "by-folder",
            {"Benign/FTP.pcap": "BENIGN", "Malware/Zeus.pcap": "Malware", "DoS/3/a[1].pcap": "DoS"},
        ),
        ("by-folder", {"train/dos/a.pcap": "dos", "dos/test/a.pcap": "dos", "unknown/a.pcap": None}),
        ("by-folder", {"Normal traffic/Modbus/Modbus.pcap": "BENIGN"}),
        ("by-folder", {"0/a.pcap": "BENIGN", "1/a.pcap": "Attack"}),
        ("by-folder", {"DoS/pcaps/a.pcap": "DoS", "Benign2/a.pcap": "BENIGN", "loose.pcap": None}),
        ("by-folder", {"DoS/train/a.pcap": "DoS"}),
        ("by-folder", {"DoS/benign.pcap": None, "DoS/flood1.pcap": "DoS", "DoS/abnormal.pcap": "DoS"}),
        (
            "by-folder",
            {"01_Benign/a.pcap": "BENIGN", "01_Benign/syn_flood.pcap": None, "DoS/idle.pcap": None},
        ),
        ("by-folder", {"data/Benign/a.pcap": "BENIGN", "data/DoS/monday.pcap": "DoS"}),
        (
            "by-folder:2",
            {"Bad/DoS/a.pcap": "DoS", "Benign/a.pcap": "BENIGN", "Benign/Skype/a.pcap": "BENIGN"},
        ),
        ("by-folder:2", {"fast/Hydra/a.pcap": "Hydra", "normal/Hydra/a.pcap": "Hydra"}),
        ("by-file", {"normal_DDoS_1.pcap": None, "normal_1.pcap": "BENIGN", "monday-benign.pcap": None}),
        ("by-file", {"Benign/Weibo/Weibo-1.pcap": "BENIGN", "Malware/Zeus.pcap.gz": "Zeus"}),
        ("by-file", {"DoS-SYN_Flood1.pcap": "DoS-SYN_Flood", "DoS-HTTP_Flood-.pcap": "DoS-HTTP_Flood"}),
        ("by-file", {"Benign_test.pcap": "BENIGN", "TCP_IP-DoS-SYN3_train.pcap": "TCP_IP-DoS-SYN"}),
        ("by-file", {"Attack traffic/XSS attacks.pcap": "XSS attacks", "Normal traffic/a/a.pcap": "BENIGN"}),
        ("by-file", {"CVE-2021-44228_2.pcapng": "CVE-2021-44228", "log4j, again.pcap1": "log4j, again"}),
    ],
)
def test_the_path_gives_the_class(by, classes):
    pack = by_name(by, classes)
    assert column("label", pack, *({"capture": name} for name in classes)) == list(classes.values())
    assert check_pack(pack) == []


def test_captures_of_one_time_keep_their_own_classes(tmp_path):
    folders = [tmp_path / "Benign", tmp_path / "Zeus"]
    for folder in folders:
        capture(folder / f"{folder.name.lower()}.pcap", {"dst_port": len(folder.name)})
    flowlab.build(folders, rules="by-folder", out=tmp_path / "out")
    assert set(stored(tmp_path / "out", "dst_port", "label")) == {(6, "BENIGN"), (4, "Zeus")}
    assert flowlab.audit(tmp_path / "out").outcomes["agree"] == 2
    assert flowlab.rules("check", "by-folder", captures=folders).problems == []


@pytest.mark.parametrize(
    ("by", "labels"), [("by-folder", ["BENIGN", "Malware"]), ("by-file", ["BENIGN", "Zeus"])]
)
def test_a_dataset_gets_the_classes_that_its_build_would_have(tmp_path, by, labels):
    capture(tmp_path / "Benign" / "Weibo" / "Weibo-1.pcap", {"dst_port": 1})
    capture(tmp_path / "Malware" / "Zeus.pcap", {"dst_port": 2, "start_time": "2020-01-02"})
    flowlab.build([tmp_path / "Benign", tmp_path / "Malware"], out=tmp_path / "plain")
    flowlab.label(tmp_path / "plain", rules=by, out=tmp_path / "named")
    assert stored(tmp_path / "named") == labels
    assert flowlab.audit(tmp_path / "named", rules=by).outcomes["agree"] == 2


def test_a_folder_that_all_captures_share_is_recorded_only_if_it_gave_the_label(tmp_path):
    for name in ("Zeus", "DoS"):
        capture(tmp_path / name / "a.pcap", {})
        flowlab.build(tmp_path / name, rules="by-folder", out=tmp_path / f"{name}-flows")
    assert flowlab.label(tmp_path / "DoS-flows", rules="by-folder", out=tmp_path / "b")["labels"] == {
        "DoS": 1
    }
    with pytest.raises(FlowlabError, match=r"each have a file a\.pcap, from different folders"):
        flowlab.label(
            [tmp_path / "DoS-flows", tmp_path / "Zeus-flows"], rules="by-folder", out=tmp_path / "c"
        )
    assert flowlab.build(tmp_path / "Zeus", out=tmp_path / "plain")["class_folders"] == {"a.pcap": ""}
    with pytest.raises(FlowlabError, match="does not record the folders"):
        flowlab.label(tmp_path / "plain", rules="by-folder", out=tmp_path / "c")


@pytest.mark.parametrize("by", ["by-folder", "by-file"])
def test_a_dataset_of_version_1_cannot_be_labelled_by_name(tmp_path, by):
    with pytest.raises(FlowlabError, match=f"does not record the folders.*Give --rules {by} to"):
        flowlab.label(Path(__file__).parents[1] / "dataset" / "version-1", rules=by, out=tmp_path / "out")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8(tmp_path):
    source = capture(tmp_path / "Do\udcffS.pcap", {})
    sheet = written(tmp_path, "attacker,attack\n10.0.0.1,Scan\n", "l\udcffg.csv")
    for rules, label in ("by-file", "Do_S"), (sheet, "Scan"):
        flowlab.build(source, rules=rules, out=tmp_path / label)
        assert stored(tmp_path / label) == [label]


def test_tables_are_labelled_by_their_names_too(tmp_path):
    files = [written(tmp_path, "dst_port,duration\n80,1\n", name) for name in ("normal_1.csv", "xss_1.csv")]
    flowlab.label(files, rules="by-file", out=tmp_path / "out")
    assert stored(tmp_path / "out") == ["BENIGN", "xss"]
    assert (
        flowlab.explain(tmp_path / "out", 2).label
        == flowlab.explain(files[1], 2, rules="by-file").label
        == "xss"
    )


def test_rules_test_paths_and_hardware_addresses_and_may_not_know(tmp_path):
    rules = [
        "id: a, label: A, capture: 'day[12]/*.pcap', src_mac: DC-A6-32-C9-E4-90",
        "id: b, label: unknown, dst_port: 1",
    ]
    flow = {"capture": "lab/day1/x.pcap", "src_mac": "02:00:00:00:00:01", "dst_mac": IOT_ATTACKER}
    others = [
        {"capture": "day3/x.pcap"},
        {"capture": "monday1/x.pcap"},
        {"dst_mac": None},
        {"dst_port": 1, "capture": ""},
    ]
    pack = pack_of(tmp_path, *rules)
    assert column("label", pack, flow, *(flow | each for each in others)) == [
        "A",
        "BENIGN",
        "BENIGN",
        None,
        None,
    ]
    assert column("rule", pack, flow | others[-1]) == ["b"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("0\n0\n1\n0\n", ["BENIGN", "Attack", "BENIGN"]),
        ('"","x"\n"1",0\n"2",0\n"3",1\n"4",0\n', ["BENIGN", "Attack", "BENIGN"]),
        ("index,label\n0,normal\n1,normal\n2,scan\n3,normal\n", ["BENIGN", "scan", "BENIGN"]),
        ("Normal\nNormal\nScan\nNormal\n", ["BENIGN", "Scan", "BENIGN"]),
        ("Scan\nNormal\nNormal\nScan\n", ["Scan", "BENIGN", "Scan"]),
        ("0,1\n1,0\n2,0\n3,0\n", ["Attack", "BENIGN", "BENIGN"]),
        ("4;scan\n1;0\n", ["BENIGN", None, "scan"]),
    ],
)
def test_a_flow_is_an_attack_if_any_of_its_packets_is(tmp_path, text, labels):
    packets = [{"src_port": 1}, *at("10:00:01", "10:00:02", src_port=2), *at("10:00:03", src_port=3)]
    source = capture(tmp_path / "a.pcap", *packets)
    flowlab.build(source, rules=written(tmp_path, text, "labels.csv"), out=tmp_path / "out")
    assert stored(tmp_path / "out") == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [("0\n1\n0\n", "labels for 3 packets, and a.pcap has 2"), ("1,0\n1,1\n", "row 1: a later row")],
)
def test_labels_that_do_not_fit_the_capture_are_refused(tmp_path, text, message):
    source = capture(tmp_path / "a.pcap", {"src_port": 1}, {"src_port": 2})
    with pytest.raises(FlowlabError, match=message):
        flowlab.build(source, rules=written(tmp_path, text, "labels.csv"), out=tmp_path / "out")


def test_a_dataset_is_audited_against_packet_labels_that_lie_beside_its_capture(tmp_path):
    source = capture(tmp_path / "a.pcap", *({"src_port": port} for port in (1, 2, 3)))
    flowlab.build(source, rules=written(tmp_path, "0\n0\n1\n", "old.csv"), out=tmp_path / "out")
    newer = written(tmp_path, "0\n1\n1\n", "new.csv")
    capture(source.rename(tmp_path / "b.pcap").with_name("a.pcap"), *({"src_port": n} for n in (2, 1, 3)))
    [finding] = flowlab.audit(tmp_path / "out", rules=newer).failures("disagreement")
    assert [example["from"] for example in finding.examples] == ["10.0.0.1:2"]
    (tmp_path / "b.pcap").unlink()
    with pytest.raises(FlowlabError, match="Put the capture beside it"):
        flowlab.audit(tmp_path / "out", rules=newer)


def test_extracted_packets_carry_their_labels(week, tmp_path):
    extract = tmp_path / "some.pcapng"
    flowlab.extract(week, pcap_dir=WEEK, label=["Heartbleed", "FTP-Patator"], out=extract)
    flowlab.build(extract, rules=extract, out=tmp_path / "out")
    names = ("src_port", "start_time", "label", "attempted")
    expected = [row for row in stored(week, *names) if row[2] in ("Heartbleed", "FTP-Patator")]
    assert sorted(stored(tmp_path / "out", *names)) == sorted(expected)


def test_pcapmls_comments(tmp_path):
    with capture(tmp_path / "a.pcap", *({"src_port": port} for port in (1, 2, 3))).open("rb") as file:
        frames = [frame for _, frame in dpkt.pcap.Reader(file)]
    with (source := tmp_path / "b.pcapng").open("wb") as file:
        writer = dpkt.pcapng.Writer(file)
        for frame, text in zip(frames, ["7,benign", "8,scan,nmap", "look at this"], strict=True):
            options = [dpkt.pcapng.PcapngOptionLE(code=1, text=text), dpkt.pcapng.PcapngOptionLE(code=0)]
            writer.writepkt(dpkt.pcapng.EnhancedPacketBlockLE(pkt_data=frame, opts=options), ts=1.5e9)
    flowlab.build(source, rules=source, out=tmp_path / "out")
    assert stored(tmp_path / "out") == ["BENIGN", "scan", None]


@pytest.mark.parametrize(
    ("day", "host", "name"),
    [
        ("2017-07-04", "192.168.10.50", "cicids2017"),
        ("2018-02-15", "172.31.69.25", "cicids2018-liu"),
        ("2018-12-01", "192.168.50.1", "cicddos2019"),
        ("2011-08-18", "147.32.84.165", "ctu13"),
    ],
)
def test_auto_needs_both_the_dates_and_the_hosts(day, host, name):
    assert chosen("auto", {"start_time": f"{day}T15:00", "dst_ip": host}).name == name
    assert chosen("auto", {"start_time": f"{day}T15:00"}) is None
    assert chosen("auto", {"dst_ip": host}) is None


@pytest.mark.parametrize(("day", "network"), [("2017-07-04", "192.168.10"), ("2018-12-01", "192.168.50")])
def test_auto_leaves_a_network_with_the_same_numbers_and_other_machines(day, network):
    def flows(*pairs):
        ends = ({"src_ip": f"{network}.{src}", "dst_ip": f"{network}.{dst}"} for src, dst in pairs)
        return [{"start_time": f"{day}T15:00", **each} for each in ends]

    assert chosen("auto", *flows((5, 1), (101, 5), (8, 102))) is None
    assert chosen("auto", *flows((5, 1), (8, 255), (8, 102))) is not None


def test_another_networks_capture_beside_the_datasets_stays_unlabelled(tmp_path):
    capture(tmp_path / "in" / "theirs.pcap", {"start_time": "2017-07-03T15:00", "dst_ip": "192.168.10.50"})
    capture(tmp_path / "in" / "ours.pcap", {"start_time": "2017-07-04T15:00"})
    flowlab.build(tmp_path / "in", out=tmp_path / "out")
    flowlab.label(tmp_path / "out", out=tmp_path / "again")
    assert dict(stored(tmp_path / "again", "capture", "label")) == {
        "theirs.pcap": "BENIGN",
        "ours.pcap": None,
    }


def test_ciciot2023_needs_both_the_name_and_an_attacker(tmp_path):
    theirs = capture(tmp_path / "XSS.pcap", {"src_port": 1, "src_mac": IOT_ATTACKER}, {"src_port": 2})
    assert flowlab.build(theirs, out=tmp_path / "theirs")["labels"] == {"XSS": 1, "BENIGN": 1}
    ours = capture(tmp_path / "lab" / "XSS.pcap", {})
    assert flowlab.build(ours, out=tmp_path / "ours")["rules"] is None
    benign = {"capture": "BenignTraffic2.pcap", "src_mac": "dc:a6:32:dc:27:d5", "dst_mac": IOT_ATTACKER}
    flows = [benign, benign | {"capture": "DDoS-HTTP_Flood-.pcap"}, benign | {"capture": "other.pcap"}]
    assert column("label", load_pack("ciciot2023"), *flows) == ["BENIGN", "DDoS-HTTP_Flood", None]


def test_a_rule_for_another_file_is_silent_only_if_flows_are_left_over(tmp_path):
    source = capture(tmp_path / "XSS.pcap", {"src_mac": IOT_ATTACKER}, {"src_port": 2})
    assert flowlab.build(source, out=tmp_path / "iot")["rules"]["silent"] == []
    assert not flowlab.audit(tmp_path / "iot").failures("rule-silent")
    misspelt = pack_of(tmp_path, "id: xss, label: XSS, capture: xss.pcap")
    assert flowlab.build(source, rules=misspelt, out=tmp_path / "typo")["rules"]["silent"] == ["xss"]


def test_ctu13_goes_by_scenario_and_source():
    flow = {"capture": "capture20110818-2.truncated.pcap.bz2", "start_time": "2011-08-18T13:45"}
    sources = ["147.32.84.191", "147.32.84.209", "147.32.80.9", "10.0.0.1"]
    flows = [flow | {"src_ip": source, "dst_ip": "147.32.84.170"} for source in sources]
    flows.append(flows[1] | {"capture": "CTU-Malware-Capture-Botnet-51/any.pcap"})
    assert column("label", load_pack("ctu13"), *flows) == ["Rbot", None, "BENIGN", None, "Rbot"]


def test_what_auto_looks_for_agrees_with_the_packs():
    for testbed in TESTBEDS:
        days = [(nanoseconds(first), nanoseconds(last) + 28 * 3600 * 10**9) for first, last in testbed.days]
        for window in load_pack(testbed.pack).covers:
            assert any(
                first - 7200 * 10**9 <= window.start and window.end < last + 86_400e9 for first, last in days
            )
    attacks = [rule for rule in load_pack("ciciot2023").rules if rule.is_attack]
    assert all(IOT_NAMES.match(rule.label) and rule.src_mac.addresses == IOT_ATTACKERS for rule in attacks)


def test_explain_takes_a_frame_and_the_pack_that_the_audit_takes():
    flow = {"start_time": "2018-02-15T15:00", "dst_ip": "172.31.69.25", "label": "From-Normal-V42-Grill"}
    why = flowlab.explain(table(flow | {"flow_id": 7}).to_pandas(), 7)
    assert (why.pack.name, why.label) == ("cicids2018-liu", "BENIGN")
    assert "differs" not in explanation_text(why)


def test_a_pack_that_was_made_for_copies_says_so(tmp_path):
    source = capture(tmp_path / "a.pcap", {"start_time": "2018-02-15T15:00", "dst_ip": "172.31.69.25"})
    summaries = [
        as_text(label_summary(flowlab.build(source, keep_duplicates=keeps, out=tmp_path / str(keeps))))
        for keeps in (False, True)
    ]
    assert ["--keep-duplicates" in summary for summary in summaries] == [True, False]


def test_many_classes_are_looked_up_and_not_tried_in_turn():
    names = [f"{folder}/{a}{b}[x].pcap" for folder in "de" for a in "klmnopq" for b in "abc"]
    pack = by_name("by-file", [*names, "normal_DDoS.pcap", "z/z_1.pcap", "z/z_2.pcap"])
    assert pack.listing.count == 23
    flows = [{"capture": name} for name in [*names, "normal_DDoS.pcap", "z/z_2.pcap", "new.pcap"]]
    expected = [*(name[2:-5] for name in names), None, "z", None]
    assert column("label", pack, *flows) == expected
    assert column("label", pack, *flows, {"capture": None}) == [*expected, None]


def test_ctu13_knows_its_published_botnet_captures():
    names = "10-neris 11-neris 12-rbot 15-rbot-dos-icmp 15-fast-flux 16-donbot 16-sogou 16-qvod 17-bot 18-bot"
    flow = {"start_time": "2011-08-15T13:45", "src_ip": "147.32.84.165"}
    captures = [
        f"botnet-capture-201108{name}.pcap" for name in f"{names} 18-bot-2 19-bot 15-fast-flux-2".split()
    ]
    rules = column("rule", load_pack("ctu13"), *(flow | {"capture": name} for name in captures))
    assert rules == [f"scenario-{number}-bot" for number in range(1, 14)]
