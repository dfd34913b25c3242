import json
import re
import textwrap

import numba
import numpy as np
import pyarrow.parquet as pq
import pytest

import flowlab
from flowlab import FlowlabError
from tests.meter.support import WEEK, column
from tests.meter.traffic import busy
from tests.support import ROOT, call_flowlab


def test_features_see_the_flow_that_the_71_are_measured_on(lab):
    @flowlab.feature
    def mixed(flow):
        whole = flow.length[flow.is_forward].sum() + flow.header.sum() + np.count_nonzero(flow.flags & 2)
        return whole + flow.protocol + 2 * flow.src_port + 3 * flow.dst_port + flow.time[-1]

    @flowlab.feature
    def last_less_first(flow):
        return flow.length[-1] - flow.length[0]

    for row in lab.rows(busy(1), features=[mixed, "sequence:10000", last_less_first]):
        names = (
            "fwd_byte_count",
            "fwd_header_bytes",
            "bwd_header_bytes",
            "syn_flag_count",
            "protocol",
            "duration",
        )
        assert row["mixed"] == pytest.approx(
            sum(map(row.get, names)) + 2 * row["src_port"] + 3 * row["dst_port"], abs=1e-6
        )
        assert row["last_less_first"] == row["pkt_lens"][-1] - row["pkt_lens"][0]
        assert isinstance(row["last_less_first"], int)


def test_a_result_that_is_not_finite_is_null(lab):
    @flowlab.feature
    def second_gap(flow):
        return flow.time[1] if len(flow.time) > 1 else np.nan

    rows = lab.rows(busy(1), features=second_gap)
    assert [value is None for value in column(rows, "second_gap")] == [row["pkt_count"] == 1 for row in rows]


def third_length(flow):
    return flow.length[2]


def picked(flow):
    return flow.length[np.array([0, 5000])].sum()


@numba.njit
def _beyond(values):
    return values[len(values)]


def _plain_helper(values):
    return _beyond(values)


def through_helpers(flow):
    return _plain_helper(flow.length)


def writes(flow):
    flow.length[0] = 1
    return 0


def mistyped(flow):
    return flow.lenght.sum()


def several(flow):
    return flow.length


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (third_length, r"'third_length' .* failed on flow \d+, of [12] packet.*IndexError"),
        (picked, "IndexError"),
        (through_helpers, "IndexError"),
        (writes, "'writes' .* does not compile"),
        (mistyped, r"does not compile: line \d+: Unknown attribute 'lenght' of type Flow\. Keep"),
        (several, "returns .*array.* one number"),
    ],
)
def test_a_faulty_feature_is_named_and_leaves_nothing(lab, function, message):
    capture = lab.save(busy(1))
    with pytest.raises(FlowlabError, match=message):
        flowlab.build(capture, out=lab.folder / "out", features=flowlab.feature(function))
    assert list(lab.folder.iterdir()) == [capture]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "defines no feature"),
        ("\nimport no_such_module", "failed in line 2: ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("import flowlab\n@flowlab.feature\ndef label(flow): return 1", "name of one of flowlab's columns"),
        ("import flowlab\nf = flowlab.feature(lambda flow: 1)", "cannot name a column"),
        ("import flowlab\n@flowlab.feature\ndef two(a, b): return 1", "one argument"),
    ],
)
def test_a_faulty_file_is_explained(lab, source, message):
    with pytest.raises(FlowlabError, match=message):
        flowlab.load_features(lab.save(source.encode(), "mine.py"))


def test_text_never_runs_code(lab):
    """Models and manifests hand `features` on as text."""
    file = lab.save(f"open({str(lab.folder / 'ran')!r}, 'w')".encode(), "mine.py")
    with pytest.raises(FlowlabError, match="load_features"):
        lab.rows(busy(1, 5), features=[str(file)])
    assert not (lab.folder / "ran").exists()


def test_the_fingerprint_follows_all_that_is_compiled(lab):
    source = textwrap.dedent("""
        import flowlab, numba, numpy as np
        LIMIT, WEIGHTS = 100, np.zeros(2000)
        WEIGHTS[1000] = 1
        @numba.njit
        def scaled(x): return x * 2
        @flowlab.feature
        def mine(flow): return scaled(sum([n < LIMIT for n in flow.length])) + WEIGHTS[1000] + 0.5
    """)
    edits = [
        ("100,", "101,"),
        ("] = 1", "] = 2"),
        ("x * 2", "x * 3"),
        ("n <", "n >"),
        ("0.5", "0.6"),
        ("length", "header"),
    ]

    def fingerprint(text, name="mine.py"):
        return flowlab.load_features(lab.save(text.encode(), name))[0].fingerprint

    assert fingerprint(source) == fingerprint("# moved\n" + source, "elsewhere/other.py")
    assert (
        len({fingerprint(source), *(fingerprint(source.replace(*edit)) for edit in edits)}) == len(edits) + 1
    )


def test_the_example_in_the_docs(tmp_path):
    code = re.search(
        r"```python\n(# my_features.py\n.*?)```", (ROOT / "docs" / "features.md").read_text("utf-8"), re.S
    )[1]
    assert len(code.splitlines()) <= 10
    (tmp_path / "my_features.py").write_text(code)
    arguments = (
        WEEK / "Monday-WorkingHours.pcap",
        "--features",
        "sequence:10000,my_features.py",
        "--out",
        "out",
    )
    done = call_flowlab("build", *arguments, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for row in pq.read_table(tmp_path / "out" / "flows").to_pylist():
        sides = [side for side, size in zip(row["pkt_directions"], row["pkt_lens"], strict=True) if size]
        assert row["turns"] == np.count_nonzero(np.diff(sides))
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_bytes())
    assert (manifest["settings"]["features"], list(manifest["user_features"])) == (
        ["sequence:10000"],
        ["turns"],
    )
