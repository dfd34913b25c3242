"""by-folder and by-file: the path of a capture or a table gives the class of all its flows."""

import glob
import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.wording import first_few
from flowlab.labels.drafts.draft import Draft, Entries, left_unknown, printable
from flowlab.labels.drafts.wording import is_doubtful, mentions_benign
from flowlab.labels.folders import EXTENSIONS, PART, SERIAL
from flowlab.labels.options import BY_FILE
from flowlab.schema.classes import BENIGN, NOT_A_CLASS, Taxonomy

_ADVISORY = re.compile(r"(CVE[-_ ]\d{4}[-_ ]\d+|MS\d\d[-_]\d{3})", re.I)  # its digits are its name


def of_names(by: str, folders: Mapping[str, str]) -> Draft:
    """`folders` is from `class_folders`, by the names that flows record."""
    if not folders:
        raise FlowlabError(f"--rules {by} needs the captures or the tables themselves, whose paths it reads.")
    written = {
        name: printable(_class_of_file(name) if by == BY_FILE and folder != BENIGN else folder)
        for name, folder in folders.items()
    }
    spellings = list(dict.fromkeys(written.values()))
    classes = dict(zip(spellings, Taxonomy().classes_of(spellings), strict=True))
    members, doubtful = defaultdict(list), []
    for name, spelling in written.items():
        if ((label := classes[spelling]) and NOT_A_CLASS.fullmatch(label)) or not any(spellings):
            raise FlowlabError(f"The path of {name} names no class. Rename it, or write a pack.")
        may_be_benign = mentions_benign(spelling) or mentions_benign(_class_of_file(name))
        if not spelling or is_doubtful(spelling, label) or (label != BENIGN and may_be_benign):
            doubtful.append(name)
            label = None
        members[label or "unknown"].append(name)
    if doubtful:
        other_way = "" if by == BY_FILE else " If the files' own names give the classes, use by-file."
        log.warning(
            f"The path does not say whether {first_few(doubtful, 1)} is benign, so its flows stay "
            f"unlabelled. Move it under a folder called Benign, or name it for its attack alone.{other_way}"
        )
    rules: list[Entries] = [
        {"id": label, "label": label, "capture": _patterns(names, written)}
        for label, names in members.items()
    ]
    head: Entries = {"title": f"Classes from the names of {by.removeprefix('by-')}s"}
    return Draft(Path(by), head, [*rules, left_unknown("Its file was not among those that were named.")])


def _class_of_file(name: str) -> str:
    plain = EXTENSIONS.sub("", posixpath.basename(name))
    stem = PART.sub("", plain)
    advisory = _ADVISORY.search(stem)
    return (stem[: advisory.end()] if advisory else SERIAL.sub("", stem)) or plain


def _patterns(names: list[str], classes: dict[str, str]) -> list[str]:
    """Each file by its whole path, or their one folder if it holds no other."""
    folder = posixpath.commonpath([posixpath.dirname(name).lstrip("/") for name in names]) + "/"
    if sum(name.startswith(folder) for name in classes) == len(names) > 1:
        return [_pattern(folder) + "*"]
    return list(map(_pattern, names))


def _pattern(name: str) -> str:
    return "/" + re.sub(r"[\ud800-\udfff]", "*", glob.escape(name))
