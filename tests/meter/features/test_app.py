import math
import os
import subprocess
import sys
from collections import Counter, defaultdict
from unittest.mock import ANY

import pytest

import flowlab
from fixtures.files import SECOND, Frame, pcap
from flowlab.meter.features.logbook import Logbook
from tests.exports.support import (
    CAPTURES,
    client_hello,
    dns_question,
    exchange,
    needs_tshark,
    server_hello,
    tshark,
    vector,
)
from tests.meter.support import column, flows_of, without
from tests.meter.traffic import START
from tests.support import ROOT, needs_real_data

NAMES = [feature.name for feature in flowlab.FEATURE_SETS["app"]]
TXT = dns_question(b"ab")[:-4] + b"\0\x10\0\1"
GET = b"GET /a?b=1 HTTP/1.1\r\nX-Host: no\r\nhOsT:\t example.org:8080 \r\n\r\n"
HELLO = {"tls_server_name": "example.org", "tls_alpn": "h2,http/1.1", "tls_ja4": ANY}


def entropy(name):
    return -sum(count / len(name) * math.log2(count / len(name)) for count in Counter(name).values())


def question(shown, raw):
    return {
        "dns_query": shown,
        "dns_query_len": len(raw),
        "dns_query_entropy": entropy(raw),
        "dns_query_type": 1,
    }


CASES = {
    "dns": (
        exchange(1, 53, dns_question(b"WwW", b"example", b"org"), udp=True),
        question("WwW.example.org", "WwW.example.org"),
    ),
    "dns over tcp": (exchange(2, 53, vector(2, dns_question(b"ab", b"c"))), question("ab.c", "ab.c")),
    "dns of odd bytes": (
        exchange(3, 5353, dns_question(b"\xff.\\\n", b"c"), udp=True),
        question(r"\xff\x2e\x5c\x0a.c", b"\xff.\\\n.c"),
    ),
    "dns of no such name": (
        exchange(
            16, 53, TXT, TXT[:2] + b"\x81\x83" + TXT[4:], TXT, TXT[:2] + b"\x81\x80" + TXT[4:], udp=True
        ),
        question("ab", "ab") | {"dns_query_type": 16, "dns_response_code": 3},
    ),
    "dns root": (exchange(4, 53, dns_question(), udp=True), {"dns_query": ".", "dns_query_type": 1}),
    "dns pointer": (exchange(5, 53, dns_question()[:12] + b"\xc0\x0c\0\1\0\1", udp=True), {}),
    "dns on another port": (exchange(6, 54, dns_question(b"a"), udp=True), {}),
    "tls 1.3": (
        exchange(7, 443, client_hello(b"example.org"), server_hello("0304")),
        {**HELLO, "tls_version": 772},
    ),
    "tls 1.2": (
        exchange(8, 8443, client_hello(b"example.org"), server_hello()),
        {**HELLO, "tls_version": 771},
    ),
    "tls unanswered": (exchange(9, 443, client_hello(b"example.org")), {**HELLO, "tls_version": 772}),
    "tls cut in its name": (exchange(10, 443, client_hello(b"example.org")[:102]), {}),
    "http": (
        exchange(
            11,
            80,
            GET,
            b"HTTP/1.1 404 Not Found\r\n\r\n",
            GET.replace(b"GET", b"PUT"),
            b"HTTP/1.1 200 OK\r\n\r\n",
        ),
        {"http_method": "GET", "http_host": "example.org:8080", "http_uri_len": 6, "http_status": 404},
    ),
    "http with spaces": (
        exchange(12, 81, b"POST /' or 1 HTTP/1.0\n\nHost: body\n"),
        {"http_method": "POST", "http_uri_len": 7},
    ),
    "http cut in its target": (
        exchange(13, 80, b"GET /" + b"a" * 999),
        {"http_method": "GET", "http_uri_len": 1000},
    ),
    "http cut in its host": (exchange(14, 80, GET[:-12]), {"http_method": "GET", "http_uri_len": 6}),
    "ftp": (exchange(15, 21, b"CWD /pub\r\n", b"250 OK\r\n"), {}),
}
EVERYTHING = [frame for packets, _ in CASES.values() for frame in packets]


def approximate(value):
    return pytest.approx(value) if isinstance(value, float) else value


def found(row):
    return {name: row[name] for name in NAMES if row[name]}


@pytest.mark.parametrize("case", CASES)
def test_what_a_message_gives(lab, case):
    packets, wanted = CASES[case]
    [row] = lab.rows(packets, features="app")
    assert found(row) == {name: approximate(value) for name, value in wanted.items()}


