"""What the folders above some files say of their classes."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from flowlab.labels.language.pack import Pack
from flowlab.labels.options import BY_FOLDER
from flowlab.schema.classes import BENIGN, NOT_A_CLASS, folded, is_benign

EXTENSIONS = re.compile(
    r"(\.(pcap(ng)?\d*|cap|dmp|dump|csv|tsv|log|parquet|gz|bz2|xz|zst|lz4|zip|tar|tgz))+$", re.I
)
PART = re.compile(r"(^|[-_ .])(train(ing)?|test(ing)?|val(id(ation)?)?)$", re.I)
SERIAL = re.compile(r"[-_ .()\d]+$")
_STORE = re.compile(r"(pcap(ng)?|capture|csv)s?|raw", re.I)


def class_folders(files: Mapping[str, Path], *, may_be_shared: bool = True) -> dict[str, str]:
    """For each name in `files`, the folder that names its class, or "" if it lies in none.

    Everything under a folder called Benign or Normal gets BENIGN. If no folder sets the files apart, the one
    that they share names their class, provided that it `may_be_shared`.
    """
    if not files:
        return {}
    parents = {name: Path(os.path.normpath(path.absolute())).parent for name, path in files.items()}
    root = Path(os.path.commonpath(list(parents.values())))
    by_parent = {parent: _class_folder(parent, root) for parent in set(parents.values())}
    if may_be_shared and not any(by_parent.values()):
        own, with_parent = (_nearest(root.parts[1:][-count:]) for count in (1, 2))
        return dict.fromkeys(files, own or with_parent)
    return {name: by_parent[parent] for name, parent in parents.items()}


def recorded_folders(files: Mapping[str, Path], pack: Pack | None) -> dict[str, str]:
    """For the manifest. Where the files were kept is nobody's business, unless that gave their label."""
    return class_folders(files, may_be_shared=pack is not None and pack.name == BY_FOLDER)


def _class_folder(parent: Path, root: Path) -> str:
    names = (folded(SERIAL.sub("", folder)) for folder in parent.parts[max(len(root.parts) - 2, 1) :])
    if any(name.isalpha() and is_benign(name) for name in names):
        return BENIGN
    return _nearest(parent.relative_to(root).parts)


def _nearest(folders: Sequence[str]) -> str:
    """The last that can be a class. Words come before numbers."""
    plain = (EXTENSIONS.sub("", folder) for folder in folders)
    named = [folder for folder in plain if not (PART.fullmatch(folder) or _STORE.fullmatch(folder))]
    in_words = [folder for folder in named if not NOT_A_CLASS.fullmatch(folder)]
    return (in_words or named or [""])[-1]
