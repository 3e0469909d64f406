"""Screens with a list on one side and text about it on the other."""

from collections.abc import Callable, Collection

from textual.app import ComposeResult
from textual.containers import Container

from contextui.tui import terminal
from contextui.tui.base_app import Hints, Unavailable
from contextui.tui.previews import Document
from contextui.tui.screens.base import NARROW, Page
from contextui.tui.text import REST, Cell, title
from contextui.tui.widgets.bars import KeyBar, Line, Notice
from contextui.tui.widgets.rows import RowList
from contextui.tui.widgets.text_view import Source, TextView

_NEED_NO_ROW = ("undo", "redo", "why")
_MOST_ROWS_ABOVE = 8


class MasterDetail(Page):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (NARROW, "-wide")]
    HINTS: Hints

    def __init__(self, rows: RowList, heading: str, *others: TextView) -> None:
        super().__init__()
        self.rows, self.pager, self.top_line = rows, TextView(), Line(classes="top")
        self.pagers = [self.pager, *others]
        self.side: RowList | TextView = rows.add_class("-active", "-resting")
        self._keys = KeyBar()
        rows.border_title = title(heading)

    def compose(self) -> ComposeResult:
        yield self.top_line
        yield from self.sides()
        yield Notice()
        yield self._keys

    def sides(self) -> ComposeResult:
        yield Container(self.rows, self.pager, classes="sides")

    def shows_nothing(self) -> bool:
        """Then the list's message has the screen to itself."""
        return not self.rows.cursor.keys

    def handlers(self) -> list[object]:
        return [self, self.side]

    def unavailable(self) -> Collection[str]:
        return [] if self.rows.cursor.keys else [name for name, _ in self.HINTS if name not in _NEED_NO_ROW]

    def clicked(self, *, twice: bool) -> None:
        if twice and (method := self.app.handler("open", self)):
            method()

    def on_mount(self) -> None:
        with self.app.reporting():
            self.reload()
        self._offer_keys()

    def on_row_list_moved(self) -> None:
        """Textual calls this as well as a subclass's own."""
        self.set_class(self.shows_nothing(), "-empty")
        if self.shows_nothing():
            self._enter(self.rows)
        self._offer_keys()

    def on_row_list_clicked(self, message: RowList.Clicked) -> None:
        self._enter(self.rows)
        with self.app.reporting():
            if self.app.screen is self:
                self.clicked(twice=message.twice)

    def do_next_pane(self) -> None:
        self._turn(1)

    def do_previous_pane(self) -> None:
        self._turn(-1)

    def do_preview_up(self) -> None:
        for pager in self.pagers:
            pager.do_page_up()

    def do_preview_down(self) -> None:
        for pager in self.pagers:
            pager.do_page_down()

    def _offer_keys(self) -> None:
        self._keys.offer([*self.HINTS, ("back", "back"), ("help", "help")], self.unavailable())

    def _turn(self, step: int) -> None:
        if self.shows_nothing():
            raise Unavailable("There is nothing to scroll.")
        sides: list[RowList | TextView] = [self.rows, *self.pagers]
        self._enter(sides[(sides.index(self.side) + step) % len(sides)])

    def _enter(self, side: RowList | TextView) -> None:
        if side is not self.side:
            self.side.remove_class("-active")
            self.side = side.add_class("-active")


class Checklist(MasterDetail):
    """Switches, beside what they would bring about. They are narrow, and so stay beside it at any width."""

    HORIZONTAL_BREAKPOINTS = []

    def __init__(self, rows: RowList) -> None:
        super().__init__(rows, "Include")

    def switch(self, key: str) -> None:
        raise NotImplementedError

    def clicked(self, *, twice: bool) -> None:
        self.do_mark()

    def do_mark(self) -> None:
        if self.rows.cursor.key:
            self.switch(self.rows.cursor.key)


class PairedDetails(MasterDetail):
    """A short list, above two texts that are read against each other."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (70, "-wide")]

    def __init__(self, rows: RowList, heading: str) -> None:
        super().__init__(rows, heading, TextView())

    def sides(self) -> ComposeResult:
        yield self.rows
        yield Container(*self.pagers, classes="sides")

    def on_row_list_moved(self) -> None:
        count = len(self.rows.cursor.keys)
        self.rows.styles.height = min(count, _MOST_ROWS_ABOVE) + 2 if count else None


class TextScreen(Page):
    HINTS: Hints = []

    def __init__(self, heading: str, source: Source, subject: str = "") -> None:
        super().__init__()
        self._source = source
        self.top_line = Line(Cell(f" {heading}  ", "bold primary"), Cell(subject, "plain", REST), classes="top")
        self.pager = TextView().add_class("-active")

    def compose(self) -> ComposeResult:
        yield self.top_line
        yield self.pager
        yield Notice()
        yield KeyBar([("↑↓", "scroll"), *self.HINTS, ("back", "back"), ("help", "help")])

    def on_mount(self) -> None:
        self.reload()

    def handlers(self) -> list[object]:
        return [self, self.pager]

    def reload(self) -> None:
        self.pager.show(None, str, self._source)


class ReportScreen(TextScreen):
    """Markdown, as an agent would be told it."""

    HINTS = [("copy", "copy")]

    def __init__(self, heading: str, text: Callable[[], str]) -> None:
        super().__init__(heading, lambda: [Document(text())])
        self._text = text

    def do_copy(self) -> None:
        terminal.copy(self.app, self._text(), "as Markdown")

    do_copy_markdown = do_copy
