"""The hidden folder beside a dataset in which its streams are built, and from which a build resumes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.dataset.stored import part_contents
from flowlab.dataset.stream_job import ACCOUNT, read_account


@contextmanager
def workshop_for(out: StrPath, *, resume: bool) -> Iterator[Path]:
    """It outlives a failed build only if it holds finished work."""
    target = Path(out).resolve()
    workshop = target.with_name(f".{target.name}.resume")
    workshop.mkdir(parents=True, exist_ok=True)
    for folder in workshop.iterdir():
        if not (resume and _is_intact(folder)):
            shutil.rmtree(folder, ignore_errors=True)
    try:
        yield workshop
    except BaseException:
        if any(workshop.glob(f"*/{ACCOUNT}")):
            log.info("Some captures were finished. Add --resume to the same command to keep that work.")
        else:
            shutil.rmtree(workshop, ignore_errors=True)
        raise
    shutil.rmtree(workshop, ignore_errors=True)


def _is_intact(folder: Path) -> bool:
    """After a power cut, a file may have its name and not its bytes."""
    try:
        for part in read_account(folder)["parts"]:
            part_contents(folder, part)
    except (OSError, ValueError, FlowlabError):
        return False
    return True
