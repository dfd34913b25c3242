"""Writes a pcap file for each flow, in a folder for each class."""

import re
import struct
import tempfile
from collections.abc import Iterable
from itertools import count, groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowlab.exports.extraction import Frames
from flowlab.exports.layout import numbers
from flowlab.exports.pcapng import copy_frame, put_word
from flowlab.kernels.compiled import Array, kernel
from flowlab.meter.capture.pcap import MICROSECOND_MAGIC, NANOSECOND_MAGIC
from flowlab.meter.decode.records import wide
from flowlab.schema.settings import SECOND

_RECORD_HEADER, _SNAP_LENGTH = 16, 262_144
_LONGEST_NAME = 60  # letters; at four bytes each, within any file system's limit
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)\b", re.IGNORECASE)
_RECORDS_AT_ONCE = 2**16
_SPOOLED = np.dtype([("row", "i4"), ("link", "u2"), ("time", "i8"), ("start", "i8"), ("end", "i8")])


def class_folders(classes: Iterable[str]) -> dict[str, str]:
    """A plain name for each, never a path, and distinct even where case makes no difference."""
    folders: dict[str, str] = {}
    taken = set()
    for name in sorted(set(classes), key=lambda name: (_plain(name) != name, name)):
        spellings = (f"{_plain(name)}{f' ({number})' * (number > 1)}" for number in count(1))
        folders[name] = next(each for each in spellings if each.casefold() not in taken)
        taken.add(folders[name].casefold())
    return folders


def _plain(name: str) -> str:
    name = re.sub(r"[^\w ()+,.-]", "_", name)[:_LONGEST_NAME].strip(". ") or "_"
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


def write_flow_files(out: Path, flows: pa.Table, folders: list[str], batches: Iterable[Frames]) -> None:
    """`folders` has one for each flow. Records wait in a temporary file, so that they can be put in order."""
    ids, starts, ends = (numbers(flows, name) for name in ("flow_id", "start_time", "end_time"))
    ticks = np.where((starts % 1000 == 0) & (ends % 1000 == 0), 1000, 1)  # old tools know only microseconds
    for folder in set(folders):
        (out / folder).mkdir(exist_ok=True)
    with tempfile.TemporaryFile(dir=out) as spool:
        index = []
        for data, frames, rows in batches:
            bounds = np.append(0, np.cumsum(frames["captured"].astype(np.int64) + _RECORD_HEADER))
            records = np.empty(bounds[-1], np.uint8)
            _fill(data, frames, ticks[rows], bounds, records)
            bounds += spool.tell()
            index.append(
                np.rec.fromarrays([rows, frames["link"], frames["time"], bounds[:-1], bounds[1:]], _SPOOLED)
            )
            spool.write(records.data)
        spooled = np.concatenate(index)
        order = np.lexsort([spooled[name] for name in ("time", "link", "row")])
        parts = (
            spooled[order[at : at + _RECORDS_AT_ONCE]].tolist()
            for at in range(0, len(order), _RECORDS_AT_ONCE)
        )
        previous_row = -1
        for (row, link), places in groupby((each for part in parts for each in part), lambda each: each[:2]):
            # A pcap file has one link type, and a flow that was seen on two interfaces may have more.
            name = f"{ids[row]}-link{link}.pcap" if row == previous_row else f"{ids[row]}.pcap"
            magic = MICROSECOND_MAGIC if ticks[row] > 1 else NANOSECOND_MAGIC
            with (out / folders[row] / name).open("wb") as file:
                file.write(struct.pack("<IHH8xII", magic, 2, 4, _SNAP_LENGTH, link))
                for *_, start, end in places:
                    spool.seek(start)
                    file.write(spool.read(end - start))
            previous_row = row


@kernel
def _fill(data: Array, frames: Array, ticks: Array, bounds: Array, out: Array) -> None:
    for index in range(len(frames)):
        frame, record = frames[index], out[bounds[index] : bounds[index + 1]]
        put_word(record, 0, frame.time // SECOND)
        put_word(record, 4, frame.time % SECOND // ticks[index])
        put_word(record, 8, wide(frame.captured))
        put_word(record, 12, wide(frame.wire))
        copy_frame(data, frame, record[_RECORD_HEADER:])
