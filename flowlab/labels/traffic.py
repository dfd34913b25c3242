"""What the choice of a pack may ask about the flows that it will label. Commands supply it."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flowlab.labels.engine.columns import Flows
from flowlab.labels.language.clauses import Window
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import BY_FOLDER
from flowlab.meter.capture.files import CaptureFile
from flowlab.schema.classes import is_benign

# For each name in `capture` or `source_file`: the folder that was given, then those below it down to the
# file, joined by slashes.
Folders = Mapping[str, str]


@dataclass(frozen=True)
class Traffic:
    """The functions are called only when an option needs them."""

    folders: Callable[[], Folders] = dict
    # Some hosts and times of each file. Files that start outside all the windows, if any, may be left out.
    samples: Callable[[Sequence[Window]], Iterable[tuple[str, Flows]]] = lambda _: ()
    flows: Callable[[], Iterable[Flows]] = tuple  # the 5-tuple and start of every flow
    names: Sequence[str] = ()  # of the files, as flows record them
    captures: Sequence[CaptureFile] = ()
    captures_in: Callable[[Path], Sequence[CaptureFile]] = lambda _: ()  # a dataset's, if the folder has them
    meter: str = "flowlab"
    labels: Collection[str] = ()  # those that the flows have, and keep


def folders_of(files: Mapping[str, tuple[Path, Path]]) -> dict[str, str]:
    """From each file's path, and the one given for it. Named files count as the folder that they share."""
    absolute = {name: (_plain(path), _plain(given)) for name, (path, given) in files.items()}
    named = [path.parent for path, given in absolute.values() if path == given]
    shared = Path(os.path.commonpath(named)) if named else Path()
    depths = {
        name: len((shared if path == given else given).parts) for name, (path, given) in absolute.items()
    }
    return {
        name: "/".join(("", *path.parts[1:-1])[depths[name] - 1 :]) for name, (path, _) in absolute.items()
    }


def folders_of_captures(files: Iterable[CaptureFile]) -> dict[str, str]:
    return folders_of({file.name: (file.path, file.given or file.path) for file in files})


def folders_to_record(folders: Folders, pack: Pack | None) -> dict[str, str]:
    """For the manifest. Where all the files were kept is nobody's business, unless that gives their label."""
    given = {each.partition("/")[0] for each in folders.values()}
    is_flat = not any("/" in each for each in folders.values())
    if len(given) > 1 or any(map(is_benign, given)) or (is_flat and pack and pack.name == BY_FOLDER):
        return dict(folders)
    return {name: re.sub("^[^/]*", "", each) for name, each in folders.items()}


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))
