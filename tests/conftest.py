import shutil

import pytest

import flowlab
from tests.meter.fixtures import lab, shrink_batches  # noqa: F401
from tests.meter.support import WEEK


@pytest.fixture(scope="session")
def week(tmp_path_factory):
    """The synthetic week with every feature set. Tests only read it."""
    out = tmp_path_factory.mktemp("week") / "dataset"
    flowlab.build(pcap_dir=WEEK, out=out, features="cic,sequence:4,community-id,app")
    return out


@pytest.fixture
def week_copy(week, tmp_path):
    return shutil.copytree(week, tmp_path / "copy")


@pytest.fixture
def no_page(monkeypatch):
    """Charts take longer than small trainings do."""
    for writer in ("train.write_report", "thresholds.write_report", "evaluate.write_report"):
        monkeypatch.setattr(f"flowlab.commands.{writer}", lambda folder, _: (folder / "report.html").touch())
