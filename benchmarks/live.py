"""Time `flowlab watch` with a model: what it keeps up with, its memory over a day, and its idle cost."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.captures.workloads import capture
from benchmarks.timing import FLOWLAB, Run, Scoreboard, run, warm

IDLE_SECONDS = 20
DAY_OF_FLOWS = 10_000_000
TRAINING = {"office.pcap": 0.1, "flood.pcap": 0.01}  # shares of each workload
PACK = "covers: always\nrules:\n- {id: attack, label: DoS, dst: 192.168.10.50}\n"  # the whole flood alerts


def watch(producer: list[object], model: Path, *more: object) -> tuple[Run, dict]:
    """The producer shares the cores. Also returns the last status."""
    pipeline = " | ".join(
        shlex.join(map(str, each)) for each in (producer, [*FLOWLAB, "watch", "-", "--model", model, *more])
    )
    result = run(["sh", "-c", pipeline])
    return result, json.loads(result.stdout.splitlines()[-1])["status"]


def replay(
    board: Scoreboard, name: str, options: argparse.Namespace, model: Path, *more: object
) -> tuple[Run, dict]:
    source = capture(name, options.work, options.scale)
    warm(source.files)
    result, status = watch(["cat", source.path], model, *more)
    lines = len(result.stdout.splitlines())
    print(f"\n{name}: {status['alerts']:,} alerts in {lines:,} lines, {result.seconds:.1f} s")
    board.exactly("  flows", status["flows"], source.counts.flows)
    board.at_least("  alerts", status["alerts"], source.counts.attack_flows * 9 // 10, "")
    board.at_most("  peak memory", result.peak_mb, 2000, "MB")
    return result, status


def idle_share(arguments: list[object], sent: bytes) -> float:
    """Of one core, from Linux's own account of the process."""
    command = [str(word) for word in (*FLOWLAB, "watch", *arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(sent)
        process.stdin.flush()
        next(line for line in process.stdout if b'"packets_held":0' in line)  # its last flow is out

        def seconds_used() -> float:
            fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        before = seconds_used()
        time.sleep(IDLE_SECONDS)
        used = seconds_used() - before
        process.terminate()
        process.communicate()
    return used / IDLE_SECONDS


def measure(options: argparse.Namespace, scratch: Path) -> int:
    board, model = Scoreboard(), scratch / "model"
    samples = [capture(name, options.work, share).path for name, share in TRAINING.items()]
    (pack := scratch / "pack.yaml").write_text(PACK)
    run([*FLOWLAB, "build", *samples, "--rules", pack, "--out", scratch / "samples"])
    run([*FLOWLAB, "train", scratch / "samples", "--out", model])
    tiny = capture("tiny.pcap", options.work, 1).path
    watch(["cat", tiny], model)  # compiles, if need be
    start_up = watch(["cat", tiny], model, "--explain", 0)[0].seconds
    board.note("start-up, which the rates leave out", start_up, "s")

    result, status = replay(board, "office.pcap", options, model)
    board.at_least("  packets a second", status["packets"] / (result.seconds - start_up), 2e6, "")
    result, status = replay(board, "office.pcap", options, model, "--explain", 0)
    board.note("  packets a second, with --explain 0", status["packets"] / (result.seconds - start_up), "")
    result, status = replay(board, "flood.pcap", options, model)
    board.at_least("  new flows a second", status["flows"] / (result.seconds - start_up), 2e5, "")

    flood = capture("flood.pcap", options.work, options.scale)
    command = f"{shlex.join([*FLOWLAB, 'watch', '-'])} < {shlex.quote(str(flood.path))} > /dev/null"
    board.at_least(
        "  flows a second as JSON", flood.counts.flows / run(["sh", "-c", command]).seconds, 1.5e5, ""
    )

    print("\na simulated day, and a tenth of it")
    generator = [sys.executable, "-m", "benchmarks.extremes", "many"]
    flows = DAY_OF_FLOWS * options.scale
    # The model finds most of these flows strange. To explain a day's alerts would take it many minutes.
    tenth, day = (
        watch([*generator, flows * share, 86_400 * share], model, "--explain", 0)[0].peak_mb
        for share in (0.1, 1)
    )
    board.note("  peak memory over the day", day, "MB")
    board.at_most("  against the tenth", day / tenth, 1.1, "x")

    print("\nidle")
    (scratch / "folder").mkdir()
    shutil.copy(tiny, scratch / "folder")
    folder = [scratch / "folder", "--state", scratch / "state"]
    for name, arguments, sent in (("a pipe", ["-"], tiny.read_bytes()), ("a folder", folder, b"")):
        board.at_most(f"  {name}", 100 * idle_share([*arguments, "--model", model], sent), 1, "% core")
    return board.exit_code


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.live", description=__doc__)
    parser.add_argument(
        "--work", type=Path, required=True, help="keeps the captures, 12 GB, for the next run"
    )
    parser.add_argument("--scale", type=float, default=1, help="share of each workload (default: 1)")
    with tempfile.TemporaryDirectory() as scratch:
        return measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    sys.exit(main())
