"""The hidden folder beside a dataset in which its streams are built, and from which a build resumes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.dataset.stream_job import ACCOUNT


@contextmanager
def workshop_for(out: StrPath, *, resume: bool) -> Iterator[Path]:
    """It outlives a failed build only if it holds finished work."""
    target = Path(out).resolve()
    workshop = target.with_name(f".{target.name}.resume")
    if not resume:
        shutil.rmtree(workshop, ignore_errors=True)
    workshop.mkdir(parents=True, exist_ok=True)
    try:
        yield workshop
    except BaseException:
        if any(workshop.glob(f"*/{ACCOUNT}")):
            log.info("Some captures were finished. Add --resume to the same command to keep that work.")
        else:
            shutil.rmtree(workshop, ignore_errors=True)
        raise
    shutil.rmtree(workshop, ignore_errors=True)
