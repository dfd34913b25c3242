"""One capture, recorded again in the ways that real taps and tools record it."""

import io
import zipfile

from fixtures.files import SECOND, Frame, pcap, pcapng
from tests.meter.traffic import (
    MICROSECOND,
    MILLISECOND,
    by_time,
    is_outbound,
    one_hop_on,
    tagged,
    with_copies,
)


def in_slices(capture, count=6):
    size = len(capture) // count + 1
    return [capture[at : at + size] for at in range(0, len(capture), size)]


def numbered(capture):
    return {f"part_{number:05}.pcap": pcap(part) for number, part in enumerate(in_slices(capture))}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def tagged_one_way(capture):
    return [frame._replace(data=tagged(frame.data, 10)) if is_outbound(frame) else frame for frame in capture]


def directions(capture):
    return [[frame for frame in capture if is_outbound(frame) == way] for way in (True, False)]


def in_two_vlans(capture, delay=3 * SECOND):
    here, there = (
        [Frame(time + n * delay, tagged(data, 10 + n)) for time, data in capture] for n in range(2)
    )
    return by_time(here + there)


# Each gives a capture's frames, or a folder's files, that must have the rows of the capture itself.
RECORDINGS = {
    "mirrored": lambda capture: with_copies(capture, 8 * MICROSECOND),
    "routed": lambda capture: with_copies(capture, 2 * MILLISECOND, one_hop_on),
    "routed into another VLAN": lambda capture: with_copies(
        capture, 2 * MILLISECOND, lambda data: tagged(one_hop_on(data), 20)
    ),
    "one-way tags": tagged_one_way,
    "in turns": lambda capture: sorted(
        capture, key=lambda frame: (frame.time // (8 * SECOND), is_outbound(frame))
    ),
    "lagging": lambda capture: sorted(
        capture, key=lambda frame: frame.time + 40 * SECOND * is_outbound(frame)
    ),
    "joined backwards": lambda capture: [frame for part in in_slices(capture)[::-1] for frame in part],
    "with a subset": lambda capture: {
        "all.pcap": pcap(capture),
        "udp.pcap": pcap(frame for frame in capture if frame.data[23] == 17),
    },
    "with three of its packets": lambda capture: {
        "all.pcap": pcap(capture),
        "few.pcap": pcap(capture[700:1000:100]),
    },
    "two formats": lambda capture: {"day.pcap": pcap(capture), "day.pcapng": pcapng(capture)},
    "two directions": lambda capture: dict(
        zip(("tx.pcap", "rx.pcap"), map(pcap, directions(capture)), strict=True)
    ),
    "two directions in slices": lambda capture: {
        f"{way}/{name}": part
        for way, frames in zip(("tx", "rx"), directions(capture), strict=True)
        for name, part in numbered(frames).items()
    },
    "with its slices": lambda capture: {"day.pcap": pcap(capture), **numbered(capture)},
    "slices in an archive": lambda capture: {"slices.zip": zipped(numbered(capture))},
}
