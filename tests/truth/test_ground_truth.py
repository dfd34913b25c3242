import gzip

import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.truth.packs import load_pack
from tests.labels.support import at, chosen, column, nanoseconds, pack_of, written
from tests.tables.headers import UNSW_RAW, csv_text

HEADER = "src_ip,src_port,dst_ip,dst_port,protocol,start_time,end_time,label\n"
ROW = "10.0.0.1,40000,10.0.0.2,80,tcp,2020-01-01 10:00:00Z,2020-01-01 10:00:05Z,Scan\n"
UNSW = """\
Start time,Last time,Attack category,Attack subcategory,Protocol,Source IP,Source Port,Destination IP,\
Destination Port,Attack Name,Attack Reference,.
1577872800,1577872802, Fuzzers ,HTTP,tcp,10.0.0.1,40000,10.0.0.2,0x0050,"A name, with a comma",-,.
1577872800,1577872800,Backdoors,,ospf,10.0.0.1,0,10.0.0.2,-,Name,-,.
1577872800,1577872800,Backdoor,,icmp,10.0.0.1,0,10.0.0.2,0,Name,-,.
1577872800,1577872800,Exploits,,unas,10.0.0.1,0,10.0.0.2,0,Name,-,.
1577872800,1577872800,DoS,,arp,10.0.0.1,0,10.0.0.2,0,Name,-,.
"""


def truth(folder, text):
    return load_pack(written(folder, text, "truth.csv"))


@pytest.mark.parametrize("copies", [1, 1000], ids=["read in Python", "read by the kernel"])
@pytest.mark.parametrize(
    ("end", "last"),
    [
        ("2020-01-01 10:05Z", "10:05:59.999999999"),
        ("2020-01-01 07:05-03:00", "10:05:59.999999999"),
        ("2020-01-01T07:05:47-03:00", "10:05:47.999999999"),
        (" 2020-01-01 10:05:47.123456Z ", "10:05:47.123456999"),
        ("2020-01-01Z", "23:59:59.999999999"),
        ("1577873147", "10:05:47.999999999"),
        ("1577873147000", "10:05:47.999999999"),
        ("1577873147.0", "10:05:47.999999999"),
        ("1577873147.25", "10:05:47.259999999"),
        ("1577873147250", "10:05:47.250999999"),
        ("1577873147250000001", "10:05:47.250000001"),
    ],
)
def test_an_end_includes_the_whole_of_its_last_unit(tmp_path, end, last, copies):
    pack = truth(tmp_path, HEADER + ROW.replace("2020-01-01 10:00:05Z", end) * copies)
    first, last = nanoseconds("2020-01-01T10:00"), nanoseconds(f"2020-01-01T{last}")
    flows = [{"start_time": time} for time in (first - 1, first, last, last + 1)]
    assert column("label", pack, *flows) == ["BENIGN", "Scan", "Scan", "BENIGN"]


def test_unsw_nb15s_ground_truth(tmp_path):
    flows = [{}, {"protocol": 89}, {"protocol": 1, "src_port": 8}, {"protocol": 200}, {"protocol": 47}]
    expected = ["Fuzzers", "Backdoor", "Backdoor", "Exploits", "BENIGN"]
    assert column("label", truth(tmp_path, UNSW), *flows) == expected


def test_a_null_protocol_is_in_doubt_only_between_listed_hosts(tmp_path):
    flows = [{"protocol": None}, {"protocol": None, "src_ip": "10.0.0.3"}, {"protocol": 89, "src_port": None}]
    assert column("label", truth(tmp_path, UNSW), *flows) == [None, "BENIGN", "Backdoor"]


def test_a_minute_that_a_row_only_partly_holds_is_undecidable(tmp_path):
    pack = truth(tmp_path, HEADER + ROW.replace("10:00:05", "10:01:05"))
    labels = column("label", pack, *at("10:00", "10:01", "10:02"), time_resolution_ns=60 * 10**9)
    assert labels == ["Scan", None, "BENIGN"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: "Our attacks\n\n" + text.replace(",", " , ") + "\n,,,,,,,\n",
        lambda text: text.replace("src_ip", "Source IP").replace("tcp", "6").replace("80,", "80.0,"),
        lambda text: text.replace("10.0.0.1", "\xa010.0.0.1\t"),
        lambda text: (
            text.replace("label", "label,timezone")
            .replace("Scan", "Scan,+01:00")
            .replace("Z", "")
            .replace(" 10:", " 11:")
        ),
    ],
)
def test_the_file_as_people_save_it(tmp_path, save):
    assert column("label", truth(tmp_path, save(HEADER + ROW)), *at("10:00", "10:01")) == ["Scan", "BENIGN"]


def test_spellings_of_one_label_are_one_class(tmp_path):
    spellings = ["Fuit\xe9", "fuite\u0301", "FUIT\xc9.", "\uff26uit\xe9"]
    pack = truth(tmp_path, HEADER + "".join(ROW.replace("Scan", each) for each in spellings))
    assert [(rule.id, rule.label) for rule in pack.rules] == [("truth", "Fuit\xe9")]


def test_a_gzipped_file(tmp_path):
    pack = load_pack(written(tmp_path, gzip.compress((HEADER + ROW).encode()), "truth.csv.gz"))
    assert column("rule", pack, {}) == ["truth"]


def test_rows_may_give_a_family_and_mark_attempts(tmp_path):
    rows = [(1, "Scan,Recon,0"), (2, "scan,Recon,port-closed"), (3, "Scan - Attempted,,"), (4, "Normal,,")]
    lines = [ROW.replace("40000", str(port)).replace("Scan", cells) for port, cells in rows]
    pack = truth(tmp_path, HEADER.replace("label", "label,family,attempted") + "".join(lines))
    flows = [{"src_port": port} for port, _ in rows]
    assert column("label", pack, *flows) == ["Scan", "Scan", "Scan", "BENIGN"]
    assert column("family", pack, *flows) == ["Recon", "Recon", "Recon", "BENIGN"]
    assert column("attempted", pack, *flows) == [False, True, True, False]


