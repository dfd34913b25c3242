"""An attack log as people keep it."""

import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.labels.engine.check import check_pack
from flowlab.labels.engine.columns import Flows
from flowlab.labels.engine.explain import explain_flow
from tests.labels.support import at, capture, chosen, column, nanoseconds, stored, table, written

HEADER = "Attacker,Victim,Start,End,Attack\n"
ROW = "10.0.0.1,10.0.0.2,2020-01-01 11:00,2020-01-01 11:20,Scan\n"
EDGES = at("09:59:59.999999", "10:00", "10:20:59.999999", "10:21")
INSIDE = ["BENIGN", "Scan", "Scan", "BENIGN"]


def log(folder, text, *flows, timezone="Europe/Paris", **options):
    return chosen(written(folder, text, "attacks.csv"), *flows, timezone=timezone, **options)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROW,
        "\ufeffOur lab;;;;\r\n\r\n" + (HEADER + ROW).replace(",", ";").replace("\n", "\r\n"),
        "Attack type,Attacker IP(s),Target IP,Start time (local),Stop time,Notes\n"
        "Scan,Kali (10.0.0.1),10.0.0.2 (web),2020-01-01 11:00,2020-01-01 11:20,went well\n",
        "Date,From,To,Source,Target,Port,Protocol,Name\n1.1.2020,11:00,11:20,10.0.0.1,any,*,,Scan\n",
        "date,start,end,attacker,victim,attack\n1 Jan 2020,11 AM,11:20 AM,10.0.0.*,10.0.0.2-9,Scan\n",
        HEADER + '"10.0.0.7, 10.0.0.1",10.0.0.0/24,2020-01-01 11:00,11:20,Scan\n',
        "attacker,victim,start,Duration (min),attack\n10.0.0.1,10.0.0.2,2020-01-01 11:00,20,Scan\n",
        "attacker,victim,start,duration,attack\n10.0.0.1,10.0.0.2,2020-01-01 11:00,0:20:00,Scan\n",
        "attacker,victim,Start (UTC),End (UTC),attack\n10.0.0.2,10.0.0.1,202001011000,202001011020,Scan\n",
        "Date,Time,Attacker,Attack\n2020-01-01,11:00 - 11:20,10.0.0.1,Scan\n",
        HEADER + ROW.replace("11:", "08:") + '"""",\u3003,2020-01-01 11:00,11:20,same as above\n',
        HEADER + "10.0.0.1,10.0.0.2,2020-01-01 09:00,11:00,Normal\n" + ROW,
        "Attacker,Victim,Start date,End date,Attack\n" + ROW,
        HEADER + 'any host,"db (10.0.0.3), 10.0.0.2, web (10.0.0.4)",2020-01-01 10:00Z,10:20,Scan\n',
        "Source IP,Source port,Destination IP,Port number,Protocol,Start,Duration (min),Attack\n"
        "10.0.0.1,*,10.0.0.0/24,80,TCP,2020-01-01 11:00,20,Scan\n",
        "src_ip,src_port,dst_ip,dst_port,protocol,start_time,end_time,label\n"
        '10.0.0.1,any,10.0.0.2,"22, 70-90",TCP/UDP,2020-01-01 11:00,2020-01-01 11:20,Scan\n',
    ],
)
def test_each_way_to_keep_it_gives_one_window(tmp_path, text):
    pack = log(tmp_path, text)
    assert column("label", pack, *EDGES) == INSIDE
    assert column("label", pack, *at("10:10", src_ip="10.9.9.9", dst_ip="10.9.9.8")) == ["BENIGN"]


def test_ports_protocols_families_and_labels_that_are_no_attack(tmp_path):
    rows = [
        "1,tcp,SSH,BruteForce",
        "2.0,,ssh,",
        "3,udp,Flood,DoS",
        "4,,Normal,",
        "5,,unknown,",
        "6,,SSH - Attempted,",
    ]
    text = "attacker,victim,start,end,port,protocol,attack,family\n"
    pack = log(tmp_path, text + "".join(f"10.0.0.1,,2020-01-01,2020-01-01,{row}\n" for row in rows))
    flows = [{"dst_port": port} for port in range(1, 7)]
    assert column("label", pack, *flows) == ["SSH", "SSH", "BENIGN", "BENIGN", None, "SSH"]
    assert column("family", pack, *flows)[:2] == ["BruteForce", "BruteForce"]
    assert column("rule", pack, *flows) == ["row-2", "row-3", None, "row-5", "row-6", "row-7"]
    assert column("attempted", pack, *flows)[-1] is True


