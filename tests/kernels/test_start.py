"""A build does not wait for libraries that it never uses."""

import subprocess
import sys

import pytest

from tests.support import ROOT

SCRIPT = """
import sys
from flowlab.cli.app import app
app(["build", sys.argv[1], "--rules", "cicids2017", "--out", sys.argv[2]], standalone_mode=False)
print({"duckdb", "pandas", "scipy.linalg"} & set(sys.modules))
import scipy.linalg
"""


def test_a_build_loads_no_library_that_it_does_not_use_and_hides_none_for_good(tmp_path):
    pytest.importorskip("scipy")
    capture = ROOT / "fixtures" / "week" / "Monday-WorkingHours.pcap"
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, capture, tmp_path / "out"], text=True)
    assert output.splitlines()[-1] == "set()"
