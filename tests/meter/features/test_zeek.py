import pytest

import flowlab
from fixtures import frames
from fixtures.frames import ACK, FIN, RST, SYN, Endpoint
from flowlab.sources.flow_source import open_flows
from tests.meter.support import WEEK
from tests.meter.traffic import A, B, in_turn
from tests.support import REAL_DATA, needs_real_data

FLAGS = {"S": SYN, "A": ACK, "F": FIN, "R": RST, "W": 0}
OPEN = ">S 0 0, <SA 0 1, >A 1 1"
UNSET = ("ts", "uid", "service", "local_orig", "local_resp", "tunnel_parents")  # or masked in Zeek's tests


def played(script, server=B, first_number=2**32 - 5):
    """Each step has direction and flags, the two relative numbers, and perhaps a size. W is a zero window."""
    packets = []
    for number, step in enumerate(script.split(", "), 1):
        (way, *letters), *numbers = step.split()
        sequence, acknowledged, size = [*map(int, numbers), 0][:3]
        fields = {"seq": (first_number + sequence) % 2**32, "ack": (first_number + acknowledged) % 2**32}
        ends, flags = (A, server) if way == ">" else (server, A), sum(FLAGS[each] for each in letters)
        packets.append(
            frames.tcp(*ends, flags, bytes(size), number, win=0 if "W" in letters else 99, **fields)
        )
    return in_turn(packets)


@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        (">S 0 0, >S 0 0", "S0 S 0 0 0"),
        (">S 0 0, <RA 0 1", "REJ Sr 0 0 0"),
        (">S 0 0, >R 1 0", "RSTOS0 SR 0 0 0"),
        (">S 0 0, >F 1 0", "SH SF 0 0 0"),
        (">SF 0 0", "SH Q 0 0 0"),
        (">FR 0 0", "OTH I 0 0 0"),
        ("<SA 0 1, <R 1 0", "RSTRH ^hr 0 0 0"),
        ("<SA 0 1, <FA 1 1", "SHR ^hf 0 0 0"),
        (f"{OPEN}, >A 1 1 10, <A 1 11 20", "S1 ShADd 10 20 0"),
        (f"{OPEN}, >FA 1 1", "S2 ShAF 0 0 0"),
        (f"{OPEN}, <FA 1 1", "S3 ShAf 0 0 0"),
        (f"{OPEN}, >FA 1 1 7, <FA 1 9, >A 9 2", "SF ShAFf 7 0 0"),
        (f"{OPEN}, >R 1 0", "RSTO ShAR 0 0 0"),
        (f"{OPEN}, <R 1 0", "RSTR ShAr 0 0 0"),
        (f"{OPEN}, <AW 1 1", "S1 ShAaw 0 0 0"),
        (OPEN + ", >A 1 1 10" * 10, "S1 ShADT 10 0 0"),
        (OPEN + ", >A 1 1 10" * 11, "S1 ShADTT 10 0 0"),
        (f"{OPEN}, >A 11 1 10, >A 1 1 10, <A 1 21", "S1 ShADTa 20 0 0"),
        (f"{OPEN}, >A 11 1 10, >A 26 1 5, <A 1 41", "S1 ShADaG 40 0 25"),
    ],
)
def test_a_script_gives_the_state_and_history_that_zeek_documents(lab, script, wanted):
    [row] = lab.rows(played(script), features="zeek")
    names = ("conn_state", "history", "orig_bytes", "resp_bytes", "missed_bytes")
    assert " ".join(str(row[name]) for name in names) == wanted


@pytest.mark.parametrize(
    ("script", "port", "wanted"),
    [
        ("<A 1 1 5", 80, "OTH ^d"),
        ("<A 1 1 5", 4444, "OTH D"),
        ("<SA 0 1, >R 1 0", 4444, "REJ Hr"),
        ("<SA 0 1, >A 1 1", 80, "S1 ^hA"),
        ("<SA 0 1, >A 1 1", 4444, "OTH ^hA"),  # Zeek turns the roles, and leaves the states
        ("<SA 0 1, <A 1 1, <FA 1 1", 4444, "SHR ^haf"),
        ("<SAW 0 1, >A 1 1", 4444, "OTH HWa"),
        ("<SA 0 1, >S 0 0, >A 1 1", 4444, "S1 Hs^A"),
    ],
)
def test_a_server_that_speaks_first_is_known_by_its_port_or_its_answer(lab, script, port, wanted):
    [row] = lab.rows(played(script, Endpoint(B.ip, port)), features="zeek")
    assert f"{row['conn_state']} {row['history']}" == wanted


@pytest.mark.parametrize(("port", "wanted"), [(443, "^d"), (853, "D")])
def test_dns_over_quic_has_no_likely_server_port(lab, port, wanted):
    [row] = lab.rows(in_turn([frames.udp(Endpoint(B.ip, port), A, b"x")]), features="zeek")
    assert row["history"] == wanted


def test_a_later_piece_is_a_connection_of_its_own(lab):
    *opening, last = played(f"{OPEN}, <A 1 1 5", Endpoint(B.ip, 4444))
    rows = lab.rows([*opening, last._replace(time=last.time + 400 * 10**9)], features="zeek")
    assert [(row["piece"], row["history"]) for row in rows] == [(0, "ShA"), (1, "D")]


def test_many_holes_and_letters_stay_within_their_room(lab):
    holes = "".join(f", >A {number * 10} 1 5" for number in range(1, 200))
    resets = "".join(f", >R {number} 1" for number in range(200))
    [row] = lab.rows(played(f"{OPEN}{holes}, <A 1 1995{resets}"), features="zeek")
    assert row["history"] == "ShADaGG".ljust(127, "R") + "X"


def rows_of_log(path):
    lines = path.read_text().splitlines()
    fields = next(line for line in lines if line.startswith("#fields")).split("\t")[1:]
    return [dict(zip(fields, line.split("\t"), strict=True)) for line in lines if not line.startswith("#")]


def packets_named_by(row):
    ends = frozenset((row[f"id.{end}_h"], row[f"id.{end}_p"]) for end in ("orig", "resp"))
    return ends, row["ip_proto"], int(row["orig_pkts"]) + int(row["resp_pkts"])


@needs_real_data
def test_rows_of_the_same_packets_equal_those_of_zeeks_own_tests(tmp_path):
    compared = 0
    for log in (REAL_DATA / "zeek").glob("*.conn.log"):
        capture, out = log.with_name(log.name.replace(".conn.log", ".pcap")), tmp_path / log.name
        flowlab.export(capture, format="zeek", out=out)
        ours = {packets_named_by(row): row for row in rows_of_log(out)}
        for theirs in rows_of_log(log):
            if row := ours.get(packets_named_by(theirs)):
                names = [name for name in row if name not in UNSET]
                assert {name: row[name] for name in names} == {name: theirs[name] for name in names}, log
                compared += 1
    assert compared >= 154


@needs_real_data
def test_payload_that_the_snap_length_cut_is_missed(tmp_path):
    """As in the baseline of Zeek's test core.tcp.rxmit-history."""
    flowlab.export(
        REAL_DATA / "captures" / "tcp-retransmissions.pcap", format="zeek", out=tmp_path / "conn.log"
    )
    [row] = rows_of_log(tmp_path / "conn.log")
    assert (row["conn_state"], row["history"], row["missed_bytes"]) == ("RSTO", "ShADaGdgtR", "24257")


def test_an_export_is_read_back_as_zeeks_log(tmp_path):
    dataset, out = tmp_path / "dataset", tmp_path / "conn.log"
    flowlab.build(next(WEEK.glob("Tuesday*")), out=dataset, rules="cicids2017", features="zeek")
    flowlab.export(dataset, format="zeek", out=out)
    source, ours, theirs = open_flows(out), flowlab.read(dataset), flowlab.read(out)
    assert source.format.meter == "Zeek"
    assert [line[0] for line in out.read_text().splitlines()[:9]] == [*"########1"]
    assert {"conn_state", "history", "orig_ip_bytes"} <= set(source.feature_names)
    for name in ("label", "attempted", "pkt_count", "conn_state", "start_time"):
        assert list(theirs[name]) == list(ours[name]), name


def test_anonymizing_keeps_zeeks_columns_and_hides_the_addresses(lab):
    capture = lab.save(played(OPEN))
    flowlab.export(capture, format="zeek", anonymize=bytes(32), out=(log := lab.folder / "conn.log"))
    assert A.ip not in log.read_text()
    assert [row["history"] for row in rows_of_log(log)] == ["ShA"]
    sets = ("ip", "zeek", "netflow", "app", "vlan")
    done = flowlab.export(capture, features=sets, anonymize=bytes(32), out=lab.folder / "flows.csv")
    secrets = {each.name for name in ("app", "vlan") for each in flowlab.FEATURE_SETS[name]}
    assert set(done["withheld"]) == {*secrets, "capture", "rule"}


def test_rules_test_the_new_columns_and_a_label_stays_one_field(lab):
    (pack := lab.folder / "pack.yaml").write_text(
        "covers: always\nrules:\n- id: refused\n  label: =a\\b\n"
        "  where: conn_state == 'REJ' and fwd_ttl_min > 9\n"
    )
    capture, out = lab.save(played(">S 0 0, <RA 0 1")), lab.folder / "conn.log"
    flowlab.export(capture, rules=pack, format="zeek", out=out)
    assert [row["label"] for row in rows_of_log(out)] == [r"\x3da\x5cb"]
