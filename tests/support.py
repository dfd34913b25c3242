"""What many tests need: the real data, when it is there, and the command."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
REAL_DATA = ROOT.parent / "shared" / "data"

needs_real_data = pytest.mark.skipif(
    not REAL_DATA.is_dir(), reason="third parties' captures and flows are not part of the project"
)


def run_flowlab(*arguments, **options):
    command = [sys.executable, "-m", "flowlab", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)
