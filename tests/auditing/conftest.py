import pytest

from benchmarks.wrong_labels import labelled_flows
from tests.auditing.testbed import Testbed
from tests.support import REAL_DATA


@pytest.fixture
def bed(tmp_path):
    return Testbed(tmp_path)


@pytest.fixture
def no_page(monkeypatch):
    """Its charts take longer than the audit."""
    monkeypatch.setattr("flowlab.commands.audit.write_audit_page", lambda *_: None)


@pytest.fixture(scope="session")
def cicids2017():
    """The sample of the improved CSVs, read once."""
    return labelled_flows(REAL_DATA / "cicids2017" / "improved")
