"""by-folder and by-file: the path of a capture or a table gives the class of all its flows."""

import glob
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.wording import first_few
from flowlab.labels.language.rule_reader import MAX_FILE_RULES
from flowlab.labels.options import BY_FILE, BY_FOLDER
from flowlab.labels.traffic import Folders
from flowlab.schema.classes import (
    BENIGN,
    NOT_A_CLASS,
    LabelMap,
    Taxonomy,
    folded,
    is_benign,
    is_doubtful,
    mentions_benign,
    names_attack,
)
from flowlab.truth.packs import Draft, Entries, printable

_EXTENSIONS = re.compile(
    r"(\.(pcap(ng)?\d*|cap|dmp|dump|csv|tsv|log|parquet|gz|bz2|xz|zst|lz4|zip|tar|tgz))+$", re.IGNORECASE
)
_PART = re.compile(r"(^|[-_ .])(train(ing)?|test(ing)?|val(id(ation)?)?)$", re.IGNORECASE)
_NEVER_A_CLASS = re.compile(
    rf"{_PART.pattern}|(pcap(ng)?|capture|csv)s?|raw|(day|run)[-_ ]?\d+", re.IGNORECASE
)
_SERIAL = re.compile(r"[-_ .()\d]+$")
_NUMBERING = re.compile(r"^\d+[-_ .]+")
_ADVISORY = re.compile(r"(CVE[-_ ]\d{4}[-_ ]\d+|MS\d\d[-_]\d{3})", re.IGNORECASE)  # its digits are its name
_DEGREES = {"slow", "fast", "low", "medium", "high"}  # of an attack that a folder above them names
_QUIET = ("baseline", "idle")
_WEEKDAY = re.compile(r"(mon|tues|wednes|thurs|fri|satur|sun)day", re.IGNORECASE)
_ENDS_IN_AN_ATTACK = re.compile(r"(scan|dos|flood|force|injection|spoofing)$", re.IGNORECASE)


def of_names(rules: str, folders: Folders, names: LabelMap) -> Draft:
    """`rules` is by-file, by-folder or by-folder:N."""
    by, has_level, level = rules.partition(":")
    if has_level and not (by == BY_FOLDER and level.isdecimal()):
        raise FlowlabError(
            f"--rules {rules} names no level. by-folder:1 is the first folder below the one given."
        )
    if not folders:
        raise FlowlabError(f"--rules {by} needs the captures or the tables themselves, whose paths it reads.")
    chains = {
        name: [_EXTENSIONS.sub("", each) for each in chain.split("/")] for name, chain in folders.items()
    }
    if by == BY_FILE:
        written = {name: _by_file(name, chain, names) for name, chain in chains.items()}
    elif has_level:
        written = _at_level(int(level), chains, names)
    else:
        written = _by_folder(chains, names)
    if not any(written.values()):
        raise FlowlabError(
            f"No folder {f'at level {level} ' if has_level else ''}of {next(iter(folders))} names a class. "
            "Give the folder that holds the classes' folders, or write a pack."
        )
    members = _members({name: printable(text) for name, text in written.items()}, by, names)
    if len(members) >= MAX_FILE_RULES:
        raise FlowlabError(
            f"--rules {by} gives {len(members):,} classes, and the limit is {MAX_FILE_RULES - 1:,}. "
            "Sort the files into a folder for each class, and give --rules by-folder."
        )
    files_under = Counter(folder for name in folders for folder in _folders_above(name))
    entries: list[Entries] = [
        {"id": label, "label": label, "capture": _patterns(files, files_under)}
        for label, files in members.items()
    ]
    head: Entries = {"title": f"Classes from the names of {by.removeprefix('by-')}s"}
    spellings = {*written.values(), *(folder for chain in chains.values() for folder in chain)}
    return Draft("names", Path(by), head, entries, spellings=[*spellings, *map(_without_number, spellings)])


def _at_level(level: int, chains: dict[str, list[str]], names: LabelMap) -> dict[str, str]:
    """A folder that is found only within benign ones is a kind of benign traffic."""
    folders = {name: "".join(chain[level : level + 1]) for name, chain in chains.items()}
    first = 0 if len({chain[0] for chain in chains.values()}) > 1 else 1
    within = {name for name in chains if any(_says_benign(each, names) for each in chains[name][first:level])}
    elsewhere = {folder for name, folder in folders.items() if folder and name not in within}
    benign = (name for name in within if not (folders[name] in elsewhere or names_attack(folders[name])))
    return folders | dict.fromkeys(benign, BENIGN)


