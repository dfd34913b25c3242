"""An attack log as people keep it."""

import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.labels.engine.check import check_pack
from tests.labels.support import at, capture, chosen, column, stored, written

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
        (HEADER + ROW + ",,,,Checked by Sam\n", "row 3: it names no host, port or time"),
        (HEADER + ROW.replace("2020-01-01 ", ""), "row 2: '11:00' is a time of day with no date"),
        (HEADER.replace("Attacker", "Who") + ROW, "has no column attacker"),
        (HEADER.replace("End", "Duration") + ROW.replace("2020-01-01 11:20", "20"), "row 2: .* no unit"),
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
