"""Each guide is followed to the letter, with the synthetic week in place of the downloads."""

import json
import re
import shlex
import shutil
import zipfile
from contextlib import chdir

import pandas as pd

import flowlab
from tests.support import ROOT, call_flowlab

WEEK = ROOT / "fixtures" / "week"
TRUTH = pd.read_csv(ROOT / "fixtures" / "week-labels.csv")


def follow(guide, folder):
    """Run the guide's commands and code, and save and edit its files. Returns what the commands printed."""
    page = (ROOT / "docs" / "guides" / f"{guide}.md").read_text("utf-8")
    runs = []
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page):
        lines = block.splitlines()
        if language == "sh":
            runs += [call_flowlab(*shlex.split(line.removeprefix("flowlab ")), cwd=folder) for line in lines]
        elif language == "python":
            with chdir(folder):
                exec(block, {})
        elif language == "csv":
            (folder / "attacks.csv").write_text(block)
        else:
            assert language == "diff"
            name, old, new = lines
            file = folder / name.removeprefix("--- ")
            file.write_text(file.read_text().replace(old[1:], new[1:]))
    assert [(run.args, run.stdout, run.stderr) for run in runs if run.returncode] == []
    return "".join(run.stdout for run in runs)


def as_published(flows):
    """CIC-IDS2017's columns, with its local 12-hour clock in whole minutes."""
    local = flows.start_time - pd.Timedelta(hours=3)
    return pd.DataFrame(
        {
            " Source IP": flows.src_ip,
            " Source Port": flows.src_port,
            " Destination IP": flows.dst_ip,
            " Destination Port": flows.dst_port,
            " Protocol": flows.protocol,
            " Timestamp": local.dt.strftime("%d/%m/%Y %I:%M"),
            " Flow Duration": (flows.duration * 1e6).round().astype(int),
            " Total Fwd Packets": flows.fwd_pkt_count,
            " Total Backward Packets": flows.bwd_pkt_count,
            "Total Length of Fwd Packets": flows.fwd_byte_count,
            " Total Length of Bwd Packets": flows.bwd_byte_count,
            " Fwd Packet Length Max": flows.fwd_pkt_len_max,
            " Label": flows.label,
        }
    )


def test_a_capture_to_a_table(tmp_path, capsys):
    shutil.copy(WEEK / "Tuesday-WorkingHours.pcap", tmp_path / "traffic.pcap")
    follow("capture-to-table", tmp_path)
    classes = TRUTH[TRUTH.capture.str.startswith("Tuesday")].label.value_counts()
    assert pd.read_csv(tmp_path / "flows.csv").label.value_counts().equals(classes)
    assert pd.read_csv(tmp_path / "cic.csv").shape[1] == 94
    printed = capsys.readouterr().out
    assert len(re.findall(rf"FTP-Patator\D+{classes['FTP-Patator']}\b", printed)) == 3


def test_regenerating_cicids2017(tmp_path):
    shutil.copytree(WEEK, tmp_path / "PCAPs")
    follow("regenerate-cicids2017", tmp_path)
    manifest = json.loads((tmp_path / "cicids2017" / "manifest.json").read_bytes())
    assert manifest["labels"] == TRUTH.label.value_counts().to_dict()
    assert (tmp_path / "model" / "report.html").is_file()


def test_auditing_a_published_csv(tmp_path):
    flowlab.build(pcap_dir=WEEK, out=tmp_path / "week")
    flows = pd.read_parquet(tmp_path / "week" / "flows")
    missed = flows.index[flows.label == "DoS Hulk"][20:25]
    flows.loc[missed, "label"] = "BENIGN"
    with zipfile.ZipFile(tmp_path / "GeneratedLabelledFlows.zip", "w") as archive:
        for capture, day in flows.groupby("capture"):
            archive.writestr(f"TrafficLabelling /{capture}_ISCX.csv", as_published(day).to_csv(index=False))

    follow("audit-a-published-csv", tmp_path)
    changes = pd.read_csv(tmp_path / "audit" / "changes.csv")
    found = changes.query("stored_label == 'BENIGN' and pack_label == 'DoS Hulk'")
    assert set(flows.src_port[missed]) <= set(found.src_port)
    corrected = pd.read_csv(tmp_path / "corrected.csv")
    assert len(corrected) == len(flows)
    assert set(flows.src_port[missed]) <= set(corrected.src_port[corrected.label == "DoS Hulk"])


def test_labelling_a_testbed(tmp_path):
    shutil.copytree(WEEK, tmp_path / "fixtures" / "week")
    printed = follow("label-your-testbed", tmp_path)
    assert printed.count("window-edge") == 1  # before the log is mended, and not after
    labels = pd.read_parquet(tmp_path / "lab" / "flows").label
    assert (labels == "SSH guessing").sum() == (TRUTH.label == "SSH-Patator").sum()
    alerts = pd.read_parquet(tmp_path / "alerts.parquet")
    assert len(alerts) == TRUTH.capture.str.startswith("Wednesday").sum()