def _by_folder(chains: dict[str, list[str]], names: LabelMap) -> dict[str, str]:
    """The one folder of each file that can be its class. All that lies in a benign one is benign."""
    given = {chain[0] for chain in chains.values()}
    any_is_benign = any(_says_benign(folder, names) for chain in chains.values() for folder in chain[1:])
    has_classes_below = any(any(_possible_levels(["", *chain[1:]])) for chain in chains.values())
    has_degrees = any(folder.lower() in _DEGREES for chain in chains.values() for folder in chain[1:2])
    classes = {}
    for name, chain in chains.items():
        # The folder that holds everything is the dataset's name, unless it contradicts those below.
        is_telling = _says_benign(chain[0], names) or (any_is_benign and _ENDS_IN_AN_ATTACK.search(chain[0]))
        is_passed_over = len(given) == 1 and has_classes_below and not (is_telling or has_degrees)
        if is_passed_over:  # and an archive's own folder repeats that name
            chain = ["", "", *chain[2:]] if chain[1:2] == chain[:1] and chain[2:] else ["", *chain[1:]]
        levels = _possible_levels(chain)
        first, *others = [chain[level] for level in levels] or [""]
        holds_all = levels[:1] == [0] and len(given) == 1
        is_settled = _says_benign(first, names) and not holds_all and not any(map(names_attack, others))
        if len({folded(first), *map(folded, others)}) > 1 and not is_settled:
            options = ", or ".join(f"--rules {BY_FOLDER}:{level} for {chain[level]}" for level in levels[:3])
            raise FlowlabError(f"More than one folder of {name} could be its class. Give {options}.")
        classes[name] = first
    return classes


def _possible_levels(chain: list[str]) -> list[int]:
    """Words come before numbers."""
    named = [level for level, folder in enumerate(chain) if folder and not _NEVER_A_CLASS.fullmatch(folder)]
    in_words = [level for level in named if not NOT_A_CLASS.fullmatch(chain[level]) or chain[level].isalpha()]
    return in_words or named


def _by_file(name: str, chain: list[str], names: LabelMap) -> str:
    own = _class_of_file(name)
    if not any(_says_benign(folder, names) for folder in chain):
        return own
    return "" if any(map(names_attack, [*chain[1:], own])) else BENIGN


def _members(written: dict[str, str], by: str, names: LabelMap) -> dict[str, list[str]]:
    """The files of each class. Those whose path says both benign and attack, or nothing, are unknown."""
    spellings = list(dict.fromkeys(written.values()))
    classes = dict(zip(spellings, Taxonomy().renamed(names).classes_of(spellings), strict=True))
    members, doubtful = defaultdict(list), []
    for name, spelling in written.items():
        label = BENIGN if _says_benign(spelling, names) else classes[spelling]
        if label and (NOT_A_CLASS.fullmatch(label) or _WEEKDAY.fullmatch(label)):
            raise FlowlabError(
                f"{name} would have the class {label!r}. Rename it, or name that with --label-map."
            )
        own = _class_of_file(name)
        if label == BENIGN:
            is_mixed = names_attack(spelling) or (names_attack(own) and not is_doubtful(own))
        else:
            is_mixed = mentions_benign(f"{spelling} {own}") or (own != spelling and own.lower() in _QUIET)
        if not spelling or (is_mixed and not names.get(spelling)):
            doubtful.append(name)
            label = None
        members[label or "unknown"].append(name)
    if doubtful:
        other_way = "" if by == BY_FILE else " If the files' own names give the classes, use by-file."
        log.warning(
            f"The path does not say whether {first_few(doubtful, 1)} is benign, so its flows stay "
            f"unlabelled. Name it for its attack alone, or move it under a folder called Benign.{other_way}"
        )
    return members


def _says_benign(folder: str, names: LabelMap) -> bool:
    word = folded(_without_number(names.apply(folder)))
    return word.isalpha() and word != "false" and is_benign(names.apply(word))


def _without_number(folder: str) -> str:
    """Benign, of Benign2 or 01_Benign."""
    return _NUMBERING.sub("", _SERIAL.sub("", folder))


def _class_of_file(name: str) -> str:
    plain = _EXTENSIONS.sub("", posixpath.basename(name))
    stem = _PART.sub("", plain)
    advisory = _ADVISORY.search(stem)
    return (stem[: advisory.end()] if advisory else _SERIAL.sub("", stem)) or plain


def _folders_above(name: str) -> Iterator[str]:
    return (name[: slash.end()] for slash in re.finditer("/", name))


def _patterns(files: Sequence[str], files_under: Counter[str]) -> list[str]:
    """Each file by its whole path, or by the highest folder that holds only files of this class."""
    own = Counter(folder for name in files for folder in _folders_above(name))
    patterns: dict[str, None] = {}
    for name in files:
        folder = next((each for each in _folders_above(name) if own[each] == files_under[each] > 1), None)
        patterns[f"{_pattern(folder)}*" if folder else _pattern(name)] = None
    return list(patterns)


def _pattern(name: str) -> str:
    return "/" + re.sub(r"[\ud800-\udfff]", "*", glob.escape(name))
