"""Cells become numbers, words, labels and truth values. A cell that cannot becomes null."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.times import LATEST, PER_SECOND, SECOND
from flowlab.schema.classes import split_attempted
from flowlab.schema.protocols import NUMBERS, protocol_or_none
from flowlab.tables.cells import MISSING
from flowlab.tables.files import MemoryTable, TableFile
from flowlab.tables.formats import Format
from flowlab.tables.names import tidy
from flowlab.tables.write import FORMULA_START

Column: TypeAlias = pa.ChunkedArray

UNIT = re.compile(" ?[mun\u00b5]?s$")  # at the end of a span of time

_EXACT = 2**53  # a double holds every whole number up to this
_SCALES = {"K": "e3", "M": "e6", "G": "e9", "T": "e12"}  # as in nfdump's 1.2 M
_FLOAT = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_OTHER_MARK = {".": ",", ",": "."}
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)
_PLACEHOLDERS = {"needlabel", "needmanuallabel", "no_label"}  # what meters write before anyone labels
_FAILED_FORMULA = re.compile(r"#\S+[!?]|#NV|Err:\d+|\?+")  # such as #REF!, in any language
# An en dash, and what re-encoding has made of it in copies of CIC-IDS2017.
_DASH = re.compile(" (\u2013|\x96|\ufffd|\xef\xbf\xbd) ")
_WHOLE_NUMBER = re.compile(r"^(\d+)\.0$")  # as pandas writes 1 in a column with a gap
# CTU-13's prefix, and our own guard for spreadsheets.
_WRAPPING = re.compile(f"^(flow=|'(?={FORMULA_START}))")


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type))


def words(column: Column, no_values: Collection[str] = ("",)) -> Column:
    """Trimmed text, null where it is one of `no_values`."""
    trimmed = pc.utf8_trim_whitespace(column.cast(pa.string()))
    is_no_value = pc.is_in(trimmed, pa.array(no_values))
    return pc.if_else(is_no_value, None, trimmed) if pc.any(is_no_value).as_py() else trimmed


def present(column: Column) -> Column:
    """Trimmed text, null where it says in any way that there is no value."""
    return words(column, MISSING)


def numbers(column: Column, decimal: str = ".") -> Column:
    if not is_text(column):
        return column.cast(pa.float64(), safe=False)
    text = present(column)
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64())
    signed = pc.replace_substring(text, "\u2212", "-")
    thousands = f"[{_OTHER_MARK[decimal]}' \xa0\u202f]"
    is_grouped = pc.match_substring_regex(signed, rf"^[-+]?[1-9]\d?\d?({thousands}\d{{3}})+(\{decimal}\d*)?$")
    plain = pc.if_else(is_grouped, pc.replace_substring_regex(signed, thousands, ""), signed)
    if decimal == ",":  # a point that is left must fail, unless an exponent shows it to be a decimal mark
        plain = pc.replace_substring(pc.replace_substring_regex(plain, r"\.(\d*)$", r"?\1"), ",", ".")
    is_hexadecimal = pc.match_substring_regex(plain, "^0[xX][0-9a-fA-F]{1,13}$")  # as Argus writes some ports
    plain = pc.coalesce(pc.if_else(is_hexadecimal, plain, None).cast(pa.int64()).cast(pa.string()), plain)
    for letter, power in _SCALES.items():
        if pc.any(pc.ends_with(plain, f" {letter}")).as_py():
            plain = pc.replace_substring(plain, f" {letter}", power)
    return pc.if_else(pc.match_substring_regex(plain, _FLOAT), plain, None).cast(pa.float64())


def long_numbers(column: Column, decimal: str) -> Column:
    """Text as integers of up to 64 bits, or else as doubles."""
    with suppress(pa.ArrowInvalid):
        return present(column).cast(pa.int64())
    return numbers(column, decimal)


def seconds(column: Column, decimal: str) -> Column:
    """Of cells that each name their unit. Only 0 needs none."""
    text = pc.replace_substring(present(column), "\u00b5", "u")
    amounts = numbers(pc.replace_substring_regex(text, UNIT.pattern, ""), decimal)
    units = pc.replace_substring_regex(text, "^.*[^muns]", "")
    per_second = each_distinct(units, PER_SECOND.get, pa.float64())
    return pc.if_else(pc.equal(amounts, 0), amounts, pc.divide(amounts, per_second))


def counts(column: Column) -> Column:
    """Whole numbers as integers. Fractions, as in a scaled copy, and numbers past 53 bits stay doubles."""
    with suppress(pa.ArrowInvalid):
        whole = column.cast(pa.int64())
        if all(abs(extreme or 0) <= _EXACT for extreme in pc.min_max(whole).as_py().values()):
            return whole
    return column


def protocols(column: Column) -> Column:
    """What stands for no one IP protocol, such as Argus's 'arp', 'unas' and 2054, is null."""
    return each_distinct(column, protocol_or_none, pa.int64())


