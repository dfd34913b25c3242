"""Flows that can be handed on: addresses under Crypto-PAn, and no column that gives one, or a name, away."""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.dataset.entries import Settings
from flowlab.exports.cryptopan import KEY_BYTES, pseudonyms
from flowlab.labels.language.load import shipped_packs
from flowlab.schema import addresses
from flowlab.schema.columns import BASE_IDENTIFIERS, FEATURE_NAMES, FEATURE_SETS, LABEL_COLUMNS
from flowlab.truth.packs import load_pack

# Only what is known to be safe stays. A name's length and entropy would pick it out of a list of names,
# and a JA4 or a VLAN tells of the site's software and layout.
_SAFE_SETS = ("cic", "sequence", "tcp-flags", "ip", "zeek", "netflow", "context")
_SAFE_NUMBERS = frozenset(
    {
        *BASE_IDENTIFIERS,
        *FEATURE_NAMES,
        *(feature.name for name in _SAFE_SETS for feature in FEATURE_SETS[name]),
        *LABEL_COLUMNS,
    }
    - {"capture", "rule"}
)
_ADDRESSES, _CLASSES = ("src_ip", "dst_ip"), ("label", "family")
_METERS_WORDS = ("end_reason", "conn_state", "history")

_ADDRESS_IN_TEXT = re.compile(
    r"""(?<!\d) \d{1,3} (?: (?:[._-]|\[\.\]) \d{1,3} ){3} (?!\d)  # IPv4, also as 10_0_0_1 or 10[.]0[.]0[.]1
    | (?<![g-z]) [0-9a-f]{1,4} :: (?: [0-9a-f]{1,4} (?![g-z]) | (?!\w) )  # IPv6, shortened
    | (?: [0-9a-f]{1,4} [:-] ){5,} [0-9a-f]{1,4}  # IPv6 in full, or a MAC address""",
    re.IGNORECASE | re.VERBOSE,
)
_DOMAIN_IN_TEXT = re.compile(r"(?:[\w-]+(?:\.|\[\.\]))+[^\W\d_]{2,}")
_WORD = re.compile(r"[^\W\d_]+|\d+")
# A host set of such a name is a part in any testbed, and gives no machine away.
_ROLE = re.compile("(attacker|victim|target|server|client|bot|botnet|scanner|web|ssh|ftp|dns|benign)s?")
_LONGEST_KEY_FILE = 1024
_MAKE_KEY = 'Make one with: python -c "import secrets; print(secrets.token_hex(32))" > FILE'


def read_key(key: bytes | StrPath) -> bytes:
    """No message repeats the argument, which may be the key itself, typed where a file's name belongs."""
    if not isinstance(key, bytes):
        if not os.path.exists(key) or os.path.isdir(key):  # noqa: PTH110, PTH112 (Path raises on a long name)
            raise FlowlabError(
                f"--anonymize takes the name of a key file, and there is no such file. {_MAKE_KEY}"
            )
        with Path(key).open("rb") as file:
            key = file.read(_LONGEST_KEY_FILE)
    if len(key) != KEY_BYTES:
        try:
            key = bytes.fromhex(key.decode("utf-8-sig"))
        except ValueError:
            key = b""
    if len(key) != KEY_BYTES:
        raise FlowlabError(
            f"The key for --anonymize must be 64 hex digits in UTF-8, or exactly 32 bytes. {_MAKE_KEY}"
        )
    return key


def safe_columns(schema: pa.Schema, *, from_captures: bool) -> list[str]:
    """Another tool may have put any text, such as a 5-tuple, under one of our names."""
    texts = (*_ADDRESSES, *_CLASSES, *(_METERS_WORDS if from_captures else ()))
    return [
        field.name
        for field in schema
        if field.name in texts or (field.name in _SAFE_NUMBERS and _holds_numbers(field.type))
    ]


def safe_settings(settings: Settings) -> Settings:
    """Those that the type knows, less the feature sets whose columns are left out."""
    known = msgspec.convert(settings, Settings)
    if "features" in known:
        known["features"] = [name for name in known["features"] if name.partition(":")[0] in _SAFE_SETS]
    return known


def _holds_numbers(kind: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(kind.value_type if pa.types.is_list(kind) else kind))


class Anonymizer:
    """`hosts` are the names of the host sets in the dataset's pack. Threads may share it."""

    def __init__(self, key: bytes, hosts: Iterable[str]) -> None:
        self._key = key
        self._hosts = [host for host in hosts if not _ROLE.fullmatch(host.casefold())]

    def apply(self, table: pa.Table) -> pa.Table:
        """Puts pseudonyms in place of addresses. Dropping the unsafe columns is left to the caller."""
        for place, name in enumerate(table.schema.names):
            if name in _ADDRESSES:
                table = table.set_column(place, name, self._pseudonyms(table[place]))
            elif name in _CLASSES:
                for label in table[place].unique().drop_null().to_pylist():
                    self.check_class(str(label))
        return table

    def _pseudonyms(self, column: pa.ChunkedArray) -> pa.Array:
        """What is no address becomes null: other meters put MAC addresses and names here."""
        coded = column.cast(pa.string()).combine_chunks().dictionary_encode()
        without_zones = pc.replace_substring_regex(coded.dictionary, "%.*", "")
        packed, is_address = addresses.from_text(pc.utf8_trim_whitespace(without_zones))
        texts = addresses.to_text(pseudonyms(packed, self._key))
        return pc.if_else(is_address, texts, None).take(coded.indices)

    def check_class(self, label: str) -> None:
        """A class is the one free text that must stay, so one that names a machine stops the export."""
        if found := _ADDRESS_IN_TEXT.search(label):
            secret, rename = f"an address, {found[0]}", "the class"
        elif (found := _DOMAIN_IN_TEXT.search(label)) and not _is_published_class(label):
            secret, rename = f"what may be a host's name, {found[0]}", "the class"
        elif host := next((host for host in self._hosts if _words(host) in _words(label)), None):
            secret, rename = (
                f"a host's name, {host}",
                "the class (or the host set, if that name is no secret)",
            )
        else:
            return
        raise FlowlabError(
            f"The label {label!r} holds {secret}, which --anonymize would give away. In the pack, rename "
            f"{rename}, and run 'flowlab label'."
        )


@cache
def _is_published_class(label: str) -> bool:
    """Such as CTU-13's NSIS.ay, which only looks like a host's name."""
    return any(load_pack(name).taxonomy.canonical(label) for name in shipped_packs())


def _words(text: str) -> str:
    """Spaced so that one text is in another only as whole words."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "
