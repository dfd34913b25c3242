"""The compiled reader against Python's own `float`."""

import random
import struct

import pytest

from flowlab.dataset.source import open_source
from flowlab.tables import readers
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
