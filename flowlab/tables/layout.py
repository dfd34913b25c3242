"""Where a delimited file's header is, and what divides its cells. Light enough for `build` to import."""

import codecs
import csv
import re
from collections import Counter
from typing import NamedTuple

from flowlab.base.errors import FlowlabError
from flowlab.tables.cells import SAMPLE_ROWS, UnknownKind
from flowlab.tables.files import TableFile

_SAMPLE_BYTES = 1 << 18
_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"[-+(\u2212]?(\d[\d.,'\xa0\u202f]*|\.\d+)(e[-+]?\d+)?[-)]?|[-+]?inf(inity)?|nan", re.I)
_NFDUMP_TEXT = re.compile(rb"^[^,;\n]* Src IP Addr:Port ", re.M)
_LONGEST_TITLE = 4  # words
_SUMMARY_ROWS = 3  # below the flows of nfdump, however few those are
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
        raise UnknownKind(file, "it is not UTF-8 text")
    if start.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"<?xml", b"<!DOCTYPE", b"<html")):
        raise UnknownKind(file, "it is XML or a web page")
    if re.search(rb'^\{ ?"', start, re.M):
        raise UnknownKind(file, "it is JSON below other lines")
    if _NFDUMP_TEXT.search(start):
        raise FlowlabError(f"{file} is nfdump's text for the screen. Write it again with nfdump -o csv.")
    lines = start.splitlines(keepends=True)[: -1 if len(start) == _SAMPLE_BYTES else None][:SAMPLE_ROWS]
    is_zeek = any(line.removeprefix(codecs.BOM_UTF8).startswith(_ZEEK_FIELDS) for line in lines)
    marks = [mark for mark in _DELIMITERS if mark.encode() in start] or [","]
    layouts = [_zeek_layout(lines)] if is_zeek else [_layout(lines, mark) for mark in marks]
    found = [layout for layout in layouts if layout]
    if not found:
        raise FlowlabError(f"{file} holds no table: no line of column names was found at its start.")
    layout = max(found, key=_plausibility)
    if not any(line.count(b'"') % 2 for line in lines):  # or else lines are not rows
        _check_is_table(file, layout)
    return layout


def _check_is_table(file: TableFile, layout: TextLayout) -> None:
    """What is wrong with most rows is wrong with the file, and no row's fault."""
    width, rows = len(layout.header), [row for row in layout.sample if not row[0].startswith("#")]
    if width == 1 and len(layout.header[0].split()) > _LONGEST_TITLE:
        raise UnknownKind(file, "it is plain text, or has only spaces between its columns")
    misfits = sum(len(row) != width for row in rows)
    if 1 < misfits == len(rows) or 2 * misfits > len(rows) + _SUMMARY_ROWS:
        raise UnknownKind(file, f"most rows do not have the {width} cells of row {layout.first_row - 1}")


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
    if has_header or (len(header) > 2 and rows[top] == list(map(str, range(len(header))))):
        top += 1
    sample = [row for row in rows[top:] if any(row)]
    if sample:  # some writers end every row but the header with a delimiter
        width = Counter(map(len, sample)).most_common(1)[0][0]
        if not any(any(row[len(header) :]) for row in sample):
            header += [""] * (width - len(header))
    offset = sum(map(len, lines[:top]))
    if not offset and lines[0].startswith(codecs.BOM_UTF8):
        offset = len(codecs.BOM_UTF8)
    return TextLayout(delimiter, header, sample, offset, top + 1, has_spaced_labels=is_spaced)


def _zeek_layout(lines: list[bytes]) -> TextLayout:
    rows = [_cells(_divided(line, "\t"), "\t") for line in lines]
    top = next(number for number, row in enumerate(rows) if row[:1] == ["#fields"]) + 1
    header = rows[top - 1][1:]
    if b"".join(lines[top : top + 1]).startswith(b"#types"):
        top += 1
    sample = [row for row in rows[top:] if any(row) and not row[0].startswith("#")]
    offset = sum(map(len, lines[:top]))
    return TextLayout("\t", header, sample, offset, top + 1, is_zeek=True, has_spaced_labels=True)


def _cells(line: bytes, delimiter: str) -> list[str]:
    text = line.decode("utf-8-sig", errors="replace")[: csv.field_size_limit()]
    return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])]
