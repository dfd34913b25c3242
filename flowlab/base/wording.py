"""Small phrases that messages and findings share."""

from collections.abc import Iterable


def counted(number: int, one: str, many: str | None = None) -> str:
    """Such as "1 flow" and "1,200 flows", or "1 flow has" and "2 flows have"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def first_few(names: Iterable[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def duration_text(nanoseconds: int) -> str:
    """In its two largest units, such as "3 h" or "1 min 8 s"."""
    minutes, seconds = divmod(abs(int(nanoseconds)) // 10**9, 60)
    parts = [(minutes // 60, "h"), (minutes % 60, "min"), (seconds if minutes < 60 else 0, "s")]
    return " ".join(f"{amount} {unit}" for amount, unit in parts if amount) or "under 1 s"


def endpoint_text(address: str | None, port: int | None) -> str | None:
    if address is None or port is None:
        return address
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
