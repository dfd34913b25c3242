"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class FlowlabError(Exception):
    """Bad input or usage. The message names the file, the place and the cure."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    by_folded = {name.casefold(): name for name in known}
    if nearest := get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"


def missing_extra(module: str, extra: str) -> FlowlabError:
    return FlowlabError(
        f"This needs the '{extra}' extra, as {module} is not installed. "
        f'In flowlab\'s source folder, run: pip install ".[{extra}]"'
    )
