import pytest

from benchmarks.wrong_labels import labelled_flows
from tests.auditing.testbed import Testbed
from tests.labels.support import improved_rows


@pytest.fixture
def bed(tmp_path):
    return Testbed(tmp_path)


@pytest.fixture
def no_page(monkeypatch):
    """Its charts take longer than the audit."""
    monkeypatch.setattr("flowlab.commands.audit.write_report", lambda *_: None)
    monkeypatch.setattr("flowlab.report.render.figures.job_count", lambda _: 1)


@pytest.fixture(scope="session")
def cicids2017():
    return labelled_flows(improved_rows())
