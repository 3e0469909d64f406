"""Styled lines, and how to clip, wrap and align them by their width in terminal cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from contextui.text import visible_line

_GAP = "  "
_MAX_COLUMN_WIDTH = 28
_INDENT_OR_BULLET = re.compile(r"\s*(?:(?:[-*+>]|\d{1,3}[.)]) )?")


class Span(NamedTuple):
    """A piece of text in one style."""

    text: str
    style: str = ""
    """Names from `output.STYLES`, separated by spaces."""


Line = list[Span]
Cell = str | Span | Line | None
"""A table's cell, or a part of a line. None is empty."""


def line(*parts: Cell) -> Line:
    """Concatenate parts into one line."""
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
    """Style an id or name that the user can pass to another command."""
    return Span(text or "", "cyan")


def joined(parts: Iterable[Cell], separator: Cell = " ") -> Line:
    spans: Line = []
    for part in filter(None, map(line, parts)):
        spans += line(separator, part) if spans else part
    return spans


def cells(text: str) -> int:
    """Return the width of a text in terminal cells."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # Most output is ASCII, and need not wait for this import.

    return cell_len(text)


def length(spans: Line) -> int:
    return sum(cells(visible_line(span.text)) for span in spans)


def clipped(spans: Line, width: int | None) -> Line:
    """Cut a line to `width` cells, ending it with an ellipsis. A width of None means no limit."""
    spans = [Span(visible_line(text), style) for text, style in spans]
    if width is None or length(spans) <= width:
        return spans
    from rich.cells import set_cell_size

    kept: Line = []
    room = width - 1
    for text, style in spans:
        if cells(text) > room:
            return [*kept, Span(set_cell_size(text, room).rstrip() + "…", style)]
        room -= cells(text)
        kept.append(Span(text, style))
    return kept


def padded(spans: Line, width: int) -> Line:
    return line(spans, " " * (width - length(spans)))


def table(rows: Iterable[Sequence[Cell]], width: int | None) -> Iterator[Line]:
    """Align rows in columns, and leave out empty columns. The last gets the remaining width; None cuts nothing."""
    columns = [[line(cell) for cell in column] for column in zip(*rows, strict=True)]
    columns = [column for column in columns if any(column)]
    widest = min(_MAX_COLUMN_WIDTH, max(width // 4, 16)) if width else _MAX_COLUMN_WIDTH
    widths = [min(max(map(length, column)), widest) for column in columns]
    for row in zip(*columns, strict=True):
        *leading, last = row[: max((index for index, cell in enumerate(row) if cell), default=0) + 1]
        aligned = (
            line(padded(clipped(cell, room if width and _may_be_cut(cell) else None), room), _GAP)
            for cell, room in zip(leading, widths, strict=False)
        )
        yield clipped(line(*aligned, last), width)


def wrapped(text: str, width: int | None) -> Iterator[str]:
    """Wrap a line at its spaces. Later lines are indented to match the first, or the text of its list item.

    The lines of a quote all get its marker.
    """
    if width is None or cells(text) <= width:
        yield text
        return
    if text.startswith("> "):
        yield from (f"> {part}" for part in _wrapped(text[2:], width - 2))
    else:
        yield from _wrapped(text, width)


def _wrapped(text: str, width: int) -> Iterator[str]:
    opening = _INDENT_OR_BULLET.match(text)
    current = opening[0] if opening else ""
    indent = used = cells(current)
    for word in re.findall(r"\S+\s*", text[len(current) :]):
        if used > indent and used + cells(word.rstrip()) > width:
            yield current.rstrip()
            current, used = " " * indent, indent
        current += word
        used += cells(word)
    yield current


def spaced(blocks: Iterable[Iterable[Cell]]) -> Iterator[Cell]:
    """Yield the blocks that are not empty, with an empty line between them."""
    gap: list[Cell] = []
    for block in filter(None, map(list, blocks)):
        yield from gap + block
        gap = [None]


def _may_be_cut(cell: Line) -> bool:
    return cell != [] and cell[0] != handle(cell[0].text)
