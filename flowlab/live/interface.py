"""Captures from an interface, through the user's tcpdump or dumpcap."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Generator
from pathlib import Path
from typing import IO

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.progress import log
from flowlab.live.feed import Losses, PipeFeed
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.framer import Chunk

_BUFFER_MB = 64  # in the kernel; it bridges the moments in which flows are scored
_DELIVERY_SECONDS = 1.2  # the kernel holds packets back for up to a second
_REPORT_SECONDS = 0.1
_KEPT_MESSAGES = 4096  # characters
# tcpdump: "3 packets dropped by kernel". dumpcap: "Packets received/dropped on interface 'lo': 10/3".
_DROPPED = re.compile(r"(\d+) packets? dropped by kernel|received/dropped on interface .*: \d+/(\d+)")
_LISTENING = re.compile("listening on|^File: ")  # dumpcap says "Capturing on" before it has tried
_FORBIDDEN = re.compile("permission|not permitted", re.IGNORECASE)


class InterfaceFeed:
    def __init__(self, interface: str, capture_filter: str | None) -> None:
        names = _interfaces()
        if interface not in (*names, "any"):  # dumpcap would take some names for a host to connect to
            raise FlowlabError(
                f"This machine has no interface {interface!r}. {did_you_mean(interface, names)}"
            )
        self._interface = interface
        self._program, path = _find_program()
        self._command = [path, *_arguments(self._program, interface, capture_filter or "")]
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: PipeFeed | None = None
        self._messages = ""
        self._is_listening = False
        self._told_drops = threading.Event()

    def chunks(self, stop: threading.Event) -> Generator[Chunk | None]:
        # In a group of its own, a Ctrl-C does not reach it before it has handed over its last packets.
        process = self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            env=os.environ | {"LC_ALL": "C"},
        )
        listener = threading.Thread(target=self._take_messages, args=[process.stderr], daemon=True)
        listener.start()
        with process:
            try:
                yield from self._read(process, stop)
            finally:
                process.kill()
                listener.join(_DELIVERY_SECONDS)
        if not stop.is_set():
            raise self._failure(process.returncode)

    def losses(self) -> Losses:
        """tcpdump tells its drops when asked, and dumpcap only as it ends."""
        # Where there is a SIGINFO, as on macOS, tcpdump listens for that, and SIGUSR1 would kill it.
        request = getattr(signal, "SIGINFO", getattr(signal, "SIGUSR1", None))
        if request and self._process and self._program == "tcpdump" and self._is_listening:
            self._told_drops.clear()
            self._process.send_signal(request)
            self._told_drops.wait(_REPORT_SECONDS)
        reports = _DROPPED.findall(self._messages)
        dropped = int("".join(reports[-1])) if reports else None
        return {**(self._pipe.losses() if self._pipe else {}), "dropped": dropped}

    def _read(self, process: subprocess.Popen[bytes], stop: threading.Event) -> Generator[Chunk | None]:
        assert process.stdout
        last_moment = None
        for chunk in self._output(process.stdout):
            yield chunk
            if stop.is_set():
                last_moment = last_moment or time.monotonic() + _DELIVERY_SECONDS
                if time.monotonic() > last_moment:
                    process.terminate()
                    last_moment = float("inf")
        process.wait()

    def _output(self, pipe: IO[bytes]) -> Generator[Chunk | None]:
        self._pipe = PipeFeed(CaptureFile(Path(self._program), self._interface, descriptor=pipe.fileno()))
        try:
            yield from self._pipe.chunks(threading.Event())
        except FlowlabError:
            if self._pipe.has_begun:  # otherwise the program's own complaint says more
                raise

    def _take_messages(self, errors: IO[bytes]) -> None:
        for line in (each.decode(errors="replace") for each in errors):
            self._messages = (self._messages + line)[-_KEPT_MESSAGES:]
            if _DROPPED.search(line):
                self._told_drops.set()
            if _LISTENING.search(line) and not self._is_listening:
                self._is_listening = True
                log.info(f"Listening on {self._interface}, through {self._program}. Ctrl-C stops.")
        self._is_listening = False

    def _failure(self, code: int) -> FlowlabError:
        if _FORBIDDEN.search(self._messages) and sys.platform != "win32":
            rights = "CAP_NET_RAW and CAP_NET_ADMIN" if sys.platform == "linux" else "access to /dev/bpf*"
            pipeline = f"sudo tcpdump -i {self._interface} -U -w - | flowlab watch -"
            return FlowlabError(
                f"{self._program} may not capture on {self._interface}. Give it {rights}, or run: {pipeline}"
            )
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"ended with exit code {code}"
        last_words = " ".join(self._messages.split())[-300:] if code > 0 else ""
        return FlowlabError(f"{self._program} {how} on {self._interface}. {last_words}".rstrip())


def _interfaces() -> list[str]:
    if sys.platform != "win32":
        return [name for _, name in socket.if_nameindex()]
    # Python's names for them are not the capture driver's. A line reads: 1. \Device\NPF_{...} (Wi-Fi)
    listing = subprocess.run([_find_program()[1], "-D"], capture_output=True, encoding="utf-8", check=False)
    lines = re.findall(r"^\d+\. ?(\S+)(?: \((.*)\))?", listing.stdout, re.MULTILINE)
    return [name for names in lines for name in reversed(names) if name]


def _find_program() -> tuple[str, str]:
    """Its name and path. tcpdump reports drops as it runs, but dumpcap is the one that any user may run."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    folders = os.get_exec_path()
    if programs := os.environ.get("PROGRAMFILES"):  # Wireshark's installer leaves Windows' PATH alone
        folders.append(str(Path(programs, "Wireshark")))
    for program in ("tcpdump", "dumpcap") if is_root else ("dumpcap", "tcpdump"):
        if path := shutil.which(program, path=os.pathsep.join(folders)):
            return program, path
    raise FlowlabError("--interface needs tcpdump or dumpcap, and neither is on the PATH. Install one.")


def _arguments(program: str, interface: str, capture_filter: str) -> list[str]:
    if program == "tcpdump":
        return ["-i", interface, "-n", "-U", "-B", str(_BUFFER_MB * 1024), "-w", "-", "--", capture_filter]
    return ["-i", interface, "-q", "-B", str(_BUFFER_MB), "-w", "-", "-f", capture_filter]
