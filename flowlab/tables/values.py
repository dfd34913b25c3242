"""Cells become numbers, words and truth values. A cell that cannot raises `BadRow`."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.times import PER_SECOND
from flowlab.schema.protocols import NUMBERS, protocol_number
from flowlab.tables.cells import MISSING, BadRow
from flowlab.tables.files import MemoryTable, TableFile

Column: TypeAlias = pa.ChunkedArray

UNIT = re.compile(" ?[mun\u00b5]?s$")  # at the end of a span of time

_EXACT = 2**53  # a double holds every whole number up to this
_SCALES = {"K": "e3", "M": "e6", "G": "e9", "T": "e12"}  # as in nfdump's 1.2 M
_OTHER_MARK = {".": ",", ",": "."}
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)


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


def numbers(column: Column, title: str, decimal: str = ".") -> Column:
    if not is_text(column):
        return column.cast(pa.float64(), safe=False)
    text = present(column)
    if decimal == ".":
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            pass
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
    cure = "Correct it, or leave the column out with --ignore-column."
    return strictly(lambda part: part.cast(pa.float64()), plain, text, f"in {title} is not a number. {cure}")


def seconds(column: Column, title: str, decimal: str) -> Column:
    """Of cells that each name their unit. Only 0 needs none."""
    text = pc.replace_substring(present(column), "\u00b5", "u")
    amounts = numbers(pc.replace_substring_regex(text, UNIT.pattern, ""), title, decimal)
    units = pc.replace_substring_regex(text, "^.*[^muns]", "")
    per_second = each_distinct(units, PER_SECOND.get, pa.float64())
    lacks_unit = pc.and_(per_second.is_null(), pc.not_equal(amounts, 0))
    refuse(lacks_unit, text, f"in {title} lacks a unit, though other cells have one. Add s, ms, us or ns.")
    return pc.divide(amounts, per_second.fill_null(1))


def counts(column: Column) -> Column:
    """Whole numbers as integers. Fractions, as in a scaled copy, and numbers past 53 bits stay doubles."""
    with suppress(pa.ArrowInvalid):
        whole = column.cast(pa.int64())
        if all(abs(extreme or 0) <= _EXACT for extreme in pc.min_max(whole).as_py().values()):
            return whole
    return column


def protocol_or_none(cell: object) -> int | None:
    with suppress(ValueError):
        return protocol_number(str(cell).strip().removesuffix(".0"))
    return None


def protocols(column: Column, title: str, *, strict: bool) -> Column:
    """Unless strict, a name that stands for no one IP protocol, such as Argus's 'arp' and 'unas', is null."""
    found = each_distinct(column, protocol_or_none, pa.int64())
    if strict and found.null_count:
        problem = f"in {title} is not an IP protocol's name or number. Correct it, or empty the cell."
        refuse(pc.and_(found.is_null(), present(column).is_valid()), column, problem)
    return found


def undotted_icmp(ports: Column, protocol: Column) -> Column:
    """ICMP's type.code becomes 256 * type + code, as NetFlow has it."""

    def as_port(cell: str) -> str:
        found = re.fullmatch(r"(1?\d?\d|2[0-5]\d)\.(\d{1,3})", cell.strip())
        return str(256 * int(found[1]) + int(found[2])) if found else cell

    text, is_icmp = ports.cast(pa.string()), pc.is_in(protocol, pa.array([NUMBERS["icmp"], NUMBERS["icmp6"]]))
    return pc.coalesce(each_distinct(pc.if_else(is_icmp, text, None), as_port, pa.string()), text)


def truths(column: Column, title: str) -> Column:
    text = present(column)
    answers = each_distinct(text, lambda word: _TRUTH.get(word.lower()), pa.bool_())
    refuse(pc.and_(answers.is_null(), text.is_valid()), text, f"in {title} is neither true nor false.")
    return answers


def each_distinct(column: Column, convert: Callable[[Any], Any], result: pa.DataType) -> Column:
    """Call `convert` once for each distinct value, not once for each row."""
    coded = column.dictionary_encode().combine_chunks()
    converted = pa.array([convert(value) for value in coded.dictionary.to_pylist()], result)
    return pa.chunked_array([converted.take(coded.indices)])


def strictly(convert: Callable[[Column], Column], column: Column, shown: Column, problem: str) -> Column:
    """Convert a column, or find the first row that fails by halving."""
    try:
        return convert(column)
    except pa.ArrowInvalid:
        low, high = 0, len(column)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            convert(column[low:middle])
            low = middle
        except pa.ArrowInvalid:
            high = middle
    raise bad_cell(shown, low, problem)


def refuse(is_bad: Column, shown: Column, problem: str) -> None:
    if pc.any(is_bad).as_py():
        raise bad_cell(shown, int(np.argmax(is_bad.fill_null(False).to_numpy())), problem)


def bad_cell(column: Column, index: int, problem: str) -> BadRow:
    return BadRow(index, f"{str(column[index].as_py())[:60]!r} {problem}")


def decimal_mark(file: TableFile | MemoryTable, delimiter: str, sample: Iterable[str]) -> str:
    """The first rows decide. A value such as 1,234 can be read both ways, and decides nothing."""
    cells = {cell for cell in sample if "," in cell or "." in cell}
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
            f"{file} has the value {doubtful[0]}, whose mark may divide decimals or thousands. "
            "Name the decimal mark with --decimal point or --decimal comma."
        )
    return "."
