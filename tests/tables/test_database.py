import tempfile

import pytest

from flowlab.base.database import database, exact_path, quoted
from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import at_most


def test_names_and_paths_stay_text(tmp_path):
    name = 'a"; DROP TABLE b; --'
    (tmp_path / "day[1]*.csv").write_text("x\n1\n")
    (tmp_path / "day1.csv").write_text("x\n2\n")
    with database() as db:
        found = db.execute(
            f"SELECT x AS {quoted(name)} FROM read_csv(?)", [exact_path(tmp_path / "day[1]*.csv")]
        )
        assert (found.description[0][0], found.fetchall()) == (name, [(1,)])


def test_it_spills_under_tmpdir_and_clears_up(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with at_most(1), database() as db:
        settings = dict(db.sql("SELECT name, value FROM duckdb_settings()").fetchall())
    assert settings["temp_directory"].startswith(str(tmp_path))
    assert (settings["threads"], settings["TimeZone"]) == ("1", "UTC")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("query", "cure"),
    [
        ("SET max_temp_directory_size = '1MB'; CREATE TABLE t AS FROM range(20_000_000)", "Set TMPDIR"),
        ("SELECT list(range) FROM range(20_000_000)", "Out of memory"),
    ],
)
def test_running_out_of_room_names_the_cure(query, cure):
    with pytest.raises(FlowlabError, match=cure), database(20 * 10**6) as db:
        db.execute(query).fetchall()
