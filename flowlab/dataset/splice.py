"""Swap the last columns of a Parquet file without decoding the others.

Encoding 80 columns again takes ten times as long as labelling them. A Parquet file is its column chunks,
one after another, and a footer that says where each one is. No library joins files by column, so this edits
the footer, which is parquet.thrift's FileMetaData in Thrift's compact protocol.
"""

import io
from typing import Any

_MAGIC = b"PAR1"
_TRAILER = 8  # the footer's length, and the magic

# Field numbers in parquet.thrift.
_SCHEMA, _ROW_GROUPS = 2, 4  # FileMetaData
_COLUMNS, _GROUP_SIZE, _GROUP_ROWS, _GROUP_STORED_SIZE = 1, 2, 3, 6  # RowGroup
_CHUNK_OFFSET, _METADATA = 2, 3  # ColumnChunk
_SIZE, _STORED_SIZE, _DATA_PAGE, _DICTIONARY_PAGE = 6, 7, 9, 11  # ColumnMetaData

# Types of the compact protocol. Parquet's footer has no sets or maps.
_STOP, _TRUE, _FALSE, _BYTE, _DOUBLE, _BINARY, _LIST, _STRUCT = 0, 1, 2, 3, 7, 8, 9, 12
_LONG_LIST = 15


class _Struct(dict[int, Any]):
    """Values by field number. A list is its elements' type, then the elements."""

    def __init__(self) -> None:
        self.types: dict[int, int] = {}


def with_last_columns(file: memoryview, replacement: memoryview) -> list[memoryview | bytes] | None:
    """The pieces of `file` with its last columns swapped for all those of `replacement`.

    None unless both are plain: one row group of the same rows, the same types, and nothing but column chunks.
    """
    footer, new_footer = _footer(file), _footer(replacement)
    group, new_group = _only_row_group(footer, file), _only_row_group(new_footer, replacement)
    if group is None or new_group is None or group[_GROUP_ROWS] != new_group[_GROUP_ROWS]:
        return None
    chunks, new_chunks = group[_COLUMNS][1], new_group[_COLUMNS][1]
    if footer[_SCHEMA][1][-len(new_chunks) :] != new_footer[_SCHEMA][1][1:]:
        return None
    kept_bytes = sum(chunk[_METADATA][_STORED_SIZE] for chunk in chunks[: -len(new_chunks)])
    for chunk in new_chunks:
        if chunk[_CHUNK_OFFSET]:  # deprecated, and 0 from recent writers
            chunk[_CHUNK_OFFSET] += kept_bytes
        for page in chunk[_METADATA].keys() & {_DATA_PAGE, _DICTIONARY_PAGE}:
            chunk[_METADATA][page] += kept_bytes
    chunks[-len(new_chunks) :] = new_chunks
    group[_GROUP_SIZE] = sum(chunk[_METADATA][_SIZE] for chunk in chunks)
    group[_GROUP_STORED_SIZE] = kept_bytes + new_group[_GROUP_STORED_SIZE]
    encoded = _encode(_STRUCT, footer)
    return [
        file[: len(_MAGIC) + kept_bytes],
        replacement[len(_MAGIC) : _footer_start(replacement)],
        encoded + len(encoded).to_bytes(4, "little") + _MAGIC,
    ]


def _footer_start(file: memoryview) -> int:
    return len(file) - _TRAILER - int.from_bytes(file[-_TRAILER : -len(_MAGIC)], "little")


def _footer(file: memoryview) -> _Struct:
    footer: _Struct = _decode(_STRUCT, io.BytesIO(file[_footer_start(file) :]))
    return footer


def _only_row_group(footer: _Struct, file: memoryview) -> _Struct | None:
    """Page indexes and Bloom filters lie outside the chunks, and hold offsets of their own."""
    groups: list[_Struct] = footer[_ROW_GROUPS][1]
    if len(groups) != 1 or not groups[0][_GROUP_ROWS]:
        return None
    return groups[0] if groups[0].get(_GROUP_STORED_SIZE) == _footer_start(file) - len(_MAGIC) else None


def _decode(kind: int, stream: io.BytesIO) -> Any:
    """Integers are the types that are not named."""
    if kind == _STRUCT:
        struct, field = _Struct(), 0
        while (header := stream.read(1)[0]) != _STOP:
            field = field + (header >> 4) if header >> 4 else _unzigzag(_read_varint(stream))
            kind = struct.types[field] = header & 0xF
            struct[field] = kind if kind in (_TRUE, _FALSE) else _decode(kind, stream)
        return struct
    if kind == _LIST:
        size, kind = divmod(stream.read(1)[0], 16)
        return kind, [
            _decode(kind, stream) for _ in range(_read_varint(stream) if size == _LONG_LIST else size)
        ]
    if kind == _BINARY:
        return stream.read(_read_varint(stream))
    if kind in (_TRUE, _FALSE, _BYTE, _DOUBLE):
        return stream.read(8 if kind == _DOUBLE else 1)
    return _unzigzag(_read_varint(stream))


def _encode(kind: int, value: Any) -> bytes:
    if kind == _STRUCT:
        pieces, previous = [], 0
        for field, member in value.items():
            kind, step, previous = value.types[field], field - previous, field
            pieces.append(bytes([step << 4 | kind]) if 0 < step < 16 else bytes([kind]) + _varint(2 * field))
            pieces.append(b"" if kind in (_TRUE, _FALSE) else _encode(kind, member))
        return b"".join(pieces) + bytes([_STOP])
    if kind == _LIST:
        kind, items = value
        size = _varint(len(items)) if len(items) >= _LONG_LIST else b""
        header = bytes([min(len(items), _LONG_LIST) << 4 | kind]) + size
        return header + b"".join(_encode(kind, item) for item in items)
    if isinstance(value, bytes):
        return _varint(len(value)) + value if kind == _BINARY else value
    return _varint(value << 1 ^ value >> 63)


def _read_varint(stream: io.BytesIO) -> int:
    number = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _unzigzag(number: int) -> int:
    return number >> 1 ^ -(number & 1)
