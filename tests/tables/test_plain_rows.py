"""The compiled reader against Python's own `float`."""

import random
import struct

import pytest

from flowlab.sources.source import open_source
from flowlab.tables import delimited, readers
from flowlab.tables.delimited import BadRow
from flowlab.tables.layout import Layout
from flowlab.tables.plain_rows import plain_cells
from flowlab.tables.values import Number
from tests.support import REAL_DATA, needs_real_data

LAYOUT = Layout(",", ["number", "unread", "text"], [], 0, 2)


def parse(text, number=None):
    table = plain_cells(text.encode(), LAYOUT, {0: number or Number(), 2: None})
    return table and list(table.to_pydict().values())


def test_decimals_are_rounded_correctly():
    rng = random.Random(0)
    cells = [
        "0",
        "-0.0",
        ".5",
        "5.",
        "1.64E+07",
        "Infinity",
        " 7 ",
        "9007199254740993",
        "0.1234567890123456789012",
    ]
    for _ in range(20_000):
        digits = str(rng.randrange(10 ** rng.randint(14, 19)))
        point = rng.randint(0, len(digits))
        tie = f"{rng.randrange(2**51, 2**53)}.{rng.choice(['5', '25', '75', '50'])}"
        cells += [f"{digits[:point]}.{digits[point:]}", repr(-rng.random() * 10 ** rng.randint(-5, 9)), tie]
    numbers, _ = parse("".join(f"{cell},x,y\n" for cell in cells))
    assert [struct.pack("d", each) for each in numbers] == [struct.pack("d", float(cell)) for cell in cells]


def test_gaps_units_and_counts():
    text = "199800,,caf\xe9\r\n,x,\r\n0x1f,x, b\r\n-,x,c"
    assert parse(text, Number(divisor=1e6)) == [[0.1998, None, 31e-6, None], ["caf\xe9", "", " b", "c"]]
    assert repr(parse(text, Number(is_count=True))[0]) == "[199800, None, 31, None]"
    assert repr(parse("1,x,y\n1.5,x,y\n", Number(is_count=True))[0]) == "[1.0, 1.5]"


@pytest.mark.parametrize("row", ["1,x", "1,x,y,z", "", '1,"x,y"', '1,x,"y"', "1,x\r,y", "1,x,y\r2,x,y"])
def test_an_irregular_row_is_left_to_the_careful_reader(row):
    assert parse(f"100,x,y\n{row}\n100,x,y\n") is None


@needs_real_data
@pytest.mark.parametrize(
    "name", ["cicids2017/improved", "cicids2017/original/trafficlabelling-friday.csv", "unsw-nb15"]
)
def test_published_files_read_the_same_as_through_arrow(name, monkeypatch):
    through_arrow = open_source(REAL_DATA / name).table.to_pandas()
    monkeypatch.setattr(readers, "_WORTH_A_KERNEL", 0)
    assert open_source(REAL_DATA / name).table.to_pandas().equals(through_arrow)


def test_any_short_cell_is_read_as_python_reads_it_or_refused():
    rng = random.Random(1)
    for _ in range(1500):
        cell = "".join(rng.choices("0123456789" * 2 + "...-/:\xb0", k=rng.randint(1, 11)))
        rows = f"12,x,y\n{cell},x,y\n3.5,x,y\n"
        try:
            wanted = None if cell == "-" else float(cell)
        except ValueError:
            with pytest.raises(BadRow):
                parse(rows)
        else:
            assert repr(parse(rows)[0]) == repr([12.0, wanted, 3.5]), cell


@pytest.mark.parametrize("rows", [1, 63, 64, 65, 200])
def test_cells_of_any_size_land_in_their_rows(rows):
    rng = random.Random(rows)
    numbers = [round(rng.random() * 10 ** rng.randint(0, 12), rng.randint(0, 5)) for _ in range(rows)]
    words = ["w" * rng.choice([0, 1, 7, 8, 9, 150]) for _ in range(rows)]
    ends = rng.choices(["\n", "\r\n"], k=rows)
    lines = map("{},{},{}{}".format, numbers, reversed(words), words, ends)
    assert parse("".join(lines)) == [numbers, words]


@pytest.mark.parametrize("worth_a_kernel", [0, 1 << 24])
def test_a_huge_count_and_a_fraction_may_lie_in_different_blocks(tmp_path, monkeypatch, worth_a_kernel):
    monkeypatch.setattr(readers, "_WORTH_A_KERNEL", worth_a_kernel)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1)
    (tmp_path / "a.csv").write_text(f"dst_port,fwd_byte_count\n80,{2**54}\n80,1.5\n80,7\n")
    assert open_source(tmp_path / "a.csv").table["fwd_byte_count"].to_pylist() == [2**54, 1.5, 7]


@pytest.mark.parametrize("rows", ["1,x\n2,x,y,z\n", "1,x,y,z\n2,x\n", "1\n2,y\n1,x,y,2,x,y\n"])
@pytest.mark.parametrize("before", [0, 63])
def test_ragged_rows_whose_cells_add_up_are_irregular(rows, before):
    assert parse("100,x,y\n" * before + rows) is None