def test_an_attack_may_run_past_midnight(tmp_path):
    pack = log(tmp_path, "Date," + HEADER + "2020-01-01,10.0.0.1,,23:30,00:30,Scan\n", timezone="UTC")
    flows = [{"start_time": f"2020-01-02T00:3{minute}"} for minute in (0, 1)]
    assert column("label", pack, *flows) == ["Scan", "BENIGN"]


@pytest.mark.parametrize(
    ("start", "end", "last_minute"),
    [
        ("2025-03-29 23:30", "03:30", "2025-03-30T01:30"),
        ("2025-03-30 23:30", "02:30", "2025-03-31T00:30"),
        ("25.10.2025 23:30", "03:30", "2025-10-26T02:30"),
        ("2025-12-31 08:00", "24:00", "2025-12-31T23:00"),
        ("2025-01-07 23:30+05:30", "00:10", "2025-01-07T18:40"),
    ],
)
def test_an_end_past_midnight_is_on_the_next_days_clock(tmp_path, start, end, last_minute):
    (rule,) = log(tmp_path, f"{HEADER}10.0.0.1,,{start},{end},Scan\n").rules
    assert rule.window.end == nanoseconds(f"{last_minute}:59.999999999")


@pytest.mark.parametrize(
    "heading",
    ["Day 1,,,,", ",,2020-01-01,,Day 1", "-,-,-,-,Lunch", ",,,,Checked by Sam", "Note: 10.0.0.9 is ours,,,,"],
)
def test_a_heading_labels_nothing(tmp_path, heading):
    assert column("label", log(tmp_path, f"{HEADER}{heading}\n{ROW}{heading}\n"), *EDGES) == INSIDE


def test_small_hours_under_the_days_rows_are_asked_about(tmp_path):
    text = f"Date,{HEADER}2020-01-01,10.0.0.1,,11:30,1:00,A\n2020-01-01,10.0.0.1,,2:00,2:30,B\n"
    with pytest.raises(FlowlabError, match=r"row 3: it starts at 2:00.* --clock daytime"):
        log(tmp_path, text)
    pack = log(tmp_path, text, timezone="UTC", clock="daytime")
    assert column("label", pack, *at("02:10", "12:10", "14:10")) == ["BENIGN", "A", "B"]
    pack = log(tmp_path, text.replace("1:00", "13:00"), timezone="UTC", clock="24h")
    assert column("label", pack, *at("02:10", "12:10", "14:10")) == ["B", "A", "BENIGN"]


def test_icmp_has_no_ports_and_one_name(tmp_path):
    pack = log(tmp_path, "attacker,port,protocol,attack\n10.0.0.1,0,ICMP,Ping\nfe80::1,,ICMP,Ping\n")
    flows = {"protocol": 1}, {"protocol": 58, "src_ip": "fe80::1"}, {}
    assert column("label", pack, *flows) == ["Ping", "Ping", "BENIGN"]


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        ("Port hit", "22"),
        ("Attacker 2", "10.0.0.7"),
        ("Malicious", "no"),
        ("Kind", "benign"),
        ("State", "skipped"),
    ],
)
def test_a_column_that_would_change_a_label_is_not_passed_over(tmp_path, title, cell):
    text = f"{title},Attacker,Victim,Start,End,Label\n{cell},{ROW}"
    with pytest.raises(FlowlabError, match=f"row 2 has '{cell}' under .* --ignore-column") as asked:
        log(tmp_path, text)
    ignored = str(asked.value).rpartition(" ")[2].rstrip(".")
    assert column("label", log(tmp_path, text, ignore=(ignored,)), *EDGES) == INSIDE


def test_in_a_list_of_hosts_a_benign_victim_hides_no_attack(tmp_path):
    pack = log(tmp_path, "ip,label\n10.0.0.2,benign\n10.1.0.5,benign\n10.1.0.0/24,Scan\n")
    flows = ({"src_ip": host} for host in ("10.1.0.4", "10.1.0.5", "10.2.0.1"))
    assert column("label", pack, *flows) == ["Scan", "BENIGN", "BENIGN"]


