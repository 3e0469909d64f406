"""What readers of Markdown share: telling code from prose, and noticing a merge conflict."""

import re

from contextui.errors import BadInput
from contextui.markdown import code_blocks
from contextui.transfer.reading import CONFLICT, Source

_HEADING = re.compile(r"^#{1,6}(?= )", re.MULTILINE)
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: .*)?$", re.MULTILINE)


def read(source: Source) -> str:
    text = source.text().replace("\r", "\n")
    if "\0" in text:
        raise BadInput(f"{source.name} is a binary file. Move it away, or save it as text.")
    return text


def as_typed(text: str) -> str:
    """Without the colour codes and no-break spaces that text brings from a terminal or a web page."""
    return re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\xa0", " ")


def without_code(text: str) -> str:
    """The text with spaces for its closed code fences, so that positions and lines stay."""
    parts, position = [], 0
    for _, start, end in code_blocks(text):
        if end:
            parts += [text[position:start], re.sub(r"[^\n]", " ", text[start:end])]
            position = end
    return "".join(parts) + text[position:]


def closed(text: str) -> str:
    """With an end to a code fence that would swallow whatever follows."""
    return text + "".join(f"\n{marker}" for marker, _, end in code_blocks(text) if not end)


def demoted(text: str, levels: int) -> str:
    """With its headings lowered, so that it can stand under another."""
    prose = without_code(text)
    return _HEADING.sub(lambda one: "#" * min(len(one[0]) + levels, 6) if prose[one.start()] == "#" else one[0], text)


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def refuse_conflict(source: Source, text: str) -> None:
    """Markers inside a code fence are taken for an example."""
    if "<<<<<<<" in text and (marker := _CONFLICT.search(without_code(text))):
        raise source.error(line_at(text, marker.start()), CONFLICT)
