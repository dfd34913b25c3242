"""What `build`, `combine` and `verify` print."""

from collections.abc import Iterator
from pathlib import Path

from flowlab.base.report import Block, Section, Table, printable
from flowlab.building.flaws import describe_gap
from flowlab.dataset.entries import Manifest
from flowlab.report.labels import coverage_notice, label_summary

_LISTED = 10
_WHY_UNCHECKED = {"counts": "as some parts cannot be read", "captures": "as no --pcap-dir was given"}
_TIME_NOTES = {
    "no_time": "packets without a usable time, given that of the packet before",
    "late": "packets more than 5 s late, outside a pipe's window",
    "backward_jumps": "jumps back in time of more than 5 s",
    "forward_jumps": "jumps forward in time of a year or more",
}


def build_summary(manifest: Manifest, out: str | Path) -> Iterator[Block]:
    yield coverage_notice(manifest)
    yield _captures(manifest)
    yield _packets(manifest)
    yield f"Flows: {manifest['flows']:,}, in {out}{_why_empty(manifest)}"
    if manifest["flows"] or manifest["dropped"]:
        yield from label_summary(manifest)


def corpus_summary(manifest: Manifest) -> Iterator[Block]:
    origins = [(each["name"], each["flows"], each.get("pack", "")) for each in manifest["origins"]]
    yield Table("", ("Origin", "Flows", "Pack"), origins)
    classes = sorted(manifest["labels"].items(), key=lambda each: -each[1])
    unlabelled = [("(unlabelled)", manifest["unlabelled"])] if manifest["unlabelled"] else []
    yield Table("", ("Label", "Flows"), [*classes, *unlabelled])


def verify_summary(problems: dict[str, list[str]]) -> Iterator[Block]:
    for check in dict.fromkeys([*problems, *_WHY_UNCHECKED]):
        if check not in problems:
            yield f"{check.title()}: not checked, {_WHY_UNCHECKED[check]}"
        elif problems[check]:
            yield Section(f"{check.title()}: FAILED", _first(problems[check], "and {:,} more"))
        else:
            yield f"{check.title()}: ok"


def _captures(manifest: Manifest) -> Section:
    inputs = manifest["inputs"]
    streams = len({entry["stream"] for entry in inputs})
    apart = f", in {streams:,} independent streams" if streams > 1 else ""
    lines = []
    if joined := len({entry["stream"] for entry in inputs if entry["tap"]}):
        lines.append(f"captures of the same time were joined as one link, in {joined:,} of the streams")
    gaps = [describe_gap(gap) for gap in manifest["missing_slices"]]
    lines += _first(gaps, "{:,} more gaps between slices; the manifest lists them")
    passed_over = [f"passed over {entry['name']!r}: {entry['reason']}" for entry in manifest["passed_over"]]
    lines += _first(passed_over, "passed over {:,} more; the manifest lists them")
    return Section(
        f"Captures: {len(inputs):,} ({sum(each['size'] for each in inputs) / 1e6:,.1f} MB){apart}", lines
    )


def _packets(manifest: Manifest) -> Section:
    packets, notes = manifest["packets"], manifest["notes"]
    lines = [f"skipped, {reason}: {count:,}" for reason, count in packets["skipped"].items()]
    lines += [f"{words}: {notes[name]:,}" for name, words in _TIME_NOTES.items() if notes[name]]
    if notes["duplicates"] and not manifest["settings"]["drop_duplicates"]:
        lines.append(f"duplicates, kept: {notes['duplicates']:,}")
    if repeats := notes.get("repeats"):
        lines.append(f"alike to an earlier one, and kept, as nothing shows them to be copies: {repeats:,}")
    skipped = sum(packets["skipped"].values())
    return Section(
        f"Packets: {packets['read']:,} read, {packets['in_flows']:,} in flows, {skipped:,} skipped", lines
    )


def _first(lines: list[str], rest: str) -> list[str]:
    """`rest` counts the others. One more line is shown rather than counted."""
    lines = [printable(line) for line in lines]  # a file's name may hold a line break
    return lines if len(lines) <= _LISTED + 1 else [*lines[:_LISTED], rest.format(len(lines) - _LISTED)]


def _why_empty(manifest: Manifest) -> str:
    if manifest["flows"]:
        return ""
    if not manifest["packets"]["read"]:
        return ". There are none, because the captures hold no packets."
    if not manifest["packets"]["in_flows"]:
        return ". There are none, because the captures hold no readable IP packets."
    return ". There are none, because the rules dropped every flow."
