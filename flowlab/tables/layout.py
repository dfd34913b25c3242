"""Where a delimited file's header is, and what divides its cells. Light enough for `build` to import."""

import codecs
import csv
import re
from collections import Counter
from typing import NamedTuple

from flowlab.base.errors import FlowlabError
from flowlab.tables.cells import SAMPLE_ROWS
from flowlab.tables.files import TableFile

_SAMPLE_BYTES = 1 << 18
_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"[-+(\u2212]?(\d[\d.,'\xa0\u202f]*|\.\d+)(e[-+]?\d+)?[-)]?|[-+]?inf(inity)?|nan", re.I)
_NFDUMP_TEXT = re.compile(rb"^Date (flow start|first seen)\s[^,;\n]*Addr:Port", re.M)
_ZEEK_FIELDS = b"#fields\t"


class TextLayout(NamedTuple):
    delimiter: str
    header: list[str]  # as written, but trimmed; all empty when the file has no header
    sample: list[list[str]]  # the first rows of data
    offset: int  # bytes before the first row of data
    first_row: int  # that row's number, counting from 1 as an editor does
    is_zeek: bool = False
    has_spaced_labels: bool = False

    def divided(self, text: bytes) -> bytes:
        return _divided(text, self.delimiter) if self.has_spaced_labels else text


def tidy(name: str) -> str:
    """A column name without case, spaces or punctuation: ' Flow Bytes/s' is `flow_bytes_s`."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _divided(text: bytes, delimiter: str) -> bytes:
    """IoT-23 added its labels to Zeek's logs after three spaces, which copies saved as CSV still have."""
    return text.replace(b"   ", delimiter.encode())


def find_layout(file: TableFile) -> TextLayout:
    """Passes over a byte-order mark, titles and blank rows."""
    with file.open() as stream:
        start = stream.read(_SAMPLE_BYTES)
    if b"\0" in start:
        cure = "Give a capture to `flowlab build`, unpack an archive, or save a table as 'CSV UTF-8'."
        raise FlowlabError(f"{file} is not UTF-8 text. {cure}")
    if _NFDUMP_TEXT.search(start):
        raise FlowlabError(f"{file} is nfdump's text for the screen. Write it again with nfdump -o csv.")
    lines = start.splitlines(keepends=True)[: -1 if len(start) == _SAMPLE_BYTES else None][:SAMPLE_ROWS]
    is_zeek = any(line.removeprefix(codecs.BOM_UTF8).startswith(_ZEEK_FIELDS) for line in lines)
    marks = [mark for mark in _DELIMITERS if mark.encode() in start] or [","]
    layouts = [_zeek_layout(lines)] if is_zeek else [_layout(lines, mark) for mark in marks]
    found = [layout for layout in layouts if layout]
    if not found:
        raise FlowlabError(f"{file} holds no table: no line of column names was found at its start.")
    return max(found, key=_plausibility)


def _plausibility(layout: TextLayout) -> tuple[bool, int]:
    """Decimal commas also cut a row into pieces, but the other delimiter then shows inside them."""
    first = layout.header if any(layout.header) else layout.sample[0]
    return not any(";" in cell or "\t" in cell for cell in first), len(first)


def _layout(lines: list[bytes], delimiter: str) -> TextLayout | None:
    is_spaced = b"tunnel_parents   label" in b"".join(lines[:1])
    rows = [_cells(_divided(line, delimiter) if is_spaced else line, delimiter) for line in lines]
    filled = [0 if row and row[0].startswith("# ") else sum(map(bool, row)) for row in rows]
    if not any(filled):
        return None
    top = next(number for number, count in enumerate(filled) if 2 * count > max(filled))
    has_header = 3 * sum(map(is_number, rows[top])) < filled[top]
    header = rows[top] if has_header else [""] * len(rows[top])
    # pandas numbers nameless columns, but a lone 0, or 0,1, is a packet's label.
    top += has_header or (len(header) > 2 and rows[top] == list(map(str, range(len(header)))))
    sample = [row for row in rows[top:] if any(row)]
    if sample:  # some writers end every row but the header with a delimiter
        width = Counter(map(len, sample)).most_common(1)[0][0]
        if not any(any(row[len(header) :]) for row in sample):
            header += [""] * (width - len(header))
    offset = sum(map(len, lines[:top])) or len(codecs.BOM_UTF8) * lines[0].startswith(codecs.BOM_UTF8)
    return TextLayout(delimiter, header, sample, offset, top + 1, has_spaced_labels=is_spaced)


def _zeek_layout(lines: list[bytes]) -> TextLayout:
    rows = [_cells(_divided(line, "\t"), "\t") for line in lines]
    top = next(number for number, row in enumerate(rows) if row[:1] == ["#fields"]) + 1
    header = rows[top - 1][1:]
    top += b"".join(lines[top : top + 1]).startswith(b"#types")
    sample = [row for row in rows[top:] if any(row) and not row[0].startswith("#")]
    offset = sum(map(len, lines[:top]))
    return TextLayout("\t", header, sample, offset, top + 1, is_zeek=True, has_spaced_labels=True)


def _cells(line: bytes, delimiter: str) -> list[str]:
    text = line.decode("utf-8-sig", errors="replace")[: csv.field_size_limit()]
    return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])]
