"""Lists that draw only the rows in view, so that a long list draws as fast as a short one."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from textwrap import wrap
from typing import NamedTuple

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from contextui.tui.base_app import Unavailable
from contextui.tui.text import Cell, Row, render_row, wrap_row
from contextui.tui.themes import RoleStyles
from contextui.tui.widgets.bars import Canvas

MARGINS = 2
"""The width that a list takes from each row, for the cursor or mark and for the scroll bar."""


class RowLine(NamedTuple):
    """One screen line of a list."""

    row: int
    """The index of the row that it belongs to."""
    cells: Row | None = None
    """None for a row of one line, whose cells are made only when the line is painted."""
    number: int = 0
    """Its place within the row. A heading above the row has -1, and does not show the cursor."""


def row_lines(index: int, lines: Sequence[Row | None], heading: Row | None = None) -> list[RowLine]:
    """Return the screen lines of the row at this index, after its heading if it has one."""
    above = [RowLine(index, heading, -1)] if heading else []
    return [*above, *(RowLine(index, cells, number) for number, cells in enumerate(lines))]


class Cursor:
    """A position in a list of keys (the strings that identify rows), and the part of the list that is in view."""

    def __init__(self) -> None:
        self.keys: list[str] = []
        self.index = 0
        self.top = 0
        """The index of the first row in view."""
        self.height = 40
        """How many rows fit in view. It is a guess until the list is first drawn."""
        self.lines: list[RowLine | None] = []
        """What each screen line showed when the list was last drawn. None is a blank line."""

    @property
    def key(self) -> str | None:
        return self.keys[self.index] if self.keys else None

    @property
    def thumb(self) -> range:
        """The lines that the scroll bar's thumb covers."""
        lines, rows = len(self.lines), self.height
        return scrollbar_thumb(self.top * lines // rows, lines, len(self.keys) * lines // rows)

    def replace(self, keys: list[str]) -> None:
        """Replace the keys, keeping the cursor on the same key. In a scrolled list, it also keeps its screen line."""
        key, line = self.key, self.index - self.top
        self.keys = keys
        index = self.index if key is None or key not in keys else keys.index(key)
        if self.top:
            self.top = index - line
        self.move_to(index)

    def move_to(self, index: int) -> None:
        self.index = max(0, min(index, len(self.keys) - 1))
        top = min(max(self.top, self.index - self.height + 1), self.index)
        self.top = max(0, min(top, len(self.keys) - self.height))

    def select(self, key: str) -> bool:
        """Move to a key, and return whether it is in the list."""
        if found := key in self.keys:
            self.move_to(self.keys.index(key))
        return found

    def resize(self, height: int) -> None:
        """Lay out rows of one line each."""
        self.height = max(height, 1)
        self.move_to(self.index)
        self.lines = [RowLine(row) if row < len(self.keys) else None for row in range(self.top, self.top + height)]

    def lay_out(self, height: int, lines_of: Callable[[int], list[RowLine]]) -> None:
        """Lay out rows of any number of lines, scrolling only enough to show all of the row at the cursor."""
        lines_of = cache(lines_of)

        def highest_top(last: int, limit: int) -> int:
            """Return the earliest row, not before `limit`, from which the rows up to `last` fit."""
            top, used = last, len(lines_of(last))
            while top > limit and (used := used + len(lines_of(top - 1))) <= height:
                top -= 1
            return top

        def lines_from(top: int) -> list[RowLine]:
            lines: list[RowLine] = []
            while len(lines) <= height and top < len(self.keys):
                lines += lines_of(top)
                top += 1
            return lines

        self.top = highest_top(self.index, self.top) if self.keys else 0
        if self.top and len(lines_from(self.top)) < height:
            self.top = highest_top(len(self.keys) - 1, 0)
        lines = lines_from(self.top)
        spare = height - len(lines)
        self.height = max(1, len(self.keys) - self.top + spare if spare >= 0 else lines[height].row - self.top)
        self.lines = [*lines[:height], *[None] * spare]


def scrollbar_thumb(top: int, height: int, total: int) -> range:
    """Return the lines that the scroll bar's thumb covers. There are none when everything is in view."""
    if total <= height:
        return range(0)
    size = max(1, height * height // total)
    start = round(top * (height - size) / (total - height))
    return range(start, start + size)


@lru_cache(maxsize=400)
def _render_line(
    cells: tuple[Cell, ...],
    width: int,
    gutter: Cell,
    highlight: str | None,
    has_thumb: bool,
    styles: RoleStyles,
    matches: re.Pattern[str] | None,
) -> Strip:
    """Return one line of a list. Scrolling repaints every line, but changes only a few."""
    line = [Segment(gutter.text, styles[gutter.role]), *render_row(cells, width - MARGINS, styles, matches)]
    if highlight:
        line = list(Segment.apply_style(line, post_style=styles[highlight]))
    return Strip([*line, Segment("▕" if has_thumb else " ", styles["faint"])], width)


class RowList(Canvas):
    """A list of keys with a cursor. `draw` returns a key's row, and `empty` is shown when there are no keys.

    If there are fewer rows than lines, long titles wrap into the spare lines.
    """

    wraps_at_cursor = True
    """Whether the title at the cursor wraps even if there are no spare lines."""

    class Moved(Message):
        """Posted when the cursor or the marks have changed."""

    class Clicked(Message):
        """Posted after a click has moved the cursor."""

        def __init__(self, rows: "RowList", *, twice: bool) -> None:
            super().__init__()
            self.rows = rows
            self.twice = twice

    def __init__(self, draw: Callable[[str], Row] | None = None, *, id: str | None = None, empty: str = "") -> None:
        super().__init__(id=id)
        self.cursor = Cursor()
        self.marks: dict[str, None] = {}
        """The marked keys, in the order of marking."""
        self.matches: re.Pattern[str] | None = None
        self.empty = empty
        self._draw = draw

    @property
    def active(self) -> bool:
        return self.has_class("-active")

    def row(self, key: str) -> Row:
        assert self._draw
        return self._draw(key)

    def empty_lines(self) -> str:
        return self.app.keymap.fill(self.empty)

    def show(self, keys: list[str]) -> None:
        self.cursor.replace(keys)
        self.changed()

    def changed(self) -> None:
        """Repaint the list, and tell the screen."""
        self.refresh()
        self.post_message(self.Moved())

    def go(self, index: int) -> None:
        """Move the cursor, repainting only two rows unless others may move."""
        cursor = self.cursor
        top, before = cursor.top, cursor.index
        cursor.move_to(index)
        if cursor.top == top and not self.wraps_at_cursor:
            self.refresh(*self._regions_of(before, cursor.index))
        else:
            self.refresh()
        self.post_message(self.Moved())

    def do_up(self) -> None:
        self.go(self.cursor.index - 1)

    def do_down(self) -> None:
        self.go(self.cursor.index + 1)

    def do_top(self) -> None:
        self.go(0)

    def do_bottom(self) -> None:
        self.go(len(self.cursor.keys))

    def do_page_up(self) -> None:
        self.go(self.cursor.index - self.cursor.height)

    def do_page_down(self) -> None:
        self.go(self.cursor.index + self.cursor.height)

    def fit(self, width: int, height: int) -> None:
        self.fit_cursor(self.cursor, width, height)

    def needed_height(self, most: int) -> int:
        """Return how many lines it takes to show every row whole, but no more than `most`."""
        cursor, (width, height) = self.cursor, self.size
        if not 0 < len(cursor.keys) < most:
            return most if cursor.keys else min(len(self.empty_lines().splitlines()), most)
        top = cursor.top
        self.fit(width, most)
        needed, cursor.top = most - cursor.lines.count(None), top
        self.fit(width, height)
        return needed

    def fit_cursor(
        self, cursor: Cursor, width: int, height: int, heading: Callable[[int], Row | None] | None = None
    ) -> None:
        """Give each row one line, and any spare lines to the first titles that need them.

        `heading` returns the line to show above the row at an index, if any.
        """
        spare = height - len(cursor.keys)
        if spare <= 0 and not heading and not self.wraps_at_cursor:
            cursor.resize(height)
            return
        wrapped: dict[int, Sequence[Row]] = {}
        if self.wraps_at_cursor and cursor.key is not None:
            wrapped[cursor.index] = wrap_row(self.row(cursor.key), width - MARGINS, max(height, 1))
            spare -= len(wrapped[cursor.index]) - 1
        if spare > 0:
            spare -= sum(bool(heading and heading(index)) for index in range(len(cursor.keys)))
            for index, key in enumerate(cursor.keys):
                if index not in wrapped:
                    wrapped[index] = wrap_row(self.row(key), width - MARGINS, max(spare, 0) + 1)
                    spare -= len(wrapped[index]) - 1
        cursor.lay_out(height, lambda i: row_lines(i, wrapped.get(i, [None]), heading(i) if heading else None))

    def on_click(self, event: events.Click) -> None:
        # The first click of a double click may have moved the rows.
        if event.chain == 1 and (offset := event.get_content_offset(self)):
            self.point_at(*offset)
        self.post_message(self.Clicked(self, twice=event.chain > 1))

    def point_at(self, x: int, y: int) -> None:
        """Move the cursor to the row that was clicked."""
        line = self.cursor.lines[y] if 0 <= y < len(self.cursor.lines) else None
        self.go(line.row if line else self.cursor.top + y)

    def on_mouse_scroll_down(self) -> None:
        self.turn_wheel(3)

    def on_mouse_scroll_up(self) -> None:
        self.turn_wheel(-3)

    def turn_wheel(self, distance: int) -> None:
        self.go(self.cursor.index + distance)

    def draw_row(self, y: int, width: int, height: int) -> Strip:
        return self.draw_line(self.cursor, y, width) if self.cursor.keys else self.draw_empty(y, width, height)

    def draw_line(self, cursor: Cursor, y: int, width: int) -> Strip:
        if (shown := cursor.lines[y]) is None:
            return Strip.blank(width)
        key = cursor.keys[shown.row]
        is_current = cursor is self.cursor and shown.row == cursor.index and shown.number >= 0
        gutter = Cell("▌" if is_current and self.active else " ", "primary")
        if key in self.marks and shown.number == 0:
            gutter = Cell("●", "accent")
        highlight = None
        if is_current and (self.active or self.has_class("-resting")):
            highlight = "cursor" if self.active else "resting"
        cells = tuple(self.row(key) if shown.cells is None else shown.cells)
        return _render_line(cells, width, gutter, highlight, y in cursor.thumb, self.app.role_styles, self.matches)

    def draw_empty(self, y: int, width: int, height: int) -> Strip:
        lines = [part for line in self.empty_lines().split("\n") for part in wrap(line, max(width - 4, 8)) or [""]]
        index = y - max(0, (height - len(lines)) // 2)
        text = lines[index] if 0 <= index < len(lines) else ""
        return render_row([Cell(text.center(width), "muted")], width, self.app.role_styles)

    def _regions_of(self, *rows: int) -> list[Region]:
        """Return the lines that show these rows. A list with a heading has its rows at the bottom."""
        (width, height), lines = self.size, self.cursor.lines
        numbered = enumerate(lines, height - len(lines))
        return [Region(0, y, width, 1) for y, line in numbered if line and line.row in rows]


class MarkableList(RowList):
    """A list in which several rows can be marked for one action."""

    def chosen(self) -> list[str]:
        """Return the marked keys, or else the one at the cursor."""
        return list(self.marks) or self.cursor.keys[self.cursor.index : self.cursor.index + 1]

    def unmark(self) -> None:
        self.marks = {}
        self.changed()

    def do_mark(self) -> None:
        if (key := self._markable()[self.cursor.index]) in self.marks:
            del self.marks[key]
        else:
            self.marks[key] = None
        self.do_down()

    def do_mark_range(self) -> None:
        keys = self._markable()
        last = next((keys.index(key) for key in reversed(self.marks) if key in keys), self.cursor.index)
        low, high = sorted((last, self.cursor.index))
        if self.marks.keys() >= set(keys[low : high + 1]):
            raise Unavailable("Everything from the last mark to here is marked already.")
        self.marks |= dict.fromkeys(keys[low : high + 1])
        self.changed()

    def do_mark_up(self) -> None:
        self._mark_along(-1)

    def do_mark_down(self) -> None:
        self._mark_along(1)

    def do_mark_all(self) -> None:
        listed = dict.fromkeys(self._markable())
        self.marks = {} if listed.keys() <= self.marks.keys() else self.marks | listed
        self.changed()

    def _markable(self) -> list[str]:
        if not self.cursor.keys:
            raise Unavailable("There is nothing here to mark.")
        return self.cursor.keys

    def _mark_along(self, step: int) -> None:
        keys = self._markable()
        for index in (self.cursor.index, self.cursor.index + step):
            self.go(index)
            self.marks[keys[self.cursor.index]] = None
