"""Labels as their makers wrote them, less what is not the class's name."""

import re

import pyarrow as pa

from flowlab.schema.classes import split_attempted
from flowlab.tables.cells import MISSING
from flowlab.tables.formats import Format
from flowlab.tables.names import tidy
from flowlab.tables.values import Column, each_distinct
from flowlab.tables.write import FORMULA_START

_PLACEHOLDERS = {"needlabel", "needmanuallabel", "no_label"}  # what meters write before anyone labels
# An en dash, and what re-encoding has made of it in copies of CIC-IDS2017.
_DASH = re.compile(" (\u2013|\x96|\ufffd|\xef\xbf\xbd) ")
_WHOLE_NUMBER = re.compile(r"^(\d+)\.0$")  # as pandas writes 1 in a column with a gap
# CTU-13's prefix, and our own guard for spreadsheets.
_WRAPPING = re.compile(f"^(flow=|'(?={FORMULA_START}))")


def split_labels(stored: Column, format: Format) -> tuple[Column, Column]:
    """Each row's class, and whether its label ended in ' - Attempted'. Both are null where there is none."""

    def class_name(text: str) -> str | None:
        name, _ = split_attempted(_DASH.sub(" - ", _WRAPPING.sub("", " ".join(text.split()))))
        name = _WHOLE_NUMBER.sub(r"\1", name)
        name = format.spellings.get(name, name)
        return format.empty_label if name in MISSING else None if tidy(name) in _PLACEHOLDERS else name

    def was_attempted(text: str) -> bool | None:
        return None if class_name(text) is None else split_attempted(_DASH.sub(" - ", text.strip()))[1]

    text = stored.cast(pa.string()).fill_null("").dictionary_encode()
    return each_distinct(text, class_name, pa.string()), each_distinct(text, was_attempted, pa.bool_())
