"""What a label means: benign, no label at all, or a class of attack. Every command reads labels by this."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.base.wording import first_few

BENIGN = "BENIGN"
ANY_ATTACK = "Attack"  # the class of a 1 in a column of 0 and 1
UNKNOWN_FAMILY = "UNKNOWN"  # of an alert that is not named
NOT_A_CLASS = re.compile(r"[\W\d_]*|true|false|yes|no|none|null|nan|#?n/?a|unknown|ditto|same", re.IGNORECASE)

# CIC-IDS2017's dash arrives as a hyphen, an en dash, byte 0x96 or the replacement character.
_SEPARATORS = re.compile("[\\s_\\-\u200b\u2010-\u2015\x96\ufffd]+")
_BENIGN = "benign|normal|legit|legitimate|clean|harmless"
_OF_ANY_KIND = r"(traffic|users?|use|usage|run|period|phase|activity|behaviou?r|ware)?\d*"
_BENIGN_WORD = re.compile(f"({_BENIGN}){_OF_ANY_KIND}")
_MENTIONS_BENIGN = re.compile(f"(?<![a-z])({_BENIGN})(traffic)?(?![a-z])", re.IGNORECASE)
# A lab's quiet hours, or the attack that others are compared with, or nmap's idle scan.
_UNCLEAR_WORDS = "baseline|idle|quiet|regular|innocent|innocuous|nominal|ordinary|typical|usual|genuine"
# These are also parts of attacks' names, such as Command and Control.
_UNCLEAR_ALONE = (
    "good|safe|ok|natural|authori[sz]ed|trusted|whitelist(ed)?|valid|healthy|standard|control|reference|clear"
    "|negative|falsepositive|none|nothing|noactivity|cooldown|calibration|be[gin]{3,5}"
)
_UNCLEAR_NAME = re.compile(f"({_UNCLEAR_WORDS}|{_UNCLEAR_ALONE}){_OF_ANY_KIND}")
_NO, _YES = {"0", "0.0", "false"}, {"1", "1.0", "true"}
_NO_LABEL_WORDS = {"", "unlabelled", "unlabeled", "unknown", "background", "nan"}
_BROADEST_WORDS = {"attack", "malicious"}
# As in CTU-13's "From-Normal-V42-Grill" and "Background-UDP-Established".
_QUALIFIED = re.compile(r"\s*(?:(?:from|to)[-_ ])?(benign|normal|background)[-_ ]", re.IGNORECASE)
_NUMBER = re.compile(r"\s*-?[\d.]+\s*")
_ATTACK_WORD = re.compile(
    r"attack|malicious|malware|anomal|(?<![a-z])d?dos(?![a-z])|flood|scan|brute|password|inject|xss|mitm"
    r"|spoof|backdoor|r[au]nsom|botnet|exploit|exfil",
    re.IGNORECASE,
)
_NEGATED = re.compile(
    r"(?<![a-z])(not?|non)[-_ ]?(an )?(attack|malicious|intrusi|benign|normal)|attack[-_ ]?free",
    re.IGNORECASE,
)
_ATTEMPTED = re.compile(r"\s*[-\u2013]\s*attempted\s*$", re.IGNORECASE)


def folded(spelling: str) -> str:
    """Case, spaces, dashes, underscores, a final full stop and Unicode's forms never tell classes apart."""
    if _NUMBER.fullmatch(spelling):  # but -1 and 1 are two classes
        return spelling.strip()
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", spelling)).rstrip(".").casefold()


def is_benign(label: str, stated: Collection[str] = ()) -> bool:
    """`stated` are the labels that the user calls benign. If one is a code, then 0 is just another code."""
    zero = () if any(map(_NUMBER.fullmatch, stated)) else _NO
    return bool(_BENIGN_WORD.fullmatch(_head(label))) or folded(label) in {*zero, *map(folded, stated)}


def is_unlabelled(label: str) -> bool:
    """Whether the label only says that nobody knows."""
    return _head(label) in _NO_LABEL_WORDS


def names_attack(text: str) -> bool:
    return _ATTACK_WORD.search(text) is not None


def mentions_benign(text: str) -> bool:
    return _MENTIONS_BENIGN.search(text) is not None


def is_doubtful(label: str) -> bool:
    """'Baseline' may be either, 'Normal scan' need not be benign, nor 'No attack' an attack."""
    if is_benign(label):
        return names_attack(label)
    if "benign" in label.lower() or _UNCLEAR_NAME.fullmatch(folded(label)) or _NEGATED.search(label):
        return True
    return not names_attack(label) and any(map(_may_mean_benign, re.findall(r"[^\W\d_]+", label.lower())))


def _may_mean_benign(word: str) -> bool:
    """Also misspelt, or in a kindred language: Nomral, Normale. Abnormal starts otherwise."""
    alike = [each for each in ("benign", "normal", "legitimate") if each[0] == word[0]]
    is_listed = _BENIGN_WORD.fullmatch(word) or re.fullmatch(_UNCLEAR_WORDS, word)
    return bool(is_listed or get_close_matches(word, alike, cutoff=0.8))


def refuse_doubtful(labels: Iterable[str], benign: Collection[str] = ()) -> None:
    """Ask about a name that would be taken for an attack, and may be none."""
    for label in labels:
        if is_doubtful(label) and not is_benign(label, benign):
            raise FlowlabError(question_about(label))


