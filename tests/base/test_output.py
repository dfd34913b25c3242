"""Replacing a folder keeps what is the user's."""

import shutil
import subprocess
import sys
from functools import partial

import pyarrow as pa
import pytest

import flowlab
from flowlab import FlowlabError
from flowlab.base.inventory import INVENTORY
from flowlab.base.output import amended_folder, whole_file, whole_folder
from tests.meter.support import WEEK
from tests.support import ROOT, run_flowlab


def write(out, text, force=True):
    with whole_folder(out, "dataset", force=force) as folder:
        (folder / "ours").write_text(text)


def test_a_private_folder_stays_private(tmp_path):
    (tmp_path / "out").mkdir(mode=0o700)
    mode = (tmp_path / "out").stat().st_mode
    write(tmp_path / "out", "new")
    assert (tmp_path / "out").stat().st_mode == mode


def test_the_working_directory_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FlowlabError, match="new folder inside it"):
        write(".", "new")


@pytest.mark.parametrize("was_replaced", [False, True])
def test_a_run_killed_in_mid_swap_loses_no_file(tmp_path, was_replaced):
    out = tmp_path / "out"
    write(out, "old")
    (out / "notes").write_text("mine")
    out.rename(tmp_path / "aside")
    if was_replaced:
        write(out, "new")
    (tmp_path / "aside").rename(tmp_path / ".out.previous")
    with pytest.raises(FlowlabError, match="--force"):
        write(out, "newer", force=False)
    assert [(out / name).read_text() for name in ("ours", "notes")] == [
        "new" if was_replaced else "old",
        "mine",
    ]


@pytest.mark.parametrize("whole", [whole_file, partial(whole_folder, kind="dataset")])
@pytest.mark.parametrize("opener", [open, pa.OSFile])
def test_an_error_names_the_users_path_and_not_the_draft(tmp_path, monkeypatch, whole, opener):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"'out.absent.part'"), whole("out") as draft:
        opener(str(draft / "absent" / "part"), "w")
    assert not list(tmp_path.iterdir())


def test_an_error_about_another_file_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError) as caught, whole_folder(tmp_path / "out", "dataset"):
        (tmp_path / "input").read_bytes()
    assert caught.value.filename == str(tmp_path / "input")


def test_force_replaces_only_an_output_of_the_same_kind(week, week_copy):
    with pytest.raises(FlowlabError, match="holds flowlab's dataset"):
        flowlab.audit(week, out=week_copy, force=True)
    assert flowlab.verify(week_copy)["ok"]


def test_force_replaces_no_file_of_another_output(week, week_copy):
    part = next(week_copy.glob("flows/*"))
    with pytest.raises(FlowlabError, match="belongs to the dataset"):
        flowlab.export(week, out=part, force=True)
    assert flowlab.verify(week_copy)["ok"]


@pytest.fixture(params=["today", "0.1.0"])
def edited_pack(request, week, tmp_path):
    original = week if request.param == "today" else ROOT / "tests/dataset/version-1"
    pack = shutil.copytree(original, tmp_path / "dataset") / "rules" / "cicids2017.yaml"
    pack.write_bytes(pack.read_bytes() + b"# my note\n")
    return pack


def test_force_refuses_at_once_to_replace_an_edited_file(edited_pack):
    with pytest.raises(FlowlabError, match=r"cicids2017\.yaml is not as flowlab wrote it"):
        whole_folder(edited_pack.parent.parent, "dataset", force=True).__enter__()
    assert edited_pack.read_bytes().endswith(b"# my note\n")


@pytest.mark.parametrize("edited_pack", ["today"], indirect=True)  # an older pack is written afresh
def test_a_dataset_can_be_labelled_in_place_by_its_edited_pack_and_by_no_other(edited_pack):
    dataset = edited_pack.parent.parent
    with pytest.raises(FlowlabError, match="would be lost"):
        flowlab.label(dataset, rules="cicids2017", out=dataset, force=True)
    flowlab.label(dataset, rules=edited_pack, out=dataset, force=True)
    assert edited_pack.read_bytes().endswith(b"# my note\n")
    assert flowlab.verify(dataset)["ok"]
    assert list(dataset.parent.iterdir()) == [dataset]


def test_a_file_edited_during_the_run_is_kept(tmp_path):
    write(tmp_path / "out", "old")
    with (
        pytest.raises(FlowlabError, match="would be lost"),
        whole_folder(tmp_path / "out", "dataset", force=True) as draft,
    ):
        (draft / "ours").write_text("new")
        (tmp_path / "out" / "ours").write_text("mine")
    assert (tmp_path / "out" / "ours").read_text() == "mine"


def test_what_flowlab_amends_is_still_its_own(tmp_path):
    write(tmp_path / "out", "old")
    with amended_folder(tmp_path / "out") as draft:
        (draft / "ours").write_text("amended")
    assert (tmp_path / "out" / "ours").read_text() == "amended"
    write(tmp_path / "out", "new")


def test_an_amendment_that_fails_halfway_can_be_made_again(tmp_path):
    def amend():
        with amended_folder(tmp_path / "out") as draft:
            (draft / "ours").write_text("amended")
            (draft / "parts").mkdir()
            (draft / "parts" / "new").touch()

    write(tmp_path / "out", "old")
    (tmp_path / "out" / "parts").touch()  # no folder can be made here, and "ours" is replaced first
    with pytest.raises(FileExistsError):
        amend()
    (tmp_path / "out" / "parts").unlink()
    amend()
    assert (tmp_path / "out" / "parts" / "new").exists()


@pytest.mark.parametrize("contents", ["", "null", "[1]", "{}"])
def test_a_ruined_inventory_makes_nothing_replaceable(tmp_path, contents):
    write(tmp_path / "out", "old")
    (tmp_path / "out" / INVENTORY).write_text(contents)
    with pytest.raises(FlowlabError, match="no record"):
        write(tmp_path / "out", "new")


def test_a_second_run_to_one_out_is_refused_and_harms_nothing(tmp_path):
    with whole_folder(tmp_path / "out", "dataset") as draft:
        (draft / "ours").write_text("first")
        second = run_flowlab("build", "--pcap-dir", WEEK, "--out", tmp_path / "out", "--force")
    assert (second.returncode, "Another run is writing" in second.stderr) == (2, True)
    assert (tmp_path / "out" / "ours").read_text() == "first"


@pytest.mark.parametrize("opening", ["whole_file('out')", "whole_folder('out', 'dataset')"])
def test_the_next_run_clears_the_draft_of_a_killed_one(tmp_path, opening):
    run = f"from flowlab.base.output import *\nwith {opening} as draft:\n    draft.touch(); "
    subprocess.run([sys.executable, "-c", run + "os._exit(9)"], cwd=tmp_path, check=False)
    assert list(tmp_path.glob(".out.partial"))
    subprocess.run([sys.executable, "-c", run], cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
