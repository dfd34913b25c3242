"""The hidden folder beside a dataset in which its streams are built, and from which a build resumes."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path

import msgspec

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.building.checkpoints import CHECKPOINT_FILES
from flowlab.building.stream_job import ACCOUNT, read_account
from flowlab.dataset.stored import checked_part


@contextmanager
def resume_folder_for(out: StrPath, *, resume: bool) -> Iterator[Path]:
    """It outlives a failed build only if it holds finished work."""
    target = Path(out).resolve()
    resume_folder = target.with_name(f".{target.name}.resume")
    resume_folder.mkdir(parents=True, exist_ok=True)
    _keep_only(resume_folder, lambda folder: resume and (_has_checkpoint(folder) or _is_intact(folder)))
    try:
        yield resume_folder
    except BaseException:
        if _keep_only(resume_folder, lambda folder: _has_checkpoint(folder) or (folder / ACCOUNT).is_file()):
            log.info("Part of the work is done. Add --resume to the same command to keep it.")
        else:
            shutil.rmtree(resume_folder, ignore_errors=True)
        raise
    shutil.rmtree(resume_folder, ignore_errors=True)


def _keep_only(resume_folder: Path, is_kept: Callable[[Path], bool]) -> bool:
    """Returns whether anything was kept."""
    folders = {folder: is_kept(folder) for folder in resume_folder.glob("*")}
    for folder in filterfalse(folders.get, folders):
        shutil.rmtree(folder, ignore_errors=True)
    return any(folders.values())


def _has_checkpoint(folder: Path) -> bool:
    """The job checks it when it goes on."""
    return any(folder.glob(CHECKPOINT_FILES))


def _is_intact(folder: Path) -> bool:
    """After a power cut, a file may have its name and not its bytes."""
    try:
        for part in read_account(folder).written.parts:
            checked_part(folder, part)
    except (OSError, ValueError, msgspec.ValidationError, FlowlabError):
        return False
    return True
