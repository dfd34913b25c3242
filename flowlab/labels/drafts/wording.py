"""Names that people make up for traffic, whose first word does not settle what they mean."""

import re

from flowlab.schema.classes import BENIGN

_ATTACK = re.compile(
    r"attack|malicious|malware|anomal|(?<![a-z])d?dos(?![a-z])|flood|scan|brute|password|inject|xss|mitm"
    r"|spoof|backdoor|r[au]nsom|botnet|exploit|exfil",
    re.IGNORECASE,
)
_NEGATED = re.compile(r"(?<![a-z])(not?|non)[-_ ]?(attack|malicious|benign|normal)", re.IGNORECASE)


def is_doubtful(written: str, label: str | None) -> bool:
    """`label` is what `written` was read as. 'Normal scan' need not be benign, nor 'No attack' an attack."""
    return bool((_ATTACK if label == BENIGN else _NEGATED).search(written))


def mentions_benign(written: str) -> bool:
    """Such as monday_benign, or scan-normal."""
    return bool(re.search(r"(?<![a-z])(benign|normal)(traffic)?(?![a-z])", written, re.IGNORECASE))
