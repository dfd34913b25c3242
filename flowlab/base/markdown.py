"""A report's sections as Markdown, in which no text becomes markup or a link."""

import re
from collections.abc import Iterator

from flowlab.base.report import Section, Table, Verbatim, present

_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$]")
_NOT_IN_A_SPAN = re.compile(r"[`|]|[^ -~]")


def as_markdown(section: Section) -> str:
    return "\n\n".join(_paragraphs(section, 1)) + "\n"


def _paragraphs(section: Section, depth: int) -> Iterator[str]:
    yield f"{'#' * depth} {_prose(section.title)}"
    for block in present(section.blocks):
        if isinstance(block, Section):
            yield from _paragraphs(block, depth + 1)
        elif isinstance(block, Table):
            yield from filter(None, [_prose(block.title), _table(block), _prose(block.note)])
        elif isinstance(block, Verbatim):
            yield "\n".join(f"    {_visible(line)}" for line in block.expandtabs().splitlines())
        elif isinstance(block, str):
            yield _prose(block)


def _table(table: Table) -> str:
    """One without headings is a list of names and values."""
    if not table.headings:
        return "\n".join(f"- {': '.join(map(_prose, row))}" for row in table.texts())
    lines = [[_prose(heading) for heading in table.headings], ["---"] * len(table.headings)]
    for values, texts in zip(table.rows, table.texts(), strict=True):
        cells = zip(values, texts, strict=True)
        lines.append([_span(text) if isinstance(value, str) and text else text for value, text in cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _prose(text: str) -> str:
    """One line."""
    return _MARKUP.sub(r"\\\g<0>", _visible(" ".join(text.split())))


def _span(text: str) -> str:
    """A code span holds no link or markup. What could end the span or the cell is spelled out."""

    def spelled(found: re.Match[str]) -> str:
        return f"\\x{ord(found[0]):02x}" if found[0] in "`|" else _visible(found[0])

    return f"`{_NOT_IN_A_SPAN.sub(spelled, text)}`"


def _visible(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
