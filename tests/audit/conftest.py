import pytest

from tests.audit.testbed import Testbed


@pytest.fixture
def bed(tmp_path):
    return Testbed(tmp_path)
