"""A mistake in a pack gets the file, the line and the likely fix."""

import pytest

from flowlab import FlowlabError
from flowlab.truth.packs import load_pack
from tests.labels.support import written

PACK = """\
covers: always
hosts: {attacker: 10.0.0.1}
classes: {DoS Hulk: DoS}
rules:
  - id: first
    label: DoS Hulk
"""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("dst_prot: 80", "unknown key 'dst_prot'. Did you mean 'dst_port'?"),
        ("label: DoS Hulk", "'label' was already given on line 6"),
        ("start: 13:30", "'13:30' is a time of day with no date"),
        ("start: 810", "'810' is not a time"),
        ("start: 2017-07-04 13:30", "has no time zone. End it with Z"),
        ("start: 04/07/2017 13:30Z", "day first or month first"),
        ("start: 2017-02-30 13:30Z", "is not a real time"),
        ("start: 2017-07-04 13:30+25:00", "is not a time zone"),
        ("start: 2017-07-04 09:20-10:20", "'-10:20' is not a time zone"),
        ("start: 2017-07-04-13:30", "could end in a time or in an offset"),
        ("end: 9999-01-01 00:00Z", "outside the years"),
        ("src:", "'src' is empty"),
        ("src: []", "'src' is an empty list"),
        ("src: atacker", "Did you mean 'attacker'?"),
        ("src: 10.0.0.256", "is not an address"),
        ("src: 10.0.0.1:80", "with no port"),
        ("src: 10.0.0.5/24", "Write 10.0.0.0/24, or 10.0.0.5 alone"),
        ("dst_port: 65536", "is not a port"),
        ("dst_port: 13:30", "is not a port"),
        ("dst_port: 90-80", "Write 80-90"),
        ("protocol: tpc", "Did you mean 'tcp'?"),
        ("direction: forwards", "Did you mean 'forward'?"),
        ("attempted: no_payload", "Did you mean 'no-payload'?"),
        ("drop: maybe", "true or false"),
        ("exact: ../elsewhere.csv", "outside the pack's folder"),
        ("exact: missing.csv", "does not exist"),
        ("where: fwd_bytes_count == 0", "Did you mean 'fwd_byte_count'?"),
        ("where: duration > 5s", "'5s', which is not a plain number"),
        ("where: duration > 1,000", "has ',' where it needs 'and' or 'or'"),
        ("where: duration > 1 && piece == 0", "has '&&' where it needs 'and' or 'or'"),
        ("where: (duration > 1", "ends where it needs ')'"),
        ("where: duration", "ends where it needs ==, !="),
        ("where: src_ip > 10.0.0.1", "src_ip has no order"),
        ("where: end_reason == close", "Did you mean 'closed'?"),
        ("where: __import__('os').getcwd() == 1", "there is no column '__import__'"),
        (f"where: {'not ' * 500} piece == 0", "nested more than 32 deep"),
        (f"where: piece in {list(range(1000))}", "over the limit of 4,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_in_a_key(tmp_path, line, words):
    with pytest.raises(FlowlabError) as error:
        load_pack(written(tmp_path, f"{PACK}    {line}\n"))
    assert str(error.value).startswith(f"{tmp_path / 'pack.yaml'}, line 7: ")
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("id: first, label: DoS Hulk", "line 5 already uses the id 'first'"),
        ("label: DoS Hulk", "has no 'id'"),
        ("id: b", "has no 'label'"),
        ("id: b, label: DoS Hluk", "Did you mean 'DoS Hulk'?"),
        ("id: b, label: DoS Hulk, drop: true", "either a 'label' or 'drop: true'"),
        ("id: b, label: BENIGN, attempted: true", "cannot be 'attempted'"),
        ("id: b, drop: true, start: 2017-07-04 11:00Z, end: 2017-07-04 01:00Z", "is before the start"),
        ("id: b, drop: true, where: fwd_bytes_per_s > 1", "Add 'direction: forward'"),
        ("id: b, rules: [{id: c, drop: true}]", "a group has no 'id'"),
    ],
)
def test_a_mistake_in_a_rule(tmp_path, rule, words):
    with pytest.raises(FlowlabError, match="line 7: ") as error:
        load_pack(written(tmp_path, f"{PACK}  - {{{rule}}}\n"))
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("covers: always", "", "does not say what time it covers"),
        ("covers: always", "covers: {start: 2017-07-03Z}", "line 1: 'covers' has no 'end'"),
        ("hosts:", "host:", "line 2: unknown key 'host'. Did you mean 'hosts'"),
        ("hosts: {attacker: 10.0.0.1}", "timezone: Halifax", "line 2: 'Halifax' is not a time zone"),
        ("hosts: {attacker: 10.0.0.1}", "extra_columns: label", "line 2: rules write label"),
        ("DoS Hulk: DoS", "DoS Hulk: DoS, dos_hulk: DoS", "line 3: 'dos_hulk' already means 'DoS Hulk'"),
        ("DoS Hulk: DoS", "DoS Hulk: DoS, Backup: benign", "line 3: .*alias of BENIGN"),
        ("always", "{start: 2017-11-05 01:30, end: 2017-11-06}\ntimezone: America/Halifax", "skip or repeat"),
    ],
)
def test_a_mistake_in_the_head(tmp_path, old, new, message):
    with pytest.raises(FlowlabError, match=message):
        load_pack(written(tmp_path, PACK.replace(old, new)))


def test_too_many_rules_are_refused(tmp_path):
    rules = "".join(f"  - {{id: r{number}, drop: true}}\n" for number in range(2001))
    with pytest.raises(FlowlabError, match="limit of 2,000 rules"):
        load_pack(written(tmp_path, PACK + rules))


def test_host_sets_that_multiply_are_refused(tmp_path):
    many = ", ".join(f"10.0.{number // 256}.{number % 256}" for number in range(1000))
    hosts = f"many: [{many}], more: [{'many, ' * 600}]"
    with pytest.raises(FlowlabError, match=r"line 2: .*limit of 500,000 hosts"):
        load_pack(written(tmp_path, PACK.replace("attacker: 10.0.0.1", hosts)))


def test_a_mistyped_pack_name_gets_the_nearest():
    with pytest.raises(FlowlabError, match="Did you mean 'cicids2017-lycos'"):
        load_pack("cicids2017-lykos")
