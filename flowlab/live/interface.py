"""Captures from an interface, through the user's tcpdump or dumpcap."""

import os
import re
import select
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Generator
from pathlib import Path
from typing import IO

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.live.feed import Losses, PipeFeed
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.framer import Chunk

_BUFFER_MB = 64  # in the kernel; it bridges the moments in which flows are scored
_DELIVERY_SECONDS = 1.2  # the kernel holds packets back for up to a second
_REPORT_SECONDS = 0.1
_KEPT_MESSAGES = 4096  # characters
# tcpdump: "3 packets dropped by kernel". dumpcap: "Packets received/dropped on interface 'lo': 10/3".
_DROPPED = re.compile(r"(\d+) packets? dropped by kernel|received/dropped on interface .*: \d+/(\d+)")
_FORBIDDEN = re.compile("permission|not permitted", re.IGNORECASE)


class InterfaceFeed:
    def __init__(self, interface: str, capture_filter: str | None) -> None:
        names = [name for _, name in socket.if_nameindex()]
        if interface not in (*names, "any"):  # dumpcap would take some names for a host to connect to
            raise FlowlabError(
                f"This machine has no interface {interface!r}. {did_you_mean(interface, names)}"
            )
        self._interface = interface
        self._command = _command(interface, capture_filter or "")
        self._program = self._command[0]
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: PipeFeed | None = None
        self._messages = ""
        self._is_listening = False

    def chunks(self, stop: threading.Event) -> Generator[Chunk | None]:
        # In a session of its own, a Ctrl-C does not reach it before it has handed over its last packets.
        process = self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            env=os.environ | {"LC_ALL": "C"},
        )
        with process:
            try:
                yield from self._read(process, stop)
            finally:
                process.kill()

    def losses(self) -> Losses:
        """tcpdump tells its drops when asked, and dumpcap only as it ends."""
        if self._process and self._program == "tcpdump" and self._is_listening:
            self._process.send_signal(signal.SIGUSR1)
            self._listen(_REPORT_SECONDS)
        reports = _DROPPED.findall(self._messages)
        dropped = int("".join(reports[-1])) if reports else None
        return {**(self._pipe.losses() if self._pipe else {}), "dropped": dropped}

    def _read(self, process: subprocess.Popen[bytes], stop: threading.Event) -> Generator[Chunk | None]:
        assert process.stdout
        last_moment = None
        for chunk in self._output(process.stdout):
            yield chunk
            self._listen(0)
            if stop.is_set():
                last_moment = last_moment or time.monotonic() + _DELIVERY_SECONDS
                if time.monotonic() > last_moment:
                    process.terminate()
                    last_moment = float("inf")
        process.wait()
        self._listen(0)
        self._is_listening = False
        if not stop.is_set():
            raise self._failure(process.returncode)

    def _output(self, pipe: IO[bytes]) -> Generator[Chunk | None]:
        self._pipe = PipeFeed(CaptureFile(Path(self._program), self._interface, descriptor=pipe.fileno()))
        try:
            yield from self._pipe.chunks(threading.Event())
        except FlowlabError:
            if self._pipe.has_begun:  # otherwise the program's own complaint says more
                raise

    def _listen(self, seconds: float) -> None:
        """Take in what the program has written to its stderr."""
        errors = self._process and self._process.stderr
        while errors and not errors.closed and select.select([errors], [], [], seconds)[0]:
            if not (more := os.read(errors.fileno(), _KEPT_MESSAGES)):
                return
            self._messages = (self._messages + more.decode(errors="replace"))[-_KEPT_MESSAGES:]
            self._is_listening |= "listening on" in self._messages
            seconds = min(seconds, 0.01)

    def _failure(self, code: int) -> FlowlabError:
        if _FORBIDDEN.search(self._messages):
            return FlowlabError(
                f"{self._program} may not capture on {self._interface}. Give it CAP_NET_RAW and "
                f"CAP_NET_ADMIN, or run: sudo tcpdump -i {self._interface} -U -w - | flowlab watch -"
            )
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"ended with exit code {code}"
        last_words = " ".join(self._messages.split())[-300:] if code > 0 else ""
        return FlowlabError(f"{self._program} {how} on {self._interface}. {last_words}".rstrip())


def _command(interface: str, capture_filter: str) -> list[str]:
    """tcpdump reports drops as it runs, but dumpcap is the one that users other than root are let run."""
    kilobytes = str(_BUFFER_MB * 1024)
    commands = {
        "tcpdump": ["-i", interface, "-n", "-U", "-B", kilobytes, "-w", "-", "--", capture_filter],
        "dumpcap": ["-i", interface, "-q", "-B", str(_BUFFER_MB), "-w", "-", "-f", capture_filter],
    }
    for program in sorted(commands, reverse=os.geteuid() == 0):
        if shutil.which(program):
            return [program, *commands[program]]
    raise FlowlabError("--interface needs tcpdump or dumpcap, and neither is on the PATH. Install one.")
