"""Time zones as people write them, in options, packs and ground truth."""

import re
from datetime import UTC, timedelta, timezone, tzinfo

OFFSET = r"Z|UTC|GMT|(?:UTC|GMT)?[+-][0-9]{1,2}(?::?[0-9]{2})?"


def parse_zone(text: str) -> tzinfo:
    """An offset such as -03:00 or UTC-3, or a name such as America/Halifax. Raises ValueError."""
    if re.fullmatch(OFFSET, text, re.IGNORECASE):
        offset = re.search(r"([+-])(\d\d??):?(00|30|45)?$", text)
        if offset is None and text.isalpha():
            return UTC
        if offset and int(offset[2]) <= 14:
            ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(ahead if offset[1] == "+" else -ahead)
    from zoneinfo import ZoneInfo  # slow to import, and the default pack has no use for it

    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError) as error:
        raise ValueError(f"{text!r} is not a time zone. Write UTC, -03:00 or America/Halifax.") from error