def question_about(label: str) -> str:
    typed = label if label.isalnum() else f'"{label}"'
    return (
        f"The label {label!r} does not say if it is an attack. If it is benign, give --benign {typed}; "
        "otherwise name it for its attack."
    )


def split_attempted(label: str) -> tuple[str, bool]:
    """The class in a label such as 'DoS Hulk - Attempted', and whether it had that ending."""
    name, endings = _ATTEMPTED.subn("", label)
    return name, endings > 0


def _head(label: str) -> str:
    return folded(found[1] if (found := _QUALIFIED.match(label)) else label)


@dataclass(frozen=True)
class LabelMap:
    """New names for classes, by their old ones. Classes that get one name are merged.

    A new name may be BENIGN, or "unknown" to leave the flows unlabelled. No new name is renamed again.
    """

    renames: Mapping[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.renames)

    def get(self, label: str) -> str | None:
        return self._by_spelling.get(folded(label))

    def apply(self, label: str) -> str:
        return self.get(label) or label

    def check_against(self, labels: Iterable[str]) -> None:
        """A map may serve several truths, so a name that is absent is refused only if it looks mistyped."""
        known = {folded(label): label for label in labels}
        kept = [word for word in known if word not in self._by_spelling]
        absent = [old for old in self.renames if folded(old) not in known]
        for old in absent:
            for word in get_close_matches(folded(old), kept, n=1, cutoff=0.75):
                if folded(self.renames[old]) != word and not is_benign(known[word]):
                    raise FlowlabError(
                        f"No class is called {old!r}. Did you mean {known[word]!r}? Correct the name, or "
                        "leave it out."
                    )
        if absent:
            log.warning(
                f"No class is called {first_few(map(repr, absent), 4)}, so that name changes nothing."
            )

    def then(self, later: "LabelMap") -> "LabelMap":
        return LabelMap({**later.renames, **{old: later.apply(new) for old, new in self.renames.items()}})

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        return {folded(old): new for old, new in self.renames.items()}


@dataclass
class Taxonomy:
    """`families` maps each class to its family; `spellings` maps each folded spelling to its class."""

    families: dict[str, str] = field(default_factory=lambda: {BENIGN: BENIGN})
    spellings: dict[str, str] = field(default_factory=lambda: {"benign": BENIGN, "normal": BENIGN})
    unlabelled: set[str] = field(default_factory=set)  # folded spellings that a label map calls unknown

    def renamed(self, names: LabelMap) -> "Taxonomy":
        """Old names become spellings of the new. A merged class keeps a family that all its parts had."""
        result, parts = Taxonomy(), dict[str, set[str]]()
        for name, family in self.families.items():
            parts.setdefault(names.apply(name), set()).add(names.apply(name) if family == name else family)
        for name in (*parts, *names.renames.values()):
            if not (result.canonical(name) or (name == "unknown" and name not in self.families)):
                shared = parts.get(name, ())
                result.add(name, min(shared) if len(shared) == 1 else self.families.get(name, name))
        meanings = {old: names.apply(name) for old, name in self.spellings.items()}
        for old, new in (meanings | {folded(old): new for old, new in names.renames.items()}).items():
            if listed := result.canonical(new):
                result.spellings[old] = listed
            else:
                result.spellings.pop(old, None)
                result.unlabelled.add(old)
        return result

    def canonical(self, spelling: str) -> str | None:
        """The class that this taxonomy lists under a spelling, or None."""
        return self.spellings.get(folded(spelling))

    def classes_of(self, labels: Sequence[str], benign: Collection[str] = ()) -> list[str | None]:
        """What each of a column's distinct labels means, or None where it is no label.

        A class that the taxonomy lacks goes by the first of its spellings.
        """
        is_binary = all(folded(label) in _NO | _YES or is_unlabelled(label) for label in labels)
        first_spelling = {folded(label): label.strip() for label in reversed(labels)}
        stated = [*benign, *(word for word, name in self.spellings.items() if name == BENIGN)]

        def class_of(label: str) -> str | None:
            listed = self.canonical(label)
            if folded(label) in self.unlabelled:
                return None
            if folded(label) in map(folded, benign) or (not listed and is_benign(label, stated)):
                return BENIGN
            if listed or is_unlabelled(label):
                return listed
            if is_binary:
                return self.canonical(ANY_ATTACK) or ANY_ATTACK
            return first_spelling[folded(label)]

        return [class_of(label) for label in labels]

    def refinements(self, names: Sequence[str]) -> Iterator[tuple[int, int]]:
        """The places of each broad class, a family or plain "attack", and of each class that it takes in."""
        families = [folded(self.families.get(name, name)) for name in names]
        known = set(map(folded, self.families.values()))
        for broad, word in enumerate(map(folded, names)):
            is_any = word in _BROADEST_WORDS
            if is_any or (word in known and word not in self.spellings):
                for narrow, name in enumerate(names):
                    if narrow != broad and name != BENIGN and (is_any or families[narrow] == word):
                        yield broad, narrow

    def add(self, name: str, family: str) -> None:
        if name != BENIGN and folded(family) == folded(BENIGN):
            raise ValueError(f"{name!r} would be an attack. Make it an alias of {BENIGN} instead.")
        self.add_spelling(name, name)
        self.families[name] = family

    def add_spelling(self, spelling: str, name: str) -> None:
        if self.spellings.setdefault(folded(spelling), name) != name:
            raise ValueError(f"{spelling!r} already means {self.canonical(spelling)!r}. Use one name for it.")
