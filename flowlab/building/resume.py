"""The hidden folder beside a dataset in which its streams are built, and from which a build resumes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.building.stream_job import ACCOUNT, read_account
from flowlab.dataset.stored import checked_part


@contextmanager
def resume_folder_for(out: StrPath, *, resume: bool) -> Iterator[Path]:
    """It outlives a failed build only if it holds finished work."""
    target = Path(out).resolve()
    resume_folder = target.with_name(f".{target.name}.resume")
    resume_folder.mkdir(parents=True, exist_ok=True)
    for folder in resume_folder.iterdir():
        if not (resume and _is_intact(folder)):
            shutil.rmtree(folder, ignore_errors=True)
    try:
        yield resume_folder
    except BaseException:
        if any(resume_folder.glob(f"*/{ACCOUNT}")):
            log.info("Some captures were finished. Add --resume to the same command to keep that work.")
        else:
            shutil.rmtree(resume_folder, ignore_errors=True)
        raise
    shutil.rmtree(resume_folder, ignore_errors=True)


def _is_intact(folder: Path) -> bool:
    """After a power cut, a file may have its name and not its bytes."""
    try:
        for part in read_account(folder)["parts"]:
            checked_part(folder, part)
    except (OSError, ValueError, FlowlabError):
        return False
    return True
