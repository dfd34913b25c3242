"""What `flowlab verify` prints."""

from collections.abc import Iterator

from flowlab.report.wording import printable

_LISTED = 20
_WHY_UNCHECKED = {"counts": "as some parts cannot be read", "captures": "as no --pcap-dir was given"}


def verify_summary(problems: dict[str, list[str]]) -> Iterator[str]:
    for check in dict.fromkeys([*problems, *_WHY_UNCHECKED]):
        if check not in problems:
            yield f"{check.title()}: not checked, {_WHY_UNCHECKED[check]}"
            continue
        yield f"{check.title()}: {'FAILED' if problems[check] else 'ok'}"
        yield from (f"  {printable(problem)}" for problem in problems[check][:_LISTED])
        if len(problems[check]) > _LISTED:
            yield f"  and {len(problems[check]) - _LISTED:,} more"
