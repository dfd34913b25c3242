"""ClientHellos in several segments and in QUIC, and JA4."""

import csv
import time
from itertools import pairwise, permutations
from random import Random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from fixtures import frames
from fixtures.frames import ACK, SYN, Endpoint
from flowlab.meter.decode.decoder import decode
from flowlab.meter.features.sets import hellos
from tests.exports.support import client_hello, vector
from tests.meter.support import column, flows_of
from tests.meter.traffic import A, in_turn
from tests.support import REAL_DATA, needs_real_data

SERVER, NAME = Endpoint("10.0.0.2", 45000), "example.org"
HELLO = client_hello(NAME.encode(), key_share=Random(1).randbytes(2500))
FIRST = 2**32 - 1000


def segments(stream, *cuts, client=A):
    bounds = pairwise([0, *cuts, len(stream)])
    return [
        frames.tcp(client, SERVER, ACK, stream[start:end], start % 9973 + 1, seq=(FIRST + start) % 2**32)
        for start, end in bounds
    ]


def named(lab, packets, **options):
    [row] = lab.rows(in_turn(packets), features="app", **options)
    assert (row["tls_server_name"] is None) == (row["tls_ja4"] is None)
    return row["tls_server_name"]


def hello_of(ciphers, extensions):
    listed = b"".join(bytes.fromhex(kind) + vector(2, body) for kind, body in extensions.items())
    body = b"\3\3" + bytes(33) + vector(2, bytes.fromhex(ciphers)) + b"\1\0" + (listed and vector(2, listed))
    return b"\x16\3\1" + vector(2, b"\1" + vector(3, body))


OTHERS = "1a1a 001b 0033 4469 0017 002d 0005 0023 0012 ff01 000b 000a 0015"
EXAMPLE = {
    **dict.fromkeys(OTHERS.split(), b""),
    "0000": vector(2, b"\0" + vector(2, b"a")),
    "0010": vector(2, b"\2h2\x08http/1.1"),
    "000d": vector(2, bytes.fromhex("0403 0804 0401 0503 0805 0501 0806 0601")),
    "002b": vector(1, bytes.fromhex("fafa 0304 0303")),
}
CIPHERS = "2a2a 1301 1302 1303 c02b c02f c02c c030 cca9 cca8 c013 c014 009c 009d 002f 0035"


@pytest.mark.parametrize(
    ("ciphers", "extensions", "wanted"),
    [
        (CIPHERS, EXAMPLE, "t13d1516h2_8daaf6152771_e5627efa2ab1"),  # the specification's example
        (CIPHERS, {}, "t12i150000_8daaf6152771_000000000000"),
        ("", {"0010": vector(2, b"\3\xab1\xcd")}, "t12i0001ad_000000000000_000000000000"),
        ("", {"0010": vector(2, b"\1x")}, "t12i0001xx_000000000000_000000000000"),
        (CIPHERS + "00", EXAMPLE, None),
        (CIPHERS, EXAMPLE | {"0010": vector(2, b"\3h2")}, None),
        (CIPHERS, EXAMPLE | {"0000": vector(2, b"\0\0\2a")}, None),
    ],
)
def test_ja4_follows_its_specification(lab, ciphers, extensions, wanted):
    rows = lab.rows(in_turn(segments(hello_of(ciphers, extensions))), features="app")
    assert column(rows, "tls_ja4") == [wanted]


@pytest.mark.parametrize("opening", [[], [frames.tcp(A, SERVER, SYN, seq=FIRST - 1)]], ids=["no SYN", "SYN"])
def test_segments_are_joined_in_any_order(lab, shrink_batches, opening):
    shrink_batches()
    for order in permutations(segments(HELLO, 2, 1400)):
        assert named(lab, [*opening, *order], jobs=2) == NAME


def test_a_hello_is_joined_after_other_talk_across_records_and_from_retransmissions(lab):
    message = HELLO[5:]
    stream = b"STARTTLS\r\n" + b"".join(HELLO[:3] + vector(2, part) for part in (message[:50], message[50:]))
    talk, first, _, last = segments(stream, 10, 1000, 2000)
    assert named(lab, [talk, last, first, first, segments(stream, 500, 2200)[1]]) == NAME


def test_a_hole_or_a_contradiction_gives_nothing(lab):
    first, second, third = segments(HELLO, 1000, 2000)
    other = segments(HELLO.replace(b"example", b"elpmaxe"), 1000, 2000)[2]
    assert named(lab, [first, third]) is None
    assert named(lab, [first, second, other, third], keep_duplicates=True) is None


