"""The feature sets that take options, as `--features` and the manifest spell them."""

from typing import NamedTuple

from flowlab.base.errors import FlowlabError, did_you_mean

DEFAULT_SEQUENCE, LONGEST_SEQUENCE = 20, 10_000
MASKED_FIELDS = ("addresses", "ports", "ip-id", "ttl", "checksums", "sequence-numbers", "timestamps")
DEFAULT_SIZES = (5, 80, 240)
MOST_BYTES = 2**14  # for one flow


class ByteOptions(NamedTuple):
    packets: int
    header: int
    payload: int
    kept: tuple[str, ...]  # of MASKED_FIELDS

    @property
    def size(self) -> int:
        return self.packets * (self.header + self.payload)

    def __str__(self) -> str:
        return "+".join([f"bytes:{self.packets}:{self.header}:{self.payload}", *self.kept])


def parse_sequence(word: str) -> int:
    """From `sequence` or `sequence:N`."""
    numbers = _numbers(word)
    if numbers is None or len(numbers) > 1 or not all(1 <= each <= LONGEST_SEQUENCE for each in numbers):
        raise FlowlabError(f"--features {word}: give 1 to {LONGEST_SEQUENCE} packets, as in sequence:32.")
    return numbers[0] if numbers else DEFAULT_SEQUENCE


def parse_bytes(word: str) -> ByteOptions:
    """From `bytes[:PACKETS[:HEADER[:PAYLOAD]]][+FIELD]...`."""
    sizes, *kept = (part.strip() for part in word.split("+"))
    numbers = _numbers(sizes)
    if numbers is None or len(numbers) > 3:
        raise FlowlabError(
            f"--features {word}: give packets, header and payload bytes, as in bytes:5:80:240."
        )
    numbers += DEFAULT_SIZES[len(numbers) :]
    packets, header, payload = numbers
    options = ByteOptions(packets, header, payload, tuple(field for field in MASKED_FIELDS if field in kept))
    if not 1 <= options.size <= MOST_BYTES:
        raise FlowlabError(f"--features {word}: keep from 1 to {MOST_BYTES:,} bytes of each flow.")
    for field in kept:
        if field not in MASKED_FIELDS:
            raise FlowlabError(
                f"--features {word}: no masked field is {field!r}. {did_you_mean(field, MASKED_FIELDS)}"
            )
    return options


def _numbers(word: str) -> list[int] | None:
    parts = [part.strip() for part in word.split(":")[1:]]
    return [*map(int, parts)] if all(part.isdecimal() and len(part) < 9 for part in parts) else None
