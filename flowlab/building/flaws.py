"""What a user must hear about the captures, whichever command read them."""

from collections.abc import Iterable, Iterator, Mapping

from flowlab.base.progress import log
from flowlab.dataset.entries import Input
from flowlab.meter.capture.framer import FileAccount
from flowlab.meter.capture.gaps import Gap
from flowlab.meter.capture.streams import Stream
from flowlab.schema.settings import REORDER_WINDOW, SECOND


def inputs_of(streams: Iterable[Stream], accounts: Iterable[FileAccount]) -> Iterator[Input]:
    """Each file as the manifest lists it."""
    places = ((stream, number) for stream in streams for number, tap in enumerate(stream.taps) for _ in tap)
    for account, (stream, tap) in zip(accounts, places, strict=True):
        entry = Input(
            name=account.file.name,
            size=account.file.size or account.content_bytes,
            xxh3_128=account.xxh3_128,
            packets=account.frames,
            stream=stream.number,
            tap=tap,
        )
        if account.cut_short:
            entry["cut_short"] = True
        if account.damage:
            entry["damage"], entry["lost_bytes"] = account.damage, account.lost_bytes
        yield entry


def warn_of_flaws(inputs: Iterable[Input], notes: Mapping[str, int]) -> None:
    for entry in inputs:
        name, packets = entry["name"], entry["packets"]
        if "damage" in entry:
            log.warning(f"{name} is damaged {entry['damage']}. Its {packets:,} sound packets were kept.")
        elif "cut_short" in entry:
            log.warning(
                f"{name} is cut short: it ends in mid-record. The {packets:,} packets before were kept."
            )
    if notes["late"]:
        log.warning(
            f"{notes['late']:,} packets came more than {REORDER_WINDOW // SECOND} s late, outside a pipe's "
            "reordering window, and may have split their flows. Save the capture, and give the file."
        )


def describe_gap(gap: Gap) -> str:
    first, last = gap["missing"]
    missing = f"Slice {first} is" if first == last else f"Slices {first} to {last} are"
    silence = f", which lie {gap['seconds']:,.1f} s apart" if gap["seconds"] else ""
    return f"{missing} missing between {gap['after']!r} and {gap['before']!r}{silence}"