@pytest.mark.parametrize("word", ["Legitimate user", "clean run", "Normal1", "Benignware"])
def test_other_words_for_benign(tmp_path, word):
    assert log(tmp_path, HEADER + ROW.replace("Scan", word)).rules[0].label == "BENIGN"


@pytest.mark.parametrize(
    "word", ["Web (benign)", "Idle period", "Begnin", "attack-free", "victim", "Warm-up"]
)
def test_a_word_that_may_be_no_attack_is_asked_about(tmp_path, word):
    with pytest.raises(FlowlabError, match="does not say if it is an attack"):
        log(tmp_path, HEADER + ROW.replace("Scan", word))
    assert log(tmp_path, HEADER + ROW.replace("Scan", word), benign=(word,)).rules[0].label == "BENIGN"


@pytest.mark.parametrize("date", ["02/01/2020", "01/02/2020"])
def test_the_traffic_settles_the_order_of_day_and_month(tmp_path, date):
    text, flow = HEADER + ROW.replace("2020-01-01", date), {"start_time": "2020-01-02T10:10"}
    assert column("label", log(tmp_path, text, flow), flow) == ["Scan"]
    with pytest.raises(FlowlabError, match=r"row 2: .* day first or month first"):
        log(tmp_path, text)


def test_slack_widens_a_window_but_not_into_the_next(tmp_path):
    later = ROW.replace("11:20,Scan", "11:40,Flood").replace("11:00", "11:22")
    flows = at("09:57:59", "09:58", "10:21:29", "10:21:31", "10:22:30", "10:42:59", "10:43")
    expected = ["BENIGN", "Scan", "Scan", "Flood", "Flood", "Flood", "BENIGN"]
    assert column("label", log(tmp_path, HEADER + ROW + later, slack=120), *flows) == expected


def test_slack_takes_no_flow_from_an_attack_on_other_ports(tmp_path):
    later = ROW.replace("11:20,Scan", "11:40,Flood").replace("11:00", "11:22")
    pack = log(tmp_path, f"Port,{HEADER},{ROW}80,{later}", slack=120)
    flows = *at("10:20:30", "10:22:30"), *at("10:22:30", dst_port=22)
    assert column("label", pack, *flows) == ["Scan", "Flood", "Scan"]
    told = explain_flow(pack, Flows(table(flows[1])))
    assert (told.label, told.doubts, [each.rule.label for each in told.overruled]) == ("Flood", [], ["Scan"])


