"""The capture programs. Real ones see only this test's own traffic, on loopback."""

import shutil
import signal
import socket
import sys
import time
from datetime import datetime
from statistics import median

import pytest

import flowlab
from fixtures.files import pcap
from flowlab import FlowlabError
from tests.live.support import of_type, replayed, watching
from tests.meter.traffic import steady

LOOPBACK = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
IDLE_TIMEOUT = 0.5


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The only folder on the PATH."""
    found = {name: shutil.which(name) for name in ("tcpdump", "dumpcap", "cat")}
    monkeypatch.setenv("PATH", str(tmp_path))
    return found


@pytest.mark.parametrize("program", ["tcpdump", "dumpcap"])
def test_the_flows_of_a_real_capture_come_within_the_bound(program, programs, tmp_path, short_window, caplog):
    caplog.set_level("INFO")
    if not programs[program]:
        pytest.skip(f"{program} is not installed")
    replayed(pcap(steady(2)), tmp_path)  # so that nothing is left to compile
    (tmp_path / program).symlink_to(programs[program])
    with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(type=socket.SOCK_DGRAM) as client:
        server.bind(("127.0.0.1", 0))
        only_ours = f"udp port {server.getsockname()[1]} and host 127.0.0.1"
        with watching(interface=LOOPBACK, filter=only_ours, idle_timeout=IDLE_TIMEOUT) as watcher:
            try:
                while not watcher.until_read(0)["status"]["packets"]:  # until it listens
                    with socket.socket(type=socket.SOCK_DGRAM) as knock:
                        knock.sendto(b"", server.getsockname())
            except FlowlabError as error:
                if "may not capture" not in str(error):
                    raise
                pytest.skip(str(error))
            sizes = (100, 200, 300)
            for size in sizes:
                for letter in b"abc":
                    client.sendto(bytes([letter]) * size, server.getsockname())
                time.sleep(2 * IDLE_TIMEOUT)
            port, flows, delays = client.getsockname()[1], [], []
            for _ in sizes:
                flows.append(watcher.until(lambda event: event.get("src_port") == port)["flow"])
                ended = datetime.fromisoformat(flows[-1]["end"]).timestamp()
                delays.append(time.time() - ended - IDLE_TIMEOUT - short_window)
            events = watcher.stop()
    assert [(flow["pkts_toserver"], flow["bytes_toserver"]) for flow in flows] == [
        (3, 3 * size) for size in sizes
    ]
    assert -0.1 < median(delays) < 1  # so that one stall of the machine does not decide
    assert events[-1]["status"]["dropped"] == 0
    assert caplog.text.count(f"Listening on {LOOPBACK}, through {program}.") == 1


def imitate_tcpdump(folder, script):
    (folder / "tcpdump").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "tcpdump").chmod(0o755)


def test_a_missing_program_is_named(programs):
    with pytest.raises(FlowlabError, match="needs tcpdump or dumpcap"):
        next(flowlab.watch(interface=LOOPBACK))


def test_a_name_that_is_no_interface_reaches_no_program(programs):
    with pytest.raises(FlowlabError, match="no interface 'no-such-0'"):
        next(flowlab.watch(interface="no-such-0"))


@pytest.mark.parametrize(
    ("complaint", "message"),
    [
        ("lo: You don't have permission to perform this capture on that device", "may not capture"),
        ("can't parse filter expression: syntax error", "exit code 1.*syntax error"),
    ],
)
def test_a_program_that_cannot_start_gives_its_reason(programs, tmp_path, complaint, message):
    imitate_tcpdump(tmp_path, f'echo "tcpdump: {complaint}" >&2; exit 1')
    with pytest.raises(FlowlabError, match=message):
        list(flowlab.watch(interface=LOOPBACK))


def test_a_program_that_dies_costs_no_open_flow_and_its_drops_are_told(programs, tmp_path):
    (tmp_path / "sent").write_bytes(pcap(steady(20)))
    imitate_tcpdump(
        tmp_path, f"{programs['cat']} {tmp_path}/sent; echo '7 packets dropped by kernel' >&2; kill -9 $$"
    )
    events = []
    with pytest.raises(FlowlabError, match="killed by SIGKILL"):
        events.extend(flowlab.watch(interface=LOOPBACK))
    assert sum(each["flowlab"]["pkt_count"] for each in of_type("flow", events)) == 20
    assert events[-1]["status"]["dropped"] == 7


LIKE_MACOS = """
import signal, sys, time
signal.signal(signal.SIGUSR2, lambda *_: print("5 packets dropped by kernel", file=sys.stderr, flush=True))
print("tcpdump: listening on lo0", file=sys.stderr, flush=True)
time.sleep(60)
"""


def test_drops_are_asked_for_with_siginfo_where_there_is_one(programs, tmp_path, monkeypatch):
    """SIGUSR2 stands in for it. SIGUSR1 kills this program, as it does tcpdump on macOS."""
    monkeypatch.setattr(signal, "SIGINFO", signal.SIGUSR2, raising=False)
    (tmp_path / "macos.py").write_text(LIKE_MACOS)
    imitate_tcpdump(tmp_path, f"exec {sys.executable} {tmp_path}/macos.py")
    with watching(interface=LOOPBACK) as watcher:
        watcher.until(lambda event: event.get("status", {}).get("dropped") == 5)
        assert watcher.stop()[-1]["status"]["dropped"] == 5
