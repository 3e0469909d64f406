"""Styled lines, measured in terminal cells: clipping, wrapping and aligning them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from contextui.text import visible_line

_GAP = "  "
_WIDEST_COLUMN = 28
_HANGING = re.compile(r"\s*(?:(?:[-*+>]|\d{1,3}[.)]) )?")


class Span(NamedTuple):
    text: str
    style: str = ""
    """Names from `output.STYLES`, with spaces between them."""


Line = list[Span]
Cell = str | Span | Line | None
"""A table's cell, or a part of a line. None is empty."""


def line(*parts: Cell) -> Line:
    spans: Line = []
    for part in parts:
        if isinstance(part, list):
            spans += part
        elif part:
            spans.append(Span(part) if isinstance(part, str) else part)
    return [span for span in spans if span.text]


def dim(text: str | None) -> Span:
    return Span(text or "", "dim")


def bold(text: str | None) -> Span:
    return Span(text or "", "bold")


def handle(text: str | None) -> Span:
    """What a person may type next."""
    return Span(text or "", "cyan")


def joined(parts: Iterable[Cell], separator: Cell = " ") -> Line:
    spans: Line = []
    for part in filter(None, map(line, parts)):
        spans += line(separator, part) if spans else part
    return spans


def cells(text: str) -> int:
    return len(text) if text.isascii() else sum(_widths(text))


def length(spans: Line) -> int:
    return sum(cells(visible_line(span.text)) for span in spans)


def clipped(spans: Line, width: int | None) -> Line:
    """At most `width` cells of a line. None is no limit."""
    spans = [Span(visible_line(text), style) for text, style in spans]
    if width is None or length(spans) <= width:
        return spans
    kept: Line = []
    room = width - 1
    for text, style in spans:
        for index, taken in enumerate(_widths(text)):
            room -= taken
            if room < 0:
                return [*kept, Span(text[:index] + "…", style)]
        kept.append(Span(text, style))
    return kept


def padded(spans: Line, width: int) -> Line:
    return line(spans, " " * (width - length(spans)))


def table(rows: Iterable[Sequence[Cell]], width: int | None) -> Iterator[Line]:
    """Aligned columns, less the empty ones. The last takes what room is left. Without a width nothing is cut."""
    columns = [[line(cell) for cell in column] for column in zip(*rows, strict=True)]
    columns = [column for column in columns if any(column)]
    widest = min(_WIDEST_COLUMN, max(width // 4, 16)) if width else _WIDEST_COLUMN
    widths = [min(max(map(length, column)), widest) for column in columns]
    for row in zip(*columns, strict=True):
        *leading, last = row[: max((index for index, cell in enumerate(row) if cell), default=0) + 1]
        aligned = (
            line(padded(clipped(cell, room if width and _may_be_cut(cell) else None), room), _GAP)
            for cell, room in zip(leading, widths, strict=False)
        )
        yield clipped(line(*aligned, last), width)


def wrapped(text: str, width: int | None) -> Iterator[str]:
    """Break one line at its spaces, keeping its indent and a list item's."""
    if width is None or cells(text) <= width:
        yield text
        return
    opening = _HANGING.match(text)
    current = opening[0] if opening else ""
    indent = used = cells(current)
    for word in re.findall(r"\S+\s*", text[len(current) :]):
        if used > indent and used + cells(word.rstrip()) > width:
            yield current.rstrip()
            current, used = " " * indent, indent
        current += word
        used += cells(word)
    yield current


def _may_be_cut(cell: Line) -> bool:
    return cell != [] and cell[0] != handle(cell[0].text)


def _widths(text: str) -> Iterator[int]:
    previous, width = "", 0
    for character in text:
        if character == "\ufe0f":  # Asks for the emoji form, which is two cells wide.
            width = int(width == 1)
        elif previous == "\u200d" or unicodedata.category(character) in ("Mn", "Me", "Cf"):
            width = 0
        else:
            width = 2 if unicodedata.east_asian_width(character) in "WF" else 1
        previous = character
        yield width