def test_a_clock_offset_is_added_to_its_times(tmp_path):
    assert (
        column("label", log(tmp_path, HEADER + ROW, timezone="UTC", clock_offset="-3600"), *EDGES) == INSIDE
    )
    with pytest.raises(FlowlabError, match="has only windows"):
        log(tmp_path, HEADER + ROW, clock_offset="auto")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROW.replace("10.0.0.1", "kali"), "row 2: 'kali' is not an address"),
        (HEADER + ROW.replace("2020-01-01 11:20", "1:20"), "row 2: it ends before it starts"),
        (HEADER + ROW.replace("Scan", ""), "row 2: it has no label"),
        (HEADER + ROW + "*,*,*,*,Scan\n", "row 3: it names no host, port or time"),
        (HEADER + ROW.replace("2020-01-01 ", ""), "row 2: '11:00' is a time of day with no date"),
        (HEADER.replace("Attacker", "Who") + ROW, "has no column attacker"),
        (HEADER.replace("End", "Duration") + ROW.replace("2020-01-01 11:20", "20"), "row 2: .* no unit"),
        (HEADER + ROW.replace("10.0.0.2", "all except 10.0.0.2"), "row 2: 'all' is not an address"),
        (HEADER + ROW.replace("10.0.0.2", "10.0.0.0/24 (not 10.0.0.2)"), "row 2: 'not' is not an address"),
        (HEADER + ROW.replace("10.0.0.2", "web (10.0.0.2) and db"), "row 2: 'db' is not an address"),
        (HEADER + ROW.replace("Scan", "Normal scan"), "row 2: the label 'Normal scan' does not say"),
        (HEADER + ROW.replace("Scan", "No attack"), "row 2: the label 'No attack' does not say"),
        (HEADER + "10.0.0.1,,2020-01-01 2:00,3:00 PM,Scan\n", "row 2: .* could be AM or PM"),
        ("attacker,port,protocol\n10.0.0.1,80,tcp/icmp\n", "row 2: .* its own row"),
        (HEADER + ROW.replace("10.0.0.1", "''"), "row 2: .* is not an address"),
        (HEADER + ",,2020-01-01 09:00,09:30,Lunch\n" + ROW, "row 2 has no attacker"),
        (HEADER + ROW.replace("2020-01-01 11:20", ""), "row 2 has no end"),
        ("Date,Attacker,Attack\n2020-01-01,10.0.0.1,A\n,10.0.0.3,B\n", "row 3 has no date"),
        ("Date,Slot,Attacker,Victim,Attack\n2020-01-01,9:00-9:30,10.0.0.1,*,A\n", "start_time=slot"),
        (HEADER + ROW.replace("Scan", "# Scan"), "row 2: '# Scan' looks like a comment"),
        (f"Family,{HEADER}Normal,{ROW}", "row 2: its family is benign"),
        (HEADER + ROW.replace("10.0.0.1", "(Kali)"), "row 2: .* is not an address"),
        (HEADER + ROW + ROW.replace("10.0.0.2", "-"), "row 3 has no victim"),
        (HEADER + ROW + "10.0.0.1,10.0.0.2,,,Flood\n", "row 3 has no start"),
        (HEADER, "no rows"),
        (HEADER + ROW * 2001, "limit of 2,000 rows"),
    ],
    ids=lambda text: text[-25:],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(FlowlabError, match=message):
        log(tmp_path, text)


def test_local_times_need_a_zone_and_a_workbook_needs_saving(tmp_path):
    with pytest.raises(FlowlabError, match=r"row 2: .*--timezone"):
        log(tmp_path, HEADER + ROW, timezone=None)
    with pytest.raises(FlowlabError, match="CSV UTF-8"):
        chosen(written(tmp_path, b"PK\x03\x04", "attacks.xlsx"))


def test_check_names_the_rows_that_compete(tmp_path):
    (problem,) = check_pack(log(tmp_path, HEADER + ROW + ROW.replace("11:20,Scan", "11:30,Flood")))
    assert (problem.kind, problem.rule.line) == ("overlap", 3)


def test_check_reads_the_order_of_day_and_month_from_the_captures(tmp_path):
    source = capture(tmp_path / "a.pcap", {"start_time": "2020-01-02T10:10"})
    sheet = written(tmp_path, HEADER + ROW.replace("2020-01-01", "02/01/2020"), "attacks.csv")
    (rule,) = flowlab.rules("check", sheet, timezone="UTC", captures=source).pack.rules
    assert rule.window.start == nanoseconds("2020-01-02T11:00")


def test_a_hosts_name_in_the_log_is_not_published_in_a_label(tmp_path):
    sheet = written(
        tmp_path, "attacker,victim,attack\n10.0.0.1,payroll (10.0.0.2),Scan of payroll\n", "a.csv"
    )
    flowlab.build(capture(tmp_path / "a.pcap", {}), rules=sheet, out=tmp_path / "out")
    with pytest.raises(FlowlabError, match="a host's name, payroll"):
        flowlab.export(tmp_path / "out", format="dataset", anonymize=bytes(32), out=tmp_path / "public")


def test_a_dataset_keeps_the_log_and_its_options(tmp_path):
    source, rules = (
        capture(tmp_path / "a.pcap", *at("09:59:50")),
        written(tmp_path, HEADER + ROW, "attacks.csv"),
    )
    flowlab.build(source, rules=rules, timezone="+02:00", slack=15, clock_offset=3600, out=tmp_path / "out")
    rules.unlink()
    flowlab.label(tmp_path / "out", out=tmp_path / "again")
    assert stored(tmp_path / "out") == stored(tmp_path / "again") == ["Scan"]
    assert flowlab.explain(tmp_path / "again", *stored(tmp_path / "again", "flow_id")).label == "Scan"
    assert flowlab.audit(tmp_path / "out").outcomes["agree"] == 1
