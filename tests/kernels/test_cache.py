"""The cache of compiled code is used, and is never stale."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

PROBE = """
from flowlab.base.compiled import kernel
from flowlab.base.wire import u8

@kernel
def first_byte(data):
    return u8(data, 0)
"""
CALL = """
import logging, numpy as np
logging.basicConfig(level=logging.INFO)
from flowlab.decode.probe import first_byte
print(first_byte(np.array([7], np.uint8)))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of flowlab with one small kernel, whose helper lives in another folder."""
    shutil.copytree(ROOT / "flowlab", tmp_path / "flowlab", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "flowlab/decode/probe.py").write_text(PROBE)
    return tmp_path


def call(package, **environment):
    """The kernel's result, and whether it was compiled."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    result = subprocess.run(
        [sys.executable, "-c", CALL], cwd=package, env=inherited | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return int(result.stdout), "ompil" in result.stderr


def test_only_the_first_run_compiles_until_a_helper_elsewhere_is_edited(package):
    assert call(package) == (7, True)
    assert call(package) == (7, False)
    wire = package / "flowlab/base/wire.py"
    wire.write_text(wire.read_text().replace("data[np.uint64(at)]", "data[np.uint64(at)] + 1"))
    assert call(package) == (8, True)
    assert call(package) == (8, False)


def test_a_damaged_cache_is_compiled_again(package):
    call(package)
    for cached in package.rglob("*.nb[ci]"):
        cached.write_bytes(cached.read_bytes()[:40])
    assert call(package) == (7, True)
    assert call(package) == (7, False)


def test_kernels_run_where_no_folder_can_hold_a_cache(package):
    blocked = package / "flowlab/decode/__pycache__"
    blocked.write_text("a file, so that no folder can be made here or below")
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"), str(blocked))
    assert call(package, **homes) == (7, True)
