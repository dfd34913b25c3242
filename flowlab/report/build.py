"""The summary that closes a build."""

from collections.abc import Iterator
from pathlib import Path

from flowlab.building.flaws import describe_gap
from flowlab.dataset.entries import Manifest
from flowlab.report.labels import coverage_notice, label_summary

_LISTED_FILES = 10
_TIME_NOTES = {
    "no_time": "packets without a usable time, given that of the packet before",
    "late": "packets more than 5 s late, outside a pipe's window",
    "backward_jumps": "jumps back in time of more than 5 s",
    "forward_jumps": "jumps forward in time of a year or more",
}


def build_summary(manifest: Manifest, out: Path) -> Iterator[str]:
    if notice := coverage_notice(manifest):
        yield notice
    yield from _captures(manifest)
    yield from _packets(manifest)
    yield f"Flows: {manifest['flows']:,}, in {out}{_why_empty(manifest)}"
    if manifest["flows"] or manifest["dropped"]:
        yield from label_summary(manifest)


def _captures(manifest: Manifest) -> Iterator[str]:
    inputs, passed_over, gaps = manifest["inputs"], manifest["passed_over"], manifest["missing_slices"]
    streams = len({entry["stream"] for entry in inputs})
    apart = f", in {streams:,} independent streams" if streams > 1 else ""
    yield f"Captures: {len(inputs):,} ({sum(entry['size'] for entry in inputs) / 1e6:,.1f} MB){apart}"
    if joined := len({entry["stream"] for entry in inputs if entry["tap"]}):
        yield f"  captures of the same time were joined as one link, in {joined:,} of the streams"
    for gap in gaps[:_LISTED_FILES]:
        yield f"  {describe_gap(gap)}"
    if len(gaps) > _LISTED_FILES:
        yield f"  {len(gaps) - _LISTED_FILES:,} more gaps between slices; the manifest lists them"
    for entry in passed_over[:_LISTED_FILES]:
        yield f"  passed over {entry['name']!r}: {entry['reason']}"
    if len(passed_over) > _LISTED_FILES:
        yield f"  passed over {len(passed_over) - _LISTED_FILES:,} more; the manifest lists them"


def _packets(manifest: Manifest) -> Iterator[str]:
    packets, notes = manifest["packets"], manifest["notes"]
    skipped = sum(packets["skipped"].values())
    yield f"Packets: {packets['read']:,} read, {packets['in_flows']:,} in flows, {skipped:,} skipped"
    for reason, count in packets["skipped"].items():
        yield f"  skipped, {reason}: {count:,}"
    for name, words in _TIME_NOTES.items():
        if notes[name]:
            yield f"  {words}: {notes[name]:,}"
    if notes["duplicates"] and not manifest["settings"]["drop_duplicates"]:
        yield f"  duplicates, kept: {notes['duplicates']:,}"


def _why_empty(manifest: Manifest) -> str:
    if manifest["flows"]:
        return ""
    if not manifest["packets"]["read"]:
        return ". The dataset is empty, because the captures hold no packets."
    if not manifest["packets"]["in_flows"]:
        return ". The dataset is empty, because the captures hold no readable IP packets."
    return ". The dataset is empty, because the rules dropped every flow."
