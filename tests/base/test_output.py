"""Replacing a folder keeps what is the user's."""

from functools import partial

import pyarrow as pa
import pytest

from flowlab import FlowlabError
from flowlab.base.output import whole_file, whole_folder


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
    (tmp_path / "aside").rename(tmp_path / ".out.previous-0")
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
