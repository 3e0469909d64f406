"""Rows and paragraphs that show users' text safely: never parsed as markup, and without control characters."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.text import Text
from textual.content import Content
from textual.strip import Strip

from contextui.text import visible, visible_line
from contextui.tui.themes import RoleStyles


class Cell(NamedTuple):
    """One column of a row: its text, and the role that styles it."""

    text: str
    role: str = "plain"
    width: int | None = None
    """The width in terminal cells. None fits the text, and `REST` takes what the other cells leave."""
    needs: int = 0
    """The row width below which this cell is dropped, so that minor columns go before the title is cut."""


REST = -1
Row = Sequence[Cell]


def fit_width(text: str, width: int) -> str:
    """Return the text padded, or cut with an ellipsis, to exactly `width` terminal cells."""
    if width <= 0:
        return ""
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def render_row(row: Row, width: int, styles: RoleStyles, matches: re.Pattern[str] | None = None) -> Strip:
    """Return a row as one line of `width` cells, with `matches` highlighted in the columns that have a width."""
    cells = [cell._replace(text=visible_line(cell.text[: 4 * width])) for cell in row if cell.needs <= width]
    widths = [cell_len(cell.text) if cell.width is None else cell.width for cell in cells]
    rest = width - sum(taken for taken in widths if taken != REST)
    segments = []
    for cell, taken in zip(cells, widths, strict=True):
        text, style = fit_width(cell.text, rest if taken == REST else taken), styles[cell.role]
        parts = matches.split(text) if matches and cell.width is not None else [text]
        segments += [Segment(part, style + styles["match"] if odd % 2 else style) for odd, part in enumerate(parts)]
    return Strip(segments).adjust_cell_length(width)


def match_pattern(words: Iterable[str]) -> re.Pattern[str] | None:
    """Return a pattern that finds any of these words, or None if there are none."""
    longest_first = sorted(filter(None, words), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first))})", re.IGNORECASE) if longest_first else None


def paragraph(styles: RoleStyles, *parts: tuple[str, str]) -> Text:
    """Return text that wraps, made from pairs of text and role."""
    return Text.assemble(*((visible(text), styles[role]) for text, role in parts))


def title(text: str) -> Content:
    """Return text that is safe to use as a border's title."""
    return Content(visible_line(text))


def restore_controls(edited: str, original: str) -> str:
    """Turn the symbols that stood for control characters in a form's field back into those characters."""
    for character in set(original) - {"\r"}:
        sign = visible(character)
        if sign != character and sign not in original:
            edited = edited.replace(sign, character)
    return edited
