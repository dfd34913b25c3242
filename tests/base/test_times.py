"""The grammar of times, against the standard library's calendar."""

from datetime import UTC, datetime

import numpy as np
import pytest

from flowlab.base.times import SECOND, format_time, parse_time
from flowlab.tables.options import ReadOptions
from flowlab.tables.sheets import read_sheet

MINUTE = int(datetime(2017, 7, 4, 17, 10, tzinfo=UTC).timestamp()) * SECOND


@pytest.mark.parametrize(
    ("text", "seconds", "lasts"),
    [
        ("2017-07-04 17:10", 0, 60),
        ("201707041710", 0, 60),
        ("20170704171005", 5, 1),
        ("20170704T141005.25-0300", 5.25, 0.01),
        ("20170704", -(17 * 60 + 10) * 60, 86400),
        ("2017/7/4 19:10:05,5 +02:00", 5.5, 0.1),
        ("2017-07-04 17:10:05 UTC", 5, 1),
        ("04.07.2017 17:10", 0, 60),
        ("04/07/2017-17:10:05.5", 5.5, 0.1),
        ("4/7/17 5:10\u202fPM", 0, 60),
        ("04/07/2017 05:10:05 p.\xa0m.", 5, 1),
        ("04/07/2017 05:10:05 下午", 5, 1),
        ("2017/7/4 下午 5:10:05", 5, 1),
        ("04-Jul-2017 17:10", 0, 60),
        ("July 4, 2017 2:10 pm UTC-3", 0, 60),
        ("1499188205", 5, 1),
        ("1499188205.25", 5.25, 0.01),
        ("1499188205250", 5.25, 0.001),
        ("1499188205250000000.0", 5.25, 1e-9),
    ],
)
def test_a_time_lasts_as_long_as_its_last_unit(text, seconds, lasts):
    first, last = parse_time(text, UTC, day_first=True)
    assert (first - MINUTE, last + 1 - first) == (round(seconds * SECOND), round(lasts * SECOND))
    assert parse_time(format_time(first), None).first == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("201713041710", "not a real time"),
        ("2017070417", "could be a date or a count"),
        ("140720171710", "could be a date or a count"),
        ("040720171710", "could be a date or a count"),
        ("2.01707E+11", "lost digits"),
        ("04/07/2017 17:10", "day first or month first"),
        ("2017-07-04 17:10:05 CEST", "the word 'CEST'"),
        ("2017-07-04 17:10:65", "not a real time"),
        ("9999-01-01", "outside the years"),
    ],
)
def test_a_doubtful_time_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse_time(text, UTC)


@pytest.mark.parametrize(
    "style",
    [
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%dT%H:%M:%S.%f12345+02:00",
        "%d/%m/%Y %I:%M:%S %p",
        "%d/%m/%Y %H:%M",
        "%Y%m%d%H%M",
        "%Y%m%d%H%M%S",
        "%s.%f",
        "%s%f",
        "%s%f000.0",
    ],
)
def test_a_long_column_reads_as_its_cells_do(tmp_path, style):
    instants = 1.49e9 + np.random.default_rng(0).random(1200) * 3e6
    cells = [datetime.fromtimestamp(each, UTC).strftime(style) for each in instants]
    (tmp_path / "t.csv").write_text("when,what\n" + "".join(f"{cell},x\n" for cell in cells))
    bounds = read_sheet(tmp_path / "t.csv").times("when", ReadOptions(timezone="UTC"))
    assert bounds.tolist() == [list(parse_time(cell, UTC, day_first=True)) for cell in cells]