@pytest.mark.parametrize("jobs", [1, 3])
def test_notes_find_their_flows_across_chunks_batches_and_taps(lab, shrink_batches, jobs):
    packets = [
        frame
        for number in range(300)
        for frame in exchange(
            number, 443, client_hello(b"host%d" % number), server_hello(), start=START + number * SECOND
        )
    ]
    shrink_batches()
    whole = lab.rows(packets, features="app", jobs=jobs)
    assert column(whole, "tls_server_name") == [f"host{number}" for number in range(300)]
    assert set(column(whole, "tls_version")) == {771}
    assert without(lab.rows(packets[::2], packets[1::2], features="app", merge=True, jobs=jobs)) == without(
        whole
    )


@pytest.mark.parametrize("keep_duplicates", [False, True])
def test_notes_are_let_go(lab, shrink_batches, monkeypatch, keep_duplicates):
    held, claim = [], Logbook.claim

    def watched(logbook, batch):
        found = claim(logbook, batch)
        held.append(sum(len(page.content.notes) for page in logbook._pages.values()))
        return found

    monkeypatch.setattr(Logbook, "claim", watched)
    shrink_batches()
    queries = [
        exchange(n, 53, dns_question(b"n%d" % n), udp=True, start=START + n * SECOND)[0] for n in range(2000)
    ]
    mirrored = [copy for time, data in queries for copy in (Frame(time, data), Frame(time + 1000, data))]
    rows = lab.rows(mirrored, features="app", keep_duplicates=keep_duplicates, jobs=1)
    assert column(rows, "dns_query") == [f"n{number}" for number in range(2000)]
    assert (max(held) < 1000, held[-1]) == (True, 0)


def test_a_snap_length_never_gives_part_of_a_name(lab):
    for snap in range(54, 180, 7):
        for row, (_, wanted) in zip(
            lab.rows(pcap(EVERYTHING, snap=snap), features="app"), CASES.values(), strict=True
        ):
            assert all(
                row[name] in (None, wanted.get(name))
                for name in ("dns_query", "tls_server_name", "http_host")
            )


def test_no_payload_makes_a_parser_step_out_of_bounds():
    command = [sys.executable, "-m", "tests.meter.features.fuzz_app", "2000"]
    done = subprocess.run(
        command, cwd=ROOT, env={**os.environ, "NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "5 True\n"), done.stderr


FIELDS = {
    "dns_query": "dns.qry.name",
    "dns_query_len": "dns.qry.name.len",
    "dns_query_type": "dns.qry.type",
    "tls_server_name": "tls.handshake.extensions_server_name",
    "tls_alpn": "tls.handshake.extensions_alpn_str",
    "http_method": "http.request.method",
    "http_host": "http.host",
    "http_uri_len": "http.request.uri",
    "http_status": "http.response.code",
}


def assert_agrees_with_tshark(path):
    """Returns how many values were compared. tshark, too, is kept from joining segments."""
    options = ["--enable-protocol", "communityid", "-o", "tcp.desegment_tcp_streams:FALSE"]
    options += ["-Y", "!icmp && !icmpv6 && !quic && !ssdp && !dtls"]
    theirs = defaultdict(dict)
    versions = ("tls.handshake.type", "tls.handshake.extensions.supported_version", "tls.handshake.version")
    for key, kind, stated, legacy, *values in tshark(
        path, "communityid", *versions, *FIELDS.values(), options=options
    ):
        if kind.split(",")[0] == "2":
            theirs[key].setdefault("tls_version", str(int(stated or legacy.split(",")[0], 16)))
        for name, value in zip(FIELDS, values, strict=True):
            if value and (name != "tls_alpn" or kind == "1"):
                whole = {"http_uri_len": str(len(value)), "tls_alpn": value}
                theirs[key].setdefault(name, whole.get(name, value.split(",")[0]))
    ours = defaultdict(dict)
    for row in flows_of(path, features="app,community-id"):
        for name, value in found(row).items():
            if name in FIELDS or name in theirs[row["community_id"]]:
                ours[row["community_id"]].setdefault(name, str(value))
    assert {key: values for key, values in ours.items() if values} == {
        key: values for key, values in theirs.items() if values
    }
    return sum(map(len, ours.values()))


@needs_tshark
def test_synthetic_messages_agree_with_tshark(lab):
    cases = ("dns", "dns over tcp", "tls 1.3", "tls unanswered")
    web = exchange(
        20, 80, b"GET /x HTTP/1.1\r\nHost: example.org\r\n\r\n", b"HTTP/1.1 204 No Content\r\n\r\n"
    )
    assert (
        assert_agrees_with_tshark(lab.save([frame for case in cases for frame in CASES[case][0]] + web)) == 15
    )


@needs_tshark
@needs_real_data
@pytest.mark.parametrize("name", ["app-dns.pcap", "app-http-browsing.pcap", "app-phone-tls-mix.pcapng"])
def test_real_captures_agree_with_tshark(name):
    assert assert_agrees_with_tshark(CAPTURES / name) > 30