def test_a_pack_gives_its_table_a_zone_a_label_and_a_direction(tmp_path):
    written(tmp_path, HEADER.replace(",label", "") + ROW.replace("Z", "").replace(",Scan", ""), "truth.csv")
    pack = pack_of(
        tmp_path,
        "id: a, exact: truth.csv, label: Scan, direction: forward",
        head="covers: always\ntimezone: +02:00",
    )
    backwards = {"src_ip": "10.0.0.2", "dst_ip": "10.0.0.1", "src_port": 80, "dst_port": 40000}
    assert column("rule", pack, *at("08:00", "10:00"), *(each | backwards for each in at("08:00"))) == [
        "a",
        None,
        None,
    ]


@pytest.mark.parametrize("copies", [1, 1000])
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("10.0.0.2", "10.0.0.0/24", "'10.0.0.0/24' is not an address"),
        ("40000", "70000", "'70000' is not a port"),
        ("40000", "", "a port is missing"),
        ("tcp", "any", "'any' is not a protocol"),
        ("10:00:05Z", "10:00:05", "has no time zone"),
        ("10:00:05Z", "10:00:65Z", "is not a real time"),
        ("10:00:05Z", "09:00:05Z", "it ends before it starts"),
        ("2020-01-01 10:00:05Z", "", "a time is missing"),
        ("2020-01-01 10:00:05Z", "01/02/2020 10:00", "the day or the month first"),
        ("2020-01-01 10:00:05Z", "1.57787E+09", "has lost digits"),
        ("2020-01-01 10:00:05Z", "43831.4167", "Write it as a date with a time of day"),
        ("Scan", "7", "the label '7' does not say if it is an attack"),
        ("Scan", "", "it has no label"),
        ("Scan", "Scan\x1b[2J", "cannot be a name"),
    ],
)
def test_a_bad_cell_is_named_with_its_row(tmp_path, old, new, words, copies):
    with pytest.raises(FlowlabError, match=rf"truth\.csv, row {copies + 2}: ") as error:
        truth(tmp_path, HEADER + ROW * copies + ROW.replace(old, new))
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no rows"),
        (HEADER.replace("protocol", "kind") + ROW, "has no column protocol"),
        (HEADER.replace("protocol", "proto").replace("label", "prot") + ROW, "--column protocol=proto"),
        (HEADER + "".join(ROW.replace("Scan", f"Scan {n}") for n in range(1001)), "limit of 1,000"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_table_that_is_not_ground_truth(tmp_path, text, message):
    with pytest.raises(FlowlabError, match=message):
        truth(tmp_path, text)


def test_a_benign_row_does_not_hide_an_attack_later_in_the_minute(tmp_path):
    def row(start, end, label):
        return f"10.0.0.1,40000,10.0.0.2,80,tcp,2020-01-01 {start}Z,2020-01-01 {end}Z,{label}\n"

    rows = [("10:00:20", "10:00:25", "Normal"), ("10:00:30", "10:00:35", "Normal")]
    rows += [("10:00:40", "10:00:45", "Scan"), ("10:01:20", "10:01:25", "Normal")]
    rows += [("10:02:20", "10:02:25", "Normal"), ("10:02:00", "10:02:05", "Scan")]
    pack = truth(tmp_path, HEADER + "".join(row(*each) for each in rows))
    labels = column("label", pack, *at("10:00", "10:01", "10:02"), time_resolution_ns=60 * 10**9)
    assert labels == [None, "BENIGN", None]


def test_a_null_port_is_judged_the_same_in_any_batch(tmp_path):
    pack, late = truth(tmp_path, HEADER + ROW), {"src_port": None, "start_time": "2020-01-01T11:00"}
    assert column("label", pack, late, {"start_time": "2020-01-01T11:00"}) == ["BENIGN", "BENIGN"]
    assert column("label", pack, late, {}, {"src_port": None}) == ["BENIGN", "Scan", None]


def test_raw_unsw_rows_match_by_the_names_of_their_protocols(tmp_path):
    rules = written(tmp_path, UNSW.replace(",1577872800,", ",1577872801,"), "truth.csv")
    flow = {"srcip": "10.0.0.1", "dstip": "10.0.0.2", "Stime": 1577872801, "Ltime": 1577872801, "dsport": "-"}
    labels = {"unas": "Exploits", "arp": "DoS", "ospf": "Backdoor", "any": "", "ib": "Exploits"}
    rows = [flow | {"proto": name, "attack_cat": label, "Label": 1} for name, label in labels.items()]
    source = written(tmp_path, csv_text(UNSW_RAW, *rows).partition("\n")[2], "UNSW-NB15_1.csv")
    assert flowlab.audit(source, rules=rules).outcomes["agree"] == len(rows)
    flowlab.label(source, rules=rules, out=tmp_path / "out")
    flowlab.label(tmp_path / "out", rules=rules, out=tmp_path / "again")
    again = flowlab.read(tmp_path / "again")["label"].to_pylist()
    assert again == [label or "BENIGN" for label in labels.values()]


def test_a_compact_time_is_a_date(tmp_path):
    text = "src,sport,dst,dport,proto,start,end,label\n"
    text += "10.0.0.1,40000,10.0.0.2,80,6,202001011000,202001011020,A\n"
    pack = chosen(written(tmp_path, text, "truth.csv"), timezone="UTC")
    assert column("label", pack, *at("10:20:59", "10:21")) == ["A", "BENIGN"]
