"""extremes.py SHAPE COUNT SECONDS | flowlab build - ...: large synthetic captures of TCP headers, on stdout.

elephant  one flow of COUNT packets
spoofed   COUNT one-packet flows, each from another source
many      COUNT flows of 1 to 4 packets; the 5% that go to 203.0.113.7 have smaller packets
"""

import sys
from typing import BinaryIO

import numpy as np

START, BATCH = 1_700_000_000_000_000, 200_000
RECORD = np.dtype(
    [(name, "<u4") for name in ("seconds", "micros", "kept", "wire")]
    + [(name, ">u2") for name in ("version", "length", "id", "fragment", "ttl_protocol", "checksum")]
    + [("src", ">u4"), ("dst", ">u4"), ("sport", ">u2"), ("dport", ">u2"), ("seq", ">u4"), ("ack", ">u4")]
    + [("flags", ">u2"), ("window", ">u2"), ("rest", ">u4")]
)


def records(shape: str, numbers: np.ndarray, gap: float, rng: np.random.Generator) -> np.ndarray:
    counts = rng.integers(1, 5, len(numbers)) if shape == "many" else np.ones(len(numbers), int)
    n = np.repeat(numbers, counts)
    place = np.arange(len(n)) - np.repeat(np.cumsum(counts) - counts, counts)
    time = (
        START + (n * gap).astype(np.int64) + place * np.repeat(rng.integers(600, 3000, len(numbers)), counts)
    )
    if shape == "elephant":
        client, server, flags, payload = (0x0A000001, 40000), (0x0A000002, 5201), 0x10, 1460
    elif shape == "spoofed":
        client, server, flags, payload = (n * 2654435761 % 2**32, 1024 + n % 60000), (0x0A000002, 80), 0x02, 0
    else:
        is_attack = np.repeat(rng.random(len(numbers)) < 0.05, counts)
        client = 0x0A000000 + n // 50000 % 250 * 256 + n % 200 + 1, 1024 + n % 59999
        port = np.where(is_attack, 22, np.array([80, 443, 22, 25])[n % 4])
        server = np.where(is_attack, 0xCB007107, 0xC6120000 + n * 7919 % 5000), port
        flags, payload = (
            0x18,
            np.where(is_attack, rng.integers(20, 200, len(n)), rng.integers(0, 1400, len(n))),
        )
    out, is_reply = np.zeros(len(n), RECORD), place % 2 == 1
    out["seconds"], out["micros"] = np.divmod(time, 10**6)
    out["src"], out["sport"] = (np.where(is_reply, b, a) for a, b in zip(client, server, strict=True))
    out["dst"], out["dport"] = (np.where(is_reply, a, b) for a, b in zip(client, server, strict=True))
    out["kept"], out["version"], out["ttl_protocol"], out["flags"], out["window"] = (
        40,
        0x4500,
        0x4006,
        0x5000 | flags,
        1000,
    )
    out["length"] = out["wire"] = 40 + payload
    out["id"], out["seq"] = (n + place) % 2**16, (n + place) * 1460 % 2**32
    return out[np.argsort(time, kind="stable")]


def write(file: BinaryIO, shape: str, count: int, seconds: float) -> None:
    rng = np.random.default_rng(1)
    file.write(np.array([0xA1B2C3D4, 0x00040002, 0, 0, 65535, 101], "<u4").tobytes())
    for at in range(0, count, BATCH):
        numbers = np.arange(at, min(count, at + BATCH))
        file.write(records(shape, numbers, seconds * 1e6 / count, rng).tobytes())


if __name__ == "__main__":
    write(sys.stdout.buffer, sys.argv[1], int(float(sys.argv[2])), float(sys.argv[3]))
