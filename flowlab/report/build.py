"""The summary that closes a build."""

from collections.abc import Iterator
from pathlib import Path

from flowlab.dataset.manifest import Manifest
from flowlab.report.labels import coverage_notice, label_summary

_MANY_DUPLICATES = 0.005  # of all packets
_LISTED_FILES = 10
_TIME_NOTES = {
    "no_time": "packets without a usable time, given that of the packet before",
    "late": "packets more than 5 s late",
    "backward_jumps": "jumps back in time of more than 5 s",
    "forward_jumps": "jumps forward in time of a year or more",
    "clock_restarts": "places where time went back for good, which ended the open flows",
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
    inputs, passed_over = manifest["inputs"], manifest["passed_over"]
    streams = len({entry["stream"] for entry in inputs})
    apart = f", assembled as {streams:,} separate streams" if streams > 1 else ""
    yield f"Captures: {len(inputs):,} ({sum(entry['size'] for entry in inputs) / 1e6:,.1f} MB){apart}"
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
        are_many = notes["duplicates"] >= _MANY_DUPLICATES * packets["read"]
        advice = ". If a mirror port copied them, build with --drop-duplicates" if are_many else ""
        yield f"  duplicates, kept: {notes['duplicates']:,}{advice}"


def _why_empty(manifest: Manifest) -> str:
    if manifest["flows"]:
        return ""
    if not manifest["packets"]["read"]:
        return ". The dataset is empty, because the captures hold no packets."
    if not manifest["packets"]["in_flows"]:
        return ". The dataset is empty, because the captures hold no readable IP packets."
    return ". The dataset is empty, because the rules dropped every flow."
