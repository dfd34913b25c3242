import pytest

from tests.auditing.testbed import Testbed


@pytest.fixture
def bed(tmp_path):
    return Testbed(tmp_path)
