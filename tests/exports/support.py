"""tshark's opinion, a folder's bytes, and application messages to put in packets."""

import shutil
import subprocess

import pytest

from fixtures import frames
from fixtures.files import Frame
from fixtures.frames import ACK, PSH, Endpoint
from tests.meter.traffic import MILLISECOND, START
from tests.support import REAL_DATA

CAPTURES = REAL_DATA / "captures"

needs_tshark = pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")


def tshark(path, *fields, options=()):
    """A list of fields for each packet. It looks up no names."""
    command = ["tshark", "-n", "-r", path, *options, "-T", "fields", *(f"-e{field}" for field in fields)]
    done = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", errors="replace")
    return [line.split("\t") for line in done.stdout.split("\n")[:-1]]


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def vector(width, body):
    return len(body).to_bytes(width) + body


def dns_question(*labels):
    name = b"".join(vector(1, label) for label in labels)
    return bytes.fromhex("123401000001000000000000") + name + bytes.fromhex("0000010001")


def _hello(kind, middle, extensions):
    listed = b"".join(code.to_bytes(2) + vector(2, body) for code, body in extensions.items())
    body = b"\x03\x03" + bytes(range(32)) + vector(1, bytes(32)) + middle + vector(2, listed)
    return b"\x16\x03\x01" + vector(2, bytes([kind]) + vector(3, body))


def client_hello(name, protocols=(b"h2", b"http/1.1"), versions="7a7a03040303", key_share=b""):
    extensions = {
        0x1A1A: key_share,
        0: vector(2, b"\0" + vector(2, name)),
        16: vector(2, b"".join(vector(1, each) for each in protocols)),
        43: vector(1, bytes.fromhex(versions)),
    }
    return _hello(1, vector(2, b"\x13\x01") + vector(1, b"\0"), extensions)


def server_hello(version=None):
    return _hello(2, b"\x13\x01\0", {43: bytes.fromhex(version)} if version else {})


def exchange(number, port, *messages, udp=False, start=START):
    """A conversation of its own, in which client and server take turns to send these messages."""
    ends = [Endpoint(f"10.7.{number >> 8}.{number & 255}", 40000), Endpoint("10.0.0.2", port)]
    sent, packets = [1, 1], []
    for turn, message in enumerate(messages):
        side = turn % 2
        src, dst, numbers = ends[side], ends[1 - side], {"seq": sent[side], "ack": sent[1 - side]}
        packet = (
            frames.udp(src, dst, message, turn)
            if udp
            else frames.tcp(src, dst, PSH | ACK, message, turn, **numbers)
        )
        sent[side] += len(message)
        packets.append(Frame(start + (10 * number + turn) * MILLISECOND, frames.ethernet(packet)))
    return packets
