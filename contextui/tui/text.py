"""The app's drawing helpers: cells, rows, paragraphs, and the icons of kinds and states.

Users' text that goes through these is safe to show: it is never parsed as markup, and has no control characters.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.text import Text
from textual.content import Content
from textual.strip import Strip

from contextui.model.items import Issue, Item, Note, Thread
from contextui.text import visible, visible_line
from contextui.tui.themes import RoleStyles


class Cell(NamedTuple):
    """One column of a row: its text, and its role, which names a style in `RoleStyles`."""

    text: str
    role: str = "plain"
    width: int | None = None
    """The width in terminal cells. None fits the text, and `REST` takes the row's remaining width."""
    needs: int = 0
    """The row width below which this cell is dropped, so that minor columns go before the title is cut."""


REST = -1
Row = Sequence[Cell]

KIND_ROLES = {
    "decision": "primary",
    "fact": "secondary",
    "command": "secondary",
    "config": "secondary",
    "error": "error",
    "reminder": "warning",
    "progress": "success",
}
# Each state has an icon, so that none is shown by colour alone.
_STATUSES = {
    "in_progress": Cell("→ ", "primary"),
    "blocked": Cell("⊘ ", "error"),
    "closed": Cell("✓ ", "success"),
    "completed": Cell("✓ ", "success"),
    "cancelled": Cell("✗ ", "muted"),
    "deferred": Cell("◷ ", "muted"),
}
_PRIORITIES = {"critical": Cell("!!", "error bold"), "high": Cell("! ", "warning bold")}
_WORD = re.compile(r"\w+|[^\w\s]")
_MAX_COMPARED_WORDS, _MIN_SHARED = 600, 0.3
_MAX_KEY_LENGTH = 24  # A longer key is left out of a search result's row.
_MIN_WRAP_WIDTH = 8


def fit_width(text: str, width: int) -> str:
    """Return the text padded, or cut with an ellipsis, to exactly `width` terminal cells."""
    if width <= 0:
        return ""
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def render_row(row: Row, width: int, styles: RoleStyles, matches: re.Pattern[str] | None = None) -> Strip:
    """Return a row as one line of `width` cells, with `matches` highlighted in the columns that have a width."""
    segments = []
    for cell, text, taken in _measured(row, width):
        text, style = fit_width(text, taken), styles[cell.role]
        parts = matches.split(text) if matches and cell.width is not None else [text]
        segments += [Segment(part, style + styles["match"] if index % 2 else style) for index, part in enumerate(parts)]
    return Strip(segments).adjust_cell_length(width)


def _measured(row: Row, width: int) -> list[tuple[Cell, str, int]]:
    """Return each cell that a row of this width shows, with its text made safe, and its width."""
    cells = [(cell, visible_line(cell.text[: 4 * width])) for cell in row if cell.needs <= width]
    widths = [cell_len(text) if cell.width is None else cell.width for cell, text in cells]
    rest = width - sum(taken for taken in widths if taken != REST)
    return [(cell, text, rest if taken == REST else taken) for (cell, text), taken in zip(cells, widths, strict=True)]


def wrap_row(row: Row, width: int, max_lines: int) -> list[Row]:
    """Return a row as up to `max_lines` rows, with the text of its `REST` cell continued in the same column.

    Rather than be cut, the last line runs on under the columns to its right.
    """
    indent = 0
    for cell, _, taken in _measured(row, width):
        if cell.width == REST and taken >= _MIN_WRAP_WIDTH:
            first, *others = _wrap(visible_line(cell.text[: 4 * taken * max_lines]), taken, max_lines)
            start = [one._replace(text=first) if one is cell else one for one in row]
            return [start, *([Cell(" " * indent), Cell(text, cell.role, REST)] for text in others)]
        indent += taken
    return [row]


