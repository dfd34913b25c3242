from pathlib import Path

import pytest

from flowlab import FlowlabError
from flowlab.base.yaml_reader import MAX_BYTES, parse_yaml

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))


def parse(text):
    return parse_yaml(text.encode() if isinstance(text, str) else text, Path("file.yaml"))


def test_values_that_yaml_would_change_stay_as_written():
    values = parse(
        "a: 13:30\nb: 0443\nc: no\nd: 2017-07-04 12:00:00.123456789\ne: 1e-3\nf: '7'\ng: ~"
    ).plain()
    assert list(values.values()) == ["13:30", 443, "no", "2017-07-04 12:00:00.123456789", 0.001, "7", None]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    assert parse("---\r\na: é\r\nb: [1]\r\n---\r\n".encode(encoding)).plain() == {"a": "é", "b": [1]}


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later():
    merged = parse("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}").plain()["c"]
    assert merged == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: 'a' was already given on line 1"),
        ("a:\n\tb: 1", "line 2: .*not tabs"),
        ("a:\xa01\nb: 2", "line 2: .*non-breaking spaces"),
        ("a: b: c", "line 1: .*quotes"),
        ("a: !!python/object/apply:print [1]", "line 1: YAML tags"),
        ("a: *b", "line 1: no &b is defined"),
        ("a: &a [*a]", "line 1: no &a is defined"),
        ("a: 1\n---\na: 2", "line 3: a second document"),
        ("[1]: 2", "line 1: a key is a list"),
        ("# nothing", "is empty"),
        (b"a: 1\nb: caf\xe9 noir", "line 2: .*UTF-8"),
        pytest.param("a: " + "[" * 40, "nested more than 32 deep", id="depth"),
        pytest.param(LAUGHS, "aliases written out", id="many aliases"),
        pytest.param(f"a: &a {'x' * 500_000}\nb: [{'*a,' * 100}]", "aliases written out", id="long alias"),
        pytest.param("#" * (MAX_BYTES + 1), "over the limit of 1 MiB", id="size"),
    ],
)
def test_bad_yaml_is_refused_with_its_place(text, message):
    with pytest.raises(FlowlabError, match=rf"^file\.yaml.*{message}"):
        parse(text)
