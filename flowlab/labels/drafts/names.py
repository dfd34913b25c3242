"""by-folder and by-file: the path of a capture or a table gives the class of all its flows."""

import glob
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.labels.drafts.draft import Draft, Entries, left_unknown, printable
from flowlab.labels.drafts.wording import is_doubtful, mentions_benign
from flowlab.labels.options import BY_FILE, BY_FOLDER
from flowlab.schema.classes import BENIGN, NOT_A_CLASS, Taxonomy, folded, is_benign

_EXTENSIONS = re.compile(
    r"(\.(pcap(ng)?\d*|cap|dmp|dump|csv|tsv|log|parquet|gz|bz2|xz|zst|lz4|zip|tar|tgz))+$", re.I
)
_PART = re.compile(r"(^|[-_ .])(train(ing)?|test(ing)?|val(id(ation)?)?)$", re.I)
_STORE = re.compile(r"(pcap(ng)?|capture|csv)s?|raw", re.I)
_SERIAL = re.compile(r"[-_ .()\d]+$")
_ADVISORY = re.compile(r"(CVE[-_ ]\d{4}[-_ ]\d+|MS\d\d[-_]\d{3})", re.I)  # its digits are its name


def of_names(by: str, files: Mapping[str, Path]) -> Draft:
    """`files` has the full path for each name that flows record."""
    if not files:
        raise FlowlabError(f"--rules {by} needs the captures or the tables themselves, whose paths it reads.")
    paths = {name: Path(os.path.normpath(path.absolute())) for name, path in files.items()}
    root = Path(os.path.commonpath([path.parent for path in paths.values()]))
    written = {name: printable(_class_in(path, root, by)) for name, path in paths.items()}
    if by == BY_FOLDER and not any(written.values()):  # the root is the one class's folder, or just below it
        own, with_parent = (_folder_class(root.parts[1:][-count:]) for count in (1, 2))
        written = dict.fromkeys(written, printable(own or with_parent))
    spellings = list(dict.fromkeys(written.values()))
    classes = dict(zip(spellings, Taxonomy().classes_of(spellings), strict=True))
    members, doubtful = defaultdict(list), []
    for name, spelling in written.items():
        if ((label := classes[spelling]) and NOT_A_CLASS.fullmatch(label)) or not any(spellings):
            raise FlowlabError(f"The path of {name} names no class. Rename it, or write a pack.")
        if not spelling or is_doubtful(spelling, label) or (label != BENIGN and mentions_benign(spelling)):
            doubtful.append(name)
            label = None
        members[label or "unknown"].append(name)
    if doubtful:
        others = f" and {len(doubtful) - 1:,} more" * (len(doubtful) > 1)
        log.warning(
            f"The path does not say whether {doubtful[0]}{others} is benign, so its flows stay unlabelled. "
            "Move it under a folder called Benign, or name it for its attack alone."
        )
    rules: list[Entries] = [
        {"id": label, "label": label, "capture": _patterns(names, written)}
        for label, names in members.items()
    ]
    head: Entries = {"title": f"Classes from the names of {by.removeprefix('by-')}s"}
    return Draft(Path(by), head, [*rules, left_unknown("Its file was not among those that were named.")])


def _class_in(path: Path, root: Path, by: str) -> str:
    """Everything under a folder called Benign or Normal is benign, whatever it is called itself.

    By folder, it is empty for a file that is in no class's folder below the `root` that all share.
    """
    folders = [folded(_SERIAL.sub("", folder)) for folder in path.parent.parts[max(len(root.parts) - 2, 1) :]]
    if any(folder.isalpha() and is_benign(folder) for folder in folders):
        return BENIGN
    if by == BY_FILE:
        stem = _PART.sub("", plain := _EXTENSIONS.sub("", path.name))
        advisory = _ADVISORY.search(stem)
        return (stem[: advisory.end()] if advisory else _SERIAL.sub("", stem)) or plain
    return _folder_class(path.parent.relative_to(root).parts)


def _folder_class(folders: Sequence[str]) -> str:
    plain = (_EXTENSIONS.sub("", folder) for folder in folders)
    named = [folder for folder in plain if not (_PART.fullmatch(folder) or _STORE.fullmatch(folder))]
    in_words = [folder for folder in named if not NOT_A_CLASS.fullmatch(folder)]
    return (in_words or named or [""])[-1]


def _patterns(names: list[str], classes: dict[str, str]) -> list[str]:
    """Each file by its whole path, or their one folder if it holds no other."""
    folder = posixpath.commonpath([posixpath.dirname(name).lstrip("/") for name in names]) + "/"
    if sum(name.startswith(folder) for name in classes) == len(names) > 1:
        return [_pattern(folder) + "*"]
    return list(map(_pattern, names))


def _pattern(name: str) -> str:
    return "/" + re.sub(r"[\ud800-\udfff]", "*", glob.escape(name))
