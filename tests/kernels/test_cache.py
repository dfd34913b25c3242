"""The cache of compiled code is used, and is never stale."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

PROBE = """
from flowlab.kernels.compiled import kernel
from flowlab.kernels.wire import u8

@kernel
def first_byte(data):
    return u8(data, 0)
"""
CALL = """
import logging, numpy as np
logging.basicConfig(level=logging.INFO)
from flowlab.meter.decode.probe import first_byte
print(first_byte(np.array([7], np.uint8)))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of flowlab with one small kernel, whose helper lives in another folder."""
    shutil.copytree(ROOT / "flowlab", tmp_path / "flowlab", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "flowlab/meter/decode/probe.py").write_text(PROBE)
    return tmp_path


def call(package, script=CALL, **environment):
    """The kernel's result, and whether it was compiled."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=package,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return int(result.stdout), "ompil" in result.stderr


def test_only_the_first_run_compiles_until_a_helper_elsewhere_is_edited(package):
    assert call(package) == (7, True)
    assert call(package) == (7, False)
    wire = package / "flowlab/kernels/wire.py"
    wire.write_text(wire.read_text().replace("data[np.uint64(at)]", "data[np.uint64(at)] + 1"))
    assert call(package) == (8, True)
    assert call(package) == (8, False)


@pytest.mark.parametrize("edited", ["kernels/wire.py", "meter/decode/probe.py"])
def test_an_upgrade_under_a_running_process_mixes_no_versions(package, edited):
    upgrade = f"""
import flowlab.meter.decode.probe, pathlib
source = pathlib.Path("flowlab/{edited}")
text = source.read_text().replace("data[np.uint64(at)]", "data[np.uint64(at)] + 1")
source.write_text(text.replace("u8(data, 0)", "u8(data, 0) + 1"))
"""
    assert call(package, upgrade + CALL) == (7, True)
    assert call(package) == (8, True)


def test_an_editors_lock_among_the_sources_is_no_obstacle(package):
    (package / "flowlab/kernels/.#wire.py").symlink_to("nowhere")
    assert call(package) == (7, True)


def test_kernels_run_where_no_folder_can_hold_a_cache(package):
    blocked = package / "flowlab/__pycache__"
    blocked.write_text("a file, so that no folder can be made here or below")
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"), str(blocked))
    assert call(package, **homes) == (7, True)


def test_a_read_only_package_caches_in_the_home_folder(package):
    (package / "flowlab/__pycache__").write_text("a file, so that no folder can be made here")
    home = str(package / "home")
    assert call(package, XDG_CACHE_HOME=home) == (7, True)
    assert call(package, XDG_CACHE_HOME=home) == (7, False)


def test_bounds_checks_have_code_of_their_own_which_raises_from_the_cache_too(package):
    call(package)
    script = CALL + "import pytest; pytest.raises(IndexError, first_byte, np.zeros(0, np.uint8))"
    assert call(package, script, NUMBA_BOUNDSCHECK="1") == (7, True)
    assert call(package, script, NUMBA_BOUNDSCHECK="1") == (7, False)
    assert call(package) == (7, False)
