"""An .xlsx workbook's sheet as CSV, so that it meets the same parser. Each row keeps its number."""

import csv
import io
import warnings
import zipfile
from datetime import datetime, time
from typing import IO, Any

import openpyxl

from flowlab.base.errors import FlowlabError

_LARGEST = 50 * 10**6  # bytes of XML; in memory it takes about twelve times that
_DAMAGE = (zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError, OSError)


def sheet_as_csv(workbook: IO[bytes], name: str) -> bytes:
    sheet = _only_sheet(_loaded(workbook, name, values=False), name)
    cells = [cell for row in sheet.iter_rows() for cell in row]
    if struck := [cell.row for cell in cells if cell.value is not None and cell.font.strike]:
        raise FlowlabError(
            f"{name}, row {struck[0]} is struck through. Remove the row, or the line through it."
        )
    if formulas := [cell.coordinate for cell in cells if cell.data_type == "f"]:
        sheet = _loaded(workbook, name, values=True)[sheet.title]
        if all(sheet[each].value is None for each in formulas):
            raise FlowlabError(
                f"{name} has formulas without results, as in {formulas[0]}. Save it from a spreadsheet."
            )
    rows = [[_shown(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows()]
    # Only downward: a title that is merged across the page is not the value of each column.
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _loaded(workbook: IO[bytes], name: str, *, values: bool) -> Any:
    try:
        if sum(each.file_size for each in zipfile.ZipFile(workbook).infolist()) > _LARGEST:
            raise FlowlabError(f"{name} is too large to read as a workbook. Save the sheet as 'CSV UTF-8'.")
        with warnings.catch_warnings(action="ignore"):  # about styles and other parts that hold no cells
            return openpyxl.load_workbook(workbook, data_only=values, keep_links=False)
    except _DAMAGE as error:
        raise FlowlabError(
            f"{name} cannot be read as a workbook ({error}). Save it without a password, or as 'CSV UTF-8'."
        ) from error


def _only_sheet(book: Any, name: str) -> Any:
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    filled = [sheet for sheet in visible if any(cell is not None for row in sheet.values for cell in row)]
    filled = [sheet for sheet in filled if _has_table(sheet)] or filled
    if len(filled) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in filled)
        raise FlowlabError(
            f"{name} has several sheets ({titles}). Hide all but the one to read, and save it."
        )
    if not filled:
        raise FlowlabError(f"{name} holds no table: its sheets are empty.")
    return filled[0]


def _has_table(sheet: Any) -> bool:
    """Lines of notes are none."""
    return any(len(row) - row.count(None) > 1 for row in sheet.values)


def _shown(value: object, number_format: str) -> str:
    """A time is as exact as the cell shows it, unless it holds more: 10:00 stands for a whole minute."""
    if not isinstance(value, datetime | time):
        return "" if value is None else " ".join(str(value).splitlines())
    shows = number_format.lower()
    if isinstance(value, datetime) and value.time() == time() and "h" not in shows:
        return value.date().isoformat()
    exactness = "seconds" if value.second or ":s" in shows else "minutes"
    return value.isoformat(timespec="milliseconds" if value.microsecond else exactness).replace("T", " ")
