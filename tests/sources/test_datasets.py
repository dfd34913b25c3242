"""Our own datasets as a SOURCE."""

import json

import pytest

import flowlab
from flowlab import FlowlabError, ReadOptions
from flowlab.sources.flow_source import open_flows

TABLE = "Client,dst_ip,src_port,dst_port,protocol,start_time,duration,label\n" + "".join(
    f"10.0.0.1,10.0.0.2,{port},80,6,2020-01-01T10:00:00Z,1.5,BENIGN\n" for port in (5000, 5001)
)
CLIENT = ReadOptions(columns={"src_ip": "Client"})


@pytest.fixture
def dataset(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text(TABLE)
    flowlab.label([tmp_path / "a.csv", tmp_path / "b.csv"], rules="none", out=tmp_path / "d", options=CLIENT)
    return tmp_path / "d"


def test_an_ignored_column_is_neither_read_nor_learnt(dataset):
    assert "dst_port" in open_flows(dataset).feature_names
    source = open_flows(dataset, ReadOptions(ignore=("Dst Port",)))
    assert "dst_port" not in (*source.feature_names, *source.table().column_names)
    with pytest.raises(FlowlabError, match="no column 'dst_prot'"):
        open_flows(dataset, ReadOptions(ignore=("dst_prot",)))


def test_an_option_that_would_do_nothing_is_refused(dataset, tmp_path):
    with pytest.raises(FlowlabError, match="Leave --column out"):
        flowlab.read(dataset, options=CLIENT)
    with pytest.raises(FlowlabError, match="keeps its columns"):
        flowlab.label(dataset, rules="none", out=tmp_path / "e", options=ReadOptions(ignore=("duration",)))


def test_in_a_diff_with_a_table_the_options_are_the_tables(dataset, tmp_path):
    found = flowlab.diff(tmp_path / "a.csv", dataset, options=CLIENT)
    assert (found.old.rows, found.new.rows) == (2, 4)


def test_a_manifest_that_lists_too_few_parts_loses_no_rows_silently(dataset):
    manifest = json.loads((dataset / "manifest.json").read_text())
    (dataset / "manifest.json").write_text(json.dumps({**manifest, "parts": manifest["parts"][:1]}))
    with pytest.raises(FlowlabError, match="2 of 4 flows"):
        flowlab.read(dataset)