def undotted_icmp(ports: Column, protocol: Column) -> Column:
    """ICMP's type.code becomes 256 * type + code, as NetFlow has it."""

    def as_port(cell: str) -> str:
        found = re.fullmatch(r"(1?\d?\d|2[0-5]\d)\.(\d{1,3})", cell.strip())
        return str(256 * int(found[1]) + int(found[2])) if found else cell

    text, is_icmp = ports.cast(pa.string()), pc.is_in(protocol, pa.array([NUMBERS["icmp"], NUMBERS["icmp6"]]))
    return pc.coalesce(each_distinct(pc.if_else(is_icmp, text, None), as_port, pa.string()), text)


def truths(column: Column) -> Column:
    return each_distinct(present(column), lambda word: _TRUTH.get(word.lower()), pa.bool_())


class Labels(NamedTuple):
    written: Column  # as their makers wrote them, less what is not the class's name
    classes: Column  # the same, without what a failed formula left
    attempted: Column  # whether the label ended in ' - Attempted'


def labels(stored: Column, format: Format) -> Labels:
    def parts(cell: str) -> tuple[str | None, str | None, bool | None]:
        name, is_attempt = split_attempted(_DASH.sub(" - ", _WRAPPING.sub("", " ".join(cell.split()))))
        name = format.spellings.get(name) or _WHOLE_NUMBER.sub(r"\1", name)
        if name in MISSING and format.empty_label:
            name = format.empty_label
        if name in MISSING or tidy(name) in _PLACEHOLDERS:
            return None, None, None
        return (name, None, None) if _FAILED_FORMULA.fullmatch(name) else (name, name, is_attempt)

    kinds = pa.struct(zip(Labels._fields, (pa.string(), pa.string(), pa.bool_()), strict=True))
    return Labels(*each_distinct(stored.cast(pa.string()).fill_null(""), parts, kinds).flatten())


def utc_times(column: Column) -> Column:
    """Timestamps that have a zone, in nanoseconds. Those outside the years 1678 to 2261 are null."""
    ticks, step = column.cast(pa.int64()), SECOND // PER_SECOND[column.type.unit]
    fits = pc.less(pc.abs(ticks), LATEST // step)
    return pc.multiply(pc.if_else(fits, ticks, None), step).cast(pa.timestamp("ns", "UTC"))


def time_text(column: Column) -> Column:
    if pa.types.is_floating(column.type):  # digits past the microsecond are noise in a double
        whole = column.cast(pa.float64())
        column = pc.if_else(pc.is_finite(whole), whole, None).cast(pa.decimal128(38, 6), safe=False)
    return column.cast(pa.string()).fill_null("")


def each_distinct(column: Column, convert: Callable[[Any], Any], result: pa.DataType) -> Column:
    """Call `convert` once for each distinct value, not once for each row."""
    coded = column.dictionary_encode().combine_chunks()
    converted = pa.array([convert(value) for value in coded.dictionary.to_pylist()], result)
    return pa.chunked_array([converted.take(coded.indices)])


def counted(column: Column) -> Counter[Any]:
    """How often each value occurs, null too."""
    return Counter({each["values"]: each["counts"] for each in column.value_counts().to_pylist()})


def decimal_mark(file: TableFile | MemoryTable, delimiter: str, sample: Iterable[str], cure: str) -> str:
    """The first rows decide. A value such as 1,234 can be read both ways, and decides nothing."""
    cells = {cell for cell in sample if "," in cell or "." in cell}
    if delimiter != ";" and not any("," in cell for cell in cells):
        return "."
    votes, undecided = Counter[str](), []
    for mark in ",.":
        shape = re.compile(rf"[-+]?\d+(\{_OTHER_MARK[mark]}\d\d\d)*\{mark}\d+([eE][-+]?\d+)?")
        for cell in sorted(filter(shape.fullmatch, cells)):
            if re.fullmatch(rf"[-+]?[1-9]\d?\d?\{mark}\d\d\d", cell):
                undecided.append(cell)
            else:
                votes[mark] += 1
    if votes:
        return "," if votes[","] >= votes["."] else "."
    if any(re.fullmatch(r"[-+]?[1-9]\d?\d?(,\d\d\d){2,}", cell) for cell in cells):
        return "."
    doubtful = [cell for cell in undecided if "," in cell or delimiter == ";"]
    if doubtful:
        raise FlowlabError(
            f"{file} has the value {doubtful[0]}, which may be thousands or a fraction. {cure}"
        )
    return "."
