"""Compiled code has no bounds checks unless asked, so these tests run it again with them on."""

import os
import subprocess
import sys

from tests.support import ROOT

CHECKED = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}


def checked_python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, env=CHECKED, capture_output=True, text=True)


def test_the_checks_are_really_on():
    result = checked_python(
        "-c",
        "import numpy as np; from flowlab.meter.decode import clock\n"
        "clock._follow(np.zeros(0, clock.CLOCK), np.zeros(2, 'i8'))",
    )
    assert "IndexError" in result.stderr


def test_mutated_captures_cause_no_crash_and_no_read_out_of_range():
    result = checked_python("-m", "tests.meter.fuzz", "20000")
    assert result.returncode == 0, result.stderr
    reached = {line.split(maxsplit=1)[1] for line in result.stdout.splitlines() if line.split()[0] != "0"}
    assert {"in flows", "truncated_header", "malformed_header", "a block's two lengths disagree"} <= reached


def test_the_kernels_give_the_right_rows_with_bounds_checks_on():
    modules = ["tests/meter/test_definitions.py", "tests/meter/assemble", "tests/meter/decode"]
    result = checked_python("-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *modules)
    assert result.returncode == 0, result.stdout
