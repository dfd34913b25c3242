"""Watchers in a thread or a process of their own, and what they say."""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import pandas as pd
import pyarrow as pa

import flowlab
from tests.meter.support import WEEK

WEDNESDAY = WEEK / "Wednesday-workingHours.pcap"
FEATURES = "community-id,tcp-flags"
PATIENCE = 120  # seconds; the first run compiles


def replayed(capture, folder, **options):
    """The events of a capture that comes through a named pipe."""
    os.mkfifo(pipe := folder / f"pipe{len(list(folder.iterdir()))}")

    def send():
        with suppress(BrokenPipeError):
            pipe.write_bytes(capture if isinstance(capture, bytes) else capture.read_bytes())

    threading.Thread(target=send, daemon=True).start()
    return list(flowlab.watch(pipe, **options))


def of_type(kind, events):
    return [event for event in events if event["event_type"] == kind]


def rows_of(events, without=("capture",)):
    """The rows within flow events, by id."""
    dropped = {"idle_timeout", "active_timeout", *without}
    rows = (event["flowlab"] for event in of_type("flow", events))
    return {row["flow_id"]: {name: row[name] for name in row if name not in dropped} for row in rows}


def built_rows(captures, **options):
    table = pa.Table.from_batches(flowlab.flows(captures, rules="none", features=FEATURES, **options))
    rows = table.drop_columns(["capture", "label", "family", "is_attack", "attempted", "rule"]).to_pylist()
    for row in rows:
        for name in ("start_time", "end_time"):
            row[name] = pd.Timestamp(row[name]).isoformat(timespec="nanoseconds").replace("+00:00", "Z")
    return {row["flow_id"]: row for row in rows}


class Running:
    def __init__(self, events, ask_to_stop):
        self.events, self._queue, self._ask_to_stop = [], queue.Queue(), ask_to_stop
        threading.Thread(target=self._collect, args=[events], daemon=True).start()

    def until(self, is_awaited):
        """The next event that is awaited, or None at the end."""
        deadline = time.monotonic() + PATIENCE
        while (event := self._queue.get(timeout=max(deadline - time.monotonic(), 0))) is not None:
            if isinstance(event, BaseException):
                raise event
            self.events.append(event)
            if is_awaited(event):
                return event
        return None

    def until_read(self, packets):
        return self.until(lambda event: event.get("status", {}).get("packets", -1) >= packets)

    def stop(self):
        self._ask_to_stop()
        self.until(lambda _: False)
        return self.events

    def _collect(self, events):
        try:
            for event in events:
                self._queue.put(event)
        except Exception as error:
            self._queue.put(error)
        self._queue.put(None)


@contextmanager
def watching(*source, **options):
    stop = threading.Event()
    try:
        yield Running(flowlab.watch(*source, stop=stop, status_every=0.05, **options), stop.set)
    finally:
        stop.set()


@contextmanager
def watching_as_command(*arguments, **options):
    command = [sys.executable, "-m", "flowlab", "watch", "--status-every", "0.1", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        try:
            yield process, Running(map(json.loads, process.stdout), process.terminate)
        finally:
            process.kill()