def _wrap(text: str, width: int, max_lines: int) -> list[str]:
    """Break text at spaces, measuring in terminal cells, which `textwrap` does not. The last line may be too long."""
    lines: list[str] = []
    while cell_len(text) > width and len(lines) < max_lines - 1:
        fitting = len(chop_cells(text[: 4 * width], width)[0])
        end = text.rfind(" ", 1, fitting + 1) + 1 or fitting
        lines.append(text[:end].rstrip())
        text = text[end:].strip()
    return [*lines, text] if text or not lines else lines


def match_pattern(words: Iterable[str]) -> re.Pattern[str] | None:
    """Return a pattern that finds any of these words, or None if there are none."""
    longest_first = sorted(filter(None, words), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first))})", re.IGNORECASE) if longest_first else None


def paragraph(styles: RoleStyles, *parts: tuple[str, str]) -> Text:
    """Return text that wraps, made from pairs of text and role."""
    return Text.assemble(*((visible(text), styles[role]) for text, role in parts))


def highlight_changes(styles: RoleStyles, before: Sequence[Text], after: Sequence[Text]) -> None:
    """Highlight the words that differ between two versions of some lines, unless they have little in common."""
    from difflib import SequenceMatcher

    sides = [[(line, word) for line in lines for word in _WORD.finditer(line.plain)] for lines in (before, after)]
    if not all(0 < len(side) <= _MAX_COMPARED_WORDS for side in sides):
        return
    old, new = ([word[0] for _, word in side] for side in sides)
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    for tag, start, end, other_start, other_end in matcher.get_opcodes() if matcher.ratio() >= _MIN_SHARED else ():
        for line, word in [*sides[0][start:end], *sides[1][other_start:other_end]] if tag != "equal" else ():
            line.stylize(styles["match"], *word.span())


def title(text: str) -> Content:
    """Return text that is safe to use as a border's title."""
    return Content(visible_line(text))


def restore_controls(edited: str, original: str) -> str:
    """Turn the symbols that stood for control characters in a form's field back into those characters."""
    for character in set(original) - {"\r"}:
        symbol = visible(character)
        if symbol != character and symbol not in original:
            edited = edited.replace(symbol, character)
    return edited


def status_icon(status: str) -> Cell:
    return _STATUSES.get(status, Cell("○ ", "muted"))


def priority_icon(priority: str) -> Cell:
    return _PRIORITIES.get(priority, Cell("  " if priority == "normal" else "↓ ", "muted"))


def is_inactive(note: Note) -> bool:
    """Return whether a note is deleted, superseded, expired, or on an abandoned context branch."""
    return bool(note.deleted or note.superseded_by or note.expired or note.abandoned)


def checkbox(is_on: bool) -> Cell:
    return Cell("[x] ", "success") if is_on else Cell("[ ] ", "muted")


def note_icon(note: Note) -> Cell:
    if is_inactive(note):
        return Cell("✗ ", "muted")
    if note.drifted:
        return Cell("≠ ", "warning bold")
    return Cell("◆ ", "accent") if note.pinned else priority_icon(note.priority)


def progress_bar(done: int, total: int, needs: int = 0) -> Row:
    """Return a five-cell bar and a count. The bar is left out of rows narrower than `needs`."""
    filled = max(5 * done // total, 1) if done else 0
    bar = [Cell(" " + "▰" * filled, "success", needs=needs), Cell("▱" * (5 - filled), "faint", needs=needs)]
    return [*bar, Cell(f" {done}/{total}", "muted")]


def record_row(item: Item) -> Row:
    """Return the row for a record in a list that mixes types, such as search results."""
    kind = item.kind if isinstance(item, Note) else item.record
    state = item.status if isinstance(item, Issue) else item.state if isinstance(item, Thread) else ""
    key = item.key if isinstance(item, Note) else None
    return [
        Cell(kind, KIND_ROLES.get(kind, "muted"), 11),
        Cell("≠ " if isinstance(item, Note) and item.drifted else "", "warning bold"),
        Cell(f"{key}  " if key and len(key) <= _MAX_KEY_LENGTH else "", "bold"),
        Cell(item.title, "muted" if state == "closed" else "plain", REST),
        Cell(f" {item.id}", "muted"),
    ]
