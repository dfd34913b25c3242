import pytest

from fixtures.files import SECOND


@pytest.fixture
def short_window(monkeypatch):
    """Seconds for which flows wait for packets out of order. tcpdump may hold one back for a second."""
    monkeypatch.setattr("flowlab.meter.fed.REORDER_WINDOW", 2 * SECOND)
    return 2
