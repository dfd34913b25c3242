"""The command in the terminals, pipes and installations that people have."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from flowlab.cli.app import COMMANDS
from tests.support import ROOT, call_flowlab, run_flowlab

MONDAY = ROOT / "fixtures" / "week" / "Monday-WorkingHours.pcap"
FLOWLAB = [sys.executable, "-m", "flowlab"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals, pipes or file names")


def run_without(modules, lines, cwd=None):
    """The exit code and stderr of each command line, in a process that cannot import these modules."""
    code = f"""
import json, sys
sys.modules |= dict.fromkeys({modules!r})
from tests.support import call_flowlab
runs = [call_flowlab(*line.split(), cwd={str(cwd or ".")!r}) for line in {lines!r}]
print(json.dumps([(run.returncode, run.stderr) for run in runs]))"""
    return [*map(tuple, json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT)))]


def test_start_up_waits_for_no_library_that_it_does_not_use(tmp_path):
    """The one guard of start-up: of --help, and of a plain build."""
    code = f"""
import sys
from tests.support import call_flowlab
def loaded(*names): return [name for name in names if name in sys.modules]
assert call_flowlab("build", "--help").returncode == 0
print(loaded("numpy", "numba", "pyarrow", "rich", "yaml"))
assert call_flowlab("build", {str(MONDAY)!r}, "--out", {str(tmp_path / "out")!r}).returncode == 0
print(loaded("cffi", "duckdb", "matplotlib", "pandas", "pyarrow.compute", "scipy.linalg", "sklearn"))
import scipy.linalg  # it was hidden from numba, but not for good"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "[]\n[]\n"


def test_the_list_of_commands_has_each_whole_summary():
    listed = " ".join(call_flowlab("--help").stdout.split())
    assert [each for each in COMMANDS if each.help.splitlines()[0] not in listed] == []


def test_a_missing_extra_names_its_install_line(tmp_path):
    extras = {
        "train week --out model": "train",
        "thresholds model": "train",
        "evaluate model week --out scores": "train",
        "challenge week --out challenge": "train",
        "predict model week --out alerts.parquet": "train",
        "build monday.pcap --scheduler tcp://127.0.0.1:1 --out week": "dask",
    }
    (tmp_path / "monday.pcap").write_bytes(MONDAY.read_bytes())
    absent = ["sklearn", "xgboost", "lightgbm", "skops", "scipy", "dask", "distributed"]
    for extra, (code, message) in zip(extras.values(), run_without(absent, [*extras], tmp_path), strict=True):
        assert (code, f'pip install ".[{extra}]"' in message) == (2, True), message


def test_a_mistyped_command_gets_a_suggestion():
    done = call_flowlab("biuld")
    assert done.returncode == 2
    assert "'build'" in done.stderr


def test_an_ascii_terminal_gets_escapes(tmp_path):
    done = run_flowlab(
        "rules", "init", "r\xe8gles.yaml", cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.returncode == 0
    assert r"r\xe8gles.yaml" in done.stdout


@posix_only
def test_control_characters_reach_neither_stream(tmp_path):
    name = "a\x1b[2J\x9b\u202e.yaml"
    written, refused = (call_flowlab("rules", "init", name, cwd=tmp_path) for _ in range(2))
    for text in (written.stdout, refused.stderr):
        assert r"a\x1b[2J\x9b\u202e.yaml" in text
        assert text.rstrip("\n").isprintable()


def test_an_error_of_the_system_names_the_file_in_words(tmp_path):
    (tmp_path / "file").touch()
    done = call_flowlab("rules", "init", "file/inner/pack.yaml", cwd=tmp_path)
    assert done.returncode == 2
    assert "inner" in done.stderr
    assert "Errno" not in done.stderr


@posix_only
@pytest.mark.parametrize(("arguments", "code"), [("rules show", 0), ("verify .", 2)])
def test_a_closed_pipe_keeps_the_exit_code(arguments, code, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*FLOWLAB, *arguments.split()], stdout=writer, stderr=writer, cwd=tmp_path)
    os.close(writer)
    assert done.returncode == code


@posix_only
@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_stopped_command_is_quiet_and_leaves_nothing(stop, code, tmp_path):
    with subprocess.Popen(
        [*FLOWLAB, "build", "-", "--out", tmp_path / "week"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A test run in the background inherits an ignored SIGINT, which a user's terminal does not.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as build:
        try:
            build.stdin.write(MONDAY.read_bytes())
            build.stdin.flush()
            time.sleep(0.3)  # that was more than a pipe holds, so the build is under way
            build.send_signal(stop)
            assert build.wait(timeout=60) == code
        finally:
            build.kill()
        assert [line for line in build.stderr if not line.startswith(b"Compiling")] == []
    assert list(tmp_path.iterdir()) == []


@posix_only
@pytest.mark.parametrize(
    ("arguments", "closed", "code"),
    [
        ("build - --out week", 0, 2),
        ("rules list", 1, 0),
        ("verify .", 2, 2),
        (f"build {MONDAY} --out week", 2, 0),
    ],
    ids=["stdin", "stdout", "stderr-error", "stderr-progress"],
)
def test_a_closed_stream_gives_no_traceback(arguments, closed, code, tmp_path):
    done = run_flowlab(*arguments.split(), cwd=tmp_path, preexec_fn=lambda: os.close(closed))
    assert (done.returncode, "Traceback" in done.stdout + done.stderr) == (code, False)


@posix_only
@pytest.mark.parametrize("module", ["click", "numpy", "numba.core.codegen"])
def test_a_ctrl_c_during_the_imports_is_quiet(module, tmp_path):
    code = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, what: event == "import" and what[0] == {module!r} and signal.raise_signal(2))
import flowlab.__main__"""
    arguments = [sys.executable, "-c", code, "build", MONDAY, "--out", "week"]
    done = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (130, "", [])


@posix_only
def test_a_ctrl_c_that_a_finalizer_swallows_still_stops_the_command():
    code = """
import signal, time
from flowlab.cli.signals import unwinding_on_signals
signal.signal(signal.SIGINT, signal.default_int_handler)
class Finalized:
    def __del__(self): signal.raise_signal(2)
with unwinding_on_signals():
    Finalized()
    for _ in range(3000): time.sleep(0.01)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
