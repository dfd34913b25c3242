"""What many tests need: the real data, when it is there, and the command."""

import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import pytest

from flowlab.cli.app import app
from flowlab.cli.main import reporting

ROOT = Path(__file__).parent.parent
REAL_DATA = ROOT.parent / "shared" / "data"

needs_real_data = pytest.mark.skipif(
    not REAL_DATA.is_dir(), reason="third parties' captures and flows are not part of the project"
)


def call_flowlab(*arguments, cwd="."):
    """The command in this process, which saves a second. Pipes, signals and limits need `run_flowlab`."""
    words, out, err = [*map(str, arguments)], StringIO(), StringIO()
    with (
        chdir(cwd),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as left,
        reporting(),
    ):
        app(words, prog_name="flowlab")
    return subprocess.CompletedProcess(words, left.value.code or 0, out.getvalue(), err.getvalue())


def run_flowlab(*arguments, **options):
    command = [sys.executable, "-m", "flowlab", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)
