"""Captures as a SOURCE."""

import shutil
import zipfile

import pytest

import flowlab
from flowlab import FlowlabError
from tests.meter.support import WEEK
from tests.tables import headers

TUESDAY = WEEK / "Tuesday-WorkingHours.pcap"
PACK = "covers: always\nrules:\n- {id: ftp, label: FTP, dst_port: 21}\n"


def built(out, *captures, **options):
    flowlab.build(captures, out=out, **options)
    return flowlab.read(out)


@pytest.mark.parametrize("options", [{}, {"features": ["app"], "idle_timeout": 5, "rules": "none"}])
def test_a_capture_reads_as_its_dataset(tmp_path, options):
    assert flowlab.read(TUESDAY, **options).equals(built(tmp_path / "d", TUESDAY, **options))


def test_each_kind_of_result():
    table = flowlab.read(TUESDAY, columns=["label", "start_time"])
    assert "FTP-Patator" in table["label"].to_pylist()
    assert flowlab.read(TUESDAY, to="pandas")["label"].tolist() == table["label"].to_pylist()
    pytest.importorskip("polars")
    frame = flowlab.read(TUESDAY, columns=["start_time"], to="polars")
    assert frame.to_arrow()["start_time"].equals(table["start_time"])


def test_folders_and_archives(tmp_path):
    (folder := tmp_path / "lab").mkdir()
    shutil.copy(TUESDAY, folder)
    (folder / "attacks.csv").write_text("attacker,label\n172.16.0.1,Guessing\n")
    with zipfile.ZipFile(tmp_path / "lab.zip", "w") as archive:
        archive.write(TUESDAY, TUESDAY.name)
    expected = flowlab.read(TUESDAY, columns=["flow_id", "label"])
    for source in (folder, tmp_path / "lab.zip"):
        assert flowlab.read(source, columns=["flow_id", "label"]).equals(expected)


def test_another_meters_flows_beside_captures_are_read_and_that_is_said(tmp_path, caplog):
    shutil.copy(TUESDAY, tmp_path)
    (tmp_path / "flows.csv").write_text(headers.csv_text(headers.CICIDS2017, {"Timestamp": "6/7/2017 12:00"}))
    with caplog.at_level("INFO", "flowlab"):
        assert len(flowlab.read(tmp_path)) == 1
    assert "The tables are read" in caplog.text
    with pytest.raises(FlowlabError, match="different meters"):
        flowlab.read([TUESDAY, tmp_path / "flows.csv"])


def test_options_for_captures_are_refused_for_flows(week):
    for options in ({"idle_timeout": 5}, {"rules": "cicids2017"}):
        with pytest.raises(FlowlabError, match="is for captures"):
            flowlab.read(week, **options)


def test_a_damaged_capture_is_not_taken_for_a_table(tmp_path):
    (tmp_path / "x.pcap").write_bytes(bytes(100))
    with pytest.raises(FlowlabError, match=r"x\.pcap") as caught:
        flowlab.read(tmp_path / "x.pcap")
    assert "UTF-8" not in str(caught.value)


def test_commands_take_a_capture(tmp_path):
    (pack := tmp_path / "pack.yaml").write_text(PACK)
    table = built(tmp_path / "built", TUESDAY, rules=pack)
    flowlab.label(TUESDAY, rules=pack, out=tmp_path / "labelled")
    assert flowlab.read(tmp_path / "labelled").equals(table)
    assert flowlab.verify(tmp_path / "labelled", pcap_dir=WEEK)["ok"]
    assert flowlab.audit(TUESDAY, rules=pack).outcomes["agree"] == len(table)
    assert flowlab.diff(TUESDAY, tmp_path / "built").old.rows == len(table)
    assert "FTP" in str(flowlab.explain(TUESDAY, table["flow_id"][0].as_py(), rules=pack))


def test_flowlabs_own_rows_are_not_announced(week, tmp_path, caplog):
    flowlab.export(week, out=tmp_path / "flows.parquet")
    with caplog.at_level("INFO", "flowlab"):
        for source in (week, TUESDAY, tmp_path / "flows.parquet"):
            flowlab.read(source)
    assert "the meter is" not in caplog.text
