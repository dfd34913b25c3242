"""Flows that can be handed on: addresses under Crypto-PAn, and no column that gives one, or a name, away."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from yacryptopan import CryptoPAn

from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.features.catalogue import BASE_IDENTIFIERS, FEATURE_NAMES, FEATURE_SETS, LABEL_COLUMNS

KEY_BYTES = 32

# Only what is known to be safe stays. A name's length and entropy would pick it out of a list of names.
SAFE_COLUMNS = frozenset(
    {
        *BASE_IDENTIFIERS,
        *FEATURE_NAMES,
        *(feature.name for name in ("cic", "sequence") for feature in FEATURE_SETS[name]),
        *LABEL_COLUMNS,
    }
    - {"capture", "rule"}
)

_REMEMBERED = 2**20
_LONGEST_KEY_FILE = 1024
_ADDRESS_IN_TEXT = re.compile(
    r"(?<!\d)\d{1,3}([._-]\d{1,3}){3}(?!\d)|[0-9a-f]*(:[0-9a-f]*){2,}", re.IGNORECASE
)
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


class Anonymizer:
    def __init__(self, key: bytes) -> None:
        self._cipher = CryptoPAn(key)
        self._pseudonym = lru_cache(_REMEMBERED)(self._encrypt)

    def apply(self, table: pa.Table) -> pa.Table:
        """Puts pseudonyms in place of addresses. Dropping the unsafe columns is left to the caller."""
        for place, field in enumerate(table.schema):
            if field.name in ("src_ip", "dst_ip", "label", "family"):
                texts = table[place].cast(pa.string())
                distinct = texts.unique().drop_null()
                change = self._pseudonym if field.name.endswith("_ip") else _without_addresses
                changed = pa.array(map(change, distinct.to_pylist()), pa.string())
                table = table.set_column(place, field.name, changed.take(pc.index_in(texts, distinct)))
        return table

    def _encrypt(self, text: str) -> str | None:
        try:
            address = ip_address(text.strip())
        except ValueError:  # other meters put MAC addresses here
            return None
        address = getattr(address, "ipv4_mapped", None) or address
        return str(type(address)(self._cipher.anonymize_bin(int(address), address.version)))


def _without_addresses(label: str) -> str:
    """A label is the one free text that must stay, so one that names an address stops the export."""
    for found in _ADDRESS_IN_TEXT.finditer(label):
        for spelling in (re.sub("[_-]", ".", found[0]), found[0].strip(":"), found[0].partition(":")[2]):
            with suppress(ValueError):
                ip_address(spelling)
                raise FlowlabError(
                    f"The label {label!r} holds an address, which --anonymize would give away. Rename the "
                    "class in the pack, and run 'flowlab label'."
                )
    return label