def test_interleaved_hellos_find_their_flows_across_chunks_that_overtake(lab, shrink_batches, monkeypatch):
    def delayed(chunk, **options):
        time.sleep(Random(chunk.first_frame).choice([0, 0, 0.003]))
        return decode(chunk, **options)

    monkeypatch.setattr("flowlab.meter.decode.tap.decode", delayed)
    shrink_batches()
    each = [
        segments(client_hello(b"h%d" % n, key_share=bytes(900)), 500, client=Endpoint(A.ip, 1000 + n))
        for n in range(500)
    ]
    rows = lab.rows(in_turn([packets[at] for at in (0, 1) for packets in each]), features="app", jobs=3)
    assert column(rows, "tls_server_name") == [f"h{n}" for n in range(500)]


def test_what_is_kept_of_a_flow_is_bounded(lab, monkeypatch):
    kept, read = [], hellos.read
    monkeypatch.setattr(hellos, "read", lambda *given: kept.append(len(given[1].text)) or read(*given))
    assert named(lab, segments(HELLO * 200, *range(len(HELLO), 200 * len(HELLO), len(HELLO)))) == NAME
    assert len(HELLO) < sum(kept) <= hellos.ALLOWANCE


# RFC 9001, appendix A.1
CONNECTION_ID = bytes.fromhex("8394c8f03e515708")
KEY, NONCE = bytes.fromhex("1f369613dd76d5467730efcbe3b1a22d"), 0xFA044B2F42A3FD3B46FB255C
HEADER_KEY = bytes.fromhex("9f50449e04a0e810283a1e9933adedd2")


def integer(number):
    return (0x4000 | number).to_bytes(2)


def crypto(start, end):
    data = HELLO[5:][start:end]
    return b"\6" + integer(start) + integer(len(data)) + data


def initial(number, content, connection_id=CONNECTION_ID):
    header = (
        b"\xc0\0\0\0\1" + vector(1, connection_id) + b"\0\0" + integer(len(content) + 17) + bytes([number])
    )
    sealed = AESGCM(KEY).encrypt((NONCE ^ number).to_bytes(12), content, header)
    mask = Cipher(algorithms.AES(HEADER_KEY), modes.ECB()).encryptor().update(sealed[3:19])
    return bytes([header[0] ^ mask[0] & 15]) + header[1:-1] + bytes([number ^ mask[1]]) + sealed


def datagrams(*payloads):
    return [frames.udp(A, SERVER, payload, number) for number, payload in enumerate(payloads, 1)]


def test_quic_frames_are_joined_and_the_keys_outlast_a_new_connection_id(lab):
    first = initial(0, crypto(2000, 9999) + b"\1\0\0" + crypto(0, 100)) + b"coalesced"
    second = initial(1, b"\2\5\0\1\0\0\0" + crypto(100, 2000), b"server")
    [row] = lab.rows(in_turn(datagrams(first, second)), features="app")
    assert (row["tls_server_name"], row["tls_ja4"][:10], row["tls_version"]) == (NAME, "q13d0103h2", 772)


def test_an_initial_packet_that_is_not_authentic_gives_nothing(lab):
    packet = initial(0, crypto(0, 9999))
    assert named(lab, datagrams(packet)) == NAME
    assert named(lab, datagrams(packet[:200] + bytes([packet[200] ^ 1]) + packet[201:])) is None


def test_rules_test_names_and_fingerprints(lab):
    (pack := lab.folder / "pack.yaml").write_text(
        "covers: always\nrules:\n- id: tool\n  label: Tool\n"
        "  where: tls_ja4 == t13d1516h2_8daaf6152771_e5627efa2ab1 and tls_server_name in [a, b]\n"
    )
    packets = segments(hello_of(CIPHERS, EXAMPLE)) + segments(HELLO, client=Endpoint(A.ip, 1))
    assert column(lab.rows(in_turn(packets), rules=pack), "label") == ["Tool", "BENIGN"]


@needs_real_data
def test_real_hellos_give_the_names_and_fingerprints_that_tsharks_fields_do():
    folder = REAL_DATA / "hellos"
    expected = [
        tuple(row) for row in csv.reader((folder / "expected.tsv").read_text().splitlines()[1:], "excel-tab")
    ]
    # Four hellos have a wrong length of their cipher list. tshark's fields are then bytes of other fields.
    malformed = {row[:4] for row in expected if row[0] == "tls-cipher-lens.pcap" and row[2] != "51587"}
    found = {
        (
            name,
            row["src_ip"],
            str(row["src_port"]),
            str(row["protocol"]),
            row["tls_server_name"] or "",
            row["tls_ja4"],
        )
        for name in {row[0] for row in expected}
        for row in flows_of(folder / name, features="app")
    }
    assert {(*row[:4], "", None) if row[:4] in malformed else row for row in expected} <= found
    assert any(row[2:5] == ("60459", "17", "abcd") for row in found)  # draft 28, as tshark reads it
    assert (len(expected), len(malformed)) == (143, 4)
