"""by-folder and by-file: the path of a capture or a table gives the class of all its flows."""

import glob
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.labels.drafts.draft import Draft, Entries, left_unknown
from flowlab.schema.classes import BENIGN, NOT_A_CLASS, Taxonomy, folded, is_benign

BY_FOLDER, BY_FILE = "by-folder", "by-file"

_EXTENSIONS = re.compile(
    r"(\.(pcap(ng)?\d*|cap|dmp|dump|csv|tsv|log|parquet|gz|bz2|xz|zst|lz4|zip|tar|tgz))+$", re.I
)
_PART = re.compile(r"(^|[-_ .])(train(ing)?|test(ing)?|val(id(ation)?)?)$", re.I)
_SERIAL = re.compile(r"[-_ .()\d]+$")
_ADVISORY = re.compile(r"(CVE[-_ ]\d{4}[-_ ]\d+|MS\d\d[-_]\d{3})", re.I)  # its digits are its name


def of_names(by: str, files: Mapping[str, Path]) -> Draft:
    """`files` has the full path for each name that flows record."""
    if not files:
        raise FlowlabError(f"--rules {by} needs the captures or the tables themselves, whose paths it reads.")
    paths = {name: Path(os.path.normpath(path.absolute())) for name, path in files.items()}
    root = Path(os.path.commonpath([path.parent for path in paths.values()]))
    written = {name: _class_in(path, root, by) for name, path in paths.items()}
    spellings = list(dict.fromkeys(written.values()))
    classes = dict(zip(spellings, Taxonomy().classes_of(spellings), strict=True))
    members = defaultdict(list)
    for name, spelling in written.items():
        if ((label := classes[spelling]) and NOT_A_CLASS.fullmatch(label)) or not spelling:
            raise FlowlabError(f"The path of {name} names no class. Rename it, or write a pack.")
        members[label or "unknown"].append(name)
    rules: list[Entries] = [
        {"id": label, "label": label, "capture": _patterns(names, written)}
        for label, names in members.items()
    ]
    head: Entries = {"title": f"Classes from the names of {by.removeprefix('by-')}s"}
    return Draft(Path(by), head, [*rules, left_unknown("Its file was not among those that were named.")])


def _class_in(path: Path, root: Path, by: str) -> str:
    """Everything under a folder called Benign or Normal is benign, whatever it is called itself."""
    folders = path.parent.parts[max(len(root.parts) - 2, 1) :]
    if any(folded(folder).isalpha() and is_benign(folded(folder)) for folder in folders):
        return BENIGN
    if by == BY_FILE:
        stem = _PART.sub("", plain := _EXTENSIONS.sub("", path.name))
        advisory = _ADVISORY.search(stem)
        return (stem[: advisory.end()] if advisory else _SERIAL.sub("", stem)) or plain
    below = [_EXTENSIONS.sub("", folder) for folder in path.parent.relative_to(root).parts]
    named = [folder for folder in below if not _PART.fullmatch(folder)]
    in_words = [folder for folder in named if not NOT_A_CLASS.fullmatch(folder)]
    return (in_words or named or [_EXTENSIONS.sub("", root.name)])[-1]


def _patterns(names: list[str], classes: dict[str, str]) -> list[str]:
    """Each file by its whole path, or their one folder if it holds no other."""
    folder = posixpath.commonpath([posixpath.dirname(name).lstrip("/") for name in names]) + "/"
    if sum(name.startswith(folder) for name in classes) == len(names) > 1:
        return [f"/{glob.escape(folder)}*"]
    return ["/" + re.sub(r"[\ud800-\udfff]", "*", glob.escape(name)) for name in names]
