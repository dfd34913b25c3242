"""Large captures, and many small ones, made by replaying the real packets in a folder.

Real payloads compress unlike synthetic ones, and real conversations are less regular. Only untagged IP over
Ethernet is replayed. Each round has other addresses, so its flows are new; checksums are left as they were.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import dpkt
import numpy as np

_FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, dpkt.pcap.DLT_EN10MB)
_RECORD_HEADER = struct.Struct("<IIII")
_SECOND = 10**6
_START = 1_700_000_000
_STAGGER = 60  # seconds over which the rounds of small files begin
_LONGEST_PAUSE = _SECOND  # some captures are pieced together from different years
# By ether type: where the protocol is, and where the two addresses end.
_IP = {b"\x08\x00": (23, 30, 34), b"\x86\xdd": (20, 38, 54)}


class Frame(NamedTuple):
    microsecond: int
    data: bytes


class Round:
    """Frames as the records of a pcap file."""

    def __init__(self, frames: list[Frame]) -> None:
        records = [
            _RECORD_HEADER.pack(*divmod(time, _SECOND), len(data), len(data)) + data for time, data in frames
        ]
        self._records = np.frombuffer(b"".join(records), np.uint8)
        starts = np.cumsum([0, *map(len, records[:-1])])
        address_ends = np.array([_IP[data[12:14]][1:] for _, data in frames])
        self._address_ends = (starts[:, None] + _RECORD_HEADER.size + address_ends).ravel()
        self._second_bytes = starts[:, None] + np.arange(4)
        self._seconds = np.array([time // _SECOND for time, _ in frames])
        self.seconds = int(self._seconds[-1]) + 1

    def played(self, number: int, start: int) -> bytes:
        records = self._records.copy()
        records[self._address_ends - 2] ^= number & 0xFF
        records[self._address_ends - 3] ^= number >> 8
        records[self._second_bytes] = (self._seconds + start).astype("<u4").view(np.uint8).reshape(-1, 4)
        return records.tobytes()


def replay(folder: Path, path: Path, size: float, slices: int = 1) -> list[Path]:
    """Write about `size` bytes to the file `path`, or as consecutive slices into the folder `path`."""
    one = Round(_frames_under(folder))
    rounds = (one.played(number, _START + number * one.seconds) for number in count())
    rounds_in_each = max(round(size / slices / len(one.played(0, 0))), 1)
    targets = [path] if slices == 1 else [path / f"slice{number}.pcap" for number in range(slices)]
    for target in targets:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            file.write(_FILE_HEADER)
            file.writelines(islice(rounds, rounds_in_each))
    return targets


def file_per_conversation(folder: Path, into: Path, whole: Path, files: int) -> None:
    """Write so many files that overlap in time, and the same packets as the one capture `whole`."""
    conversations = defaultdict(list)
    for frame in _frames_under(folder):
        conversations[_conversation_of(frame.data)].append(frame)
    rounds = [Round(frames) for frames in conversations.values()]
    contents = (each.played(number, _START + number % _STAGGER) for number in count() for each in rounds)
    into.mkdir(parents=True)
    records = []
    for number, content in enumerate(islice(contents, files)):
        (into / f"conversation{number}.pcap").write_bytes(_FILE_HEADER + content)
        records += _records_in(content)
    records.sort(key=lambda record: _RECORD_HEADER.unpack_from(record)[:2])
    with whole.open("wb") as file:
        file.writelines([_FILE_HEADER, *records])


def _frames_under(folder: Path) -> list[Frame]:
    """Of all the captures, as if they had begun at the same moment."""
    frames = [frame for path in sorted(folder.rglob("*.pcap*")) for frame in _frames_in(path)]
    return sorted(frames, key=lambda frame: frame.microsecond)


def _frames_in(path: Path) -> Iterator[Frame]:
    with path.open("rb") as file:
        reader = dpkt.pcap.UniversalReader(file)
        if reader.datalink() != dpkt.pcap.DLT_EN10MB:
            return
        elapsed, latest = 0, 0
        for seconds, data in reader:
            time = round(seconds * _SECOND)
            elapsed, latest = elapsed + min(max(time - latest, 0), _LONGEST_PAUSE), time
            if data[12:14] in _IP and len(data) >= _IP[data[12:14]][2] + 4:
                yield Frame(elapsed, data)


def _conversation_of(data: bytes) -> tuple[int, frozenset[bytes]]:
    protocol_at, middle, end = _IP[data[12:14]]
    source, destination = data[2 * middle - end : middle], data[middle:end]
    if data[protocol_at] in (dpkt.ip.IP_PROTO_TCP, dpkt.ip.IP_PROTO_UDP):
        source, destination = source + data[end : end + 2], destination + data[end + 2 : end + 4]
    return data[protocol_at], frozenset((source, destination))


def _records_in(content: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(content):
        end = start + _RECORD_HEADER.size + _RECORD_HEADER.unpack_from(content, start)[2]
        yield content[start:end]
        start = end
