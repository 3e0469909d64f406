"""The standard layouts of full screens: a list with details, or one text."""

from collections.abc import Callable, Collection, Iterable, Sequence
from types import SimpleNamespace

from textual.app import ComposeResult
from textual.containers import Container

from contextui.actions import records
from contextui.model import filters
from contextui.model.items import Item
from contextui.text import shorten
from contextui.tui.base_app import Hints, Unavailable
from contextui.tui.previews import Document
from contextui.tui.record_actions import RecordActions
from contextui.tui.screens.base import NARROW, Page
from contextui.tui.text import REST, Cell, match_pattern, title
from contextui.tui.widgets.bars import KeyBar, Line, Notice
from contextui.tui.widgets.prompt import Prompt
from contextui.tui.widgets.rows import RowList
from contextui.tui.widgets.text_view import Source, TextView

LONG_ROW_BREAKPOINTS = [(0, "-narrow"), (150, "-wide")]
"""For a list of long rows, the details stay under it until the screen is this wide."""

_ACTIONS_WITHOUT_ROW = ("undo", "redo", "why")
_FILTER_HINT = "words by:name since:2d -not"
_BORDERS = 2
_LIST_SHARE, _DETAIL_SHARE = 0.42, 0.3
"""The shares of the height that a list and the details under it keep, however much the other could use."""


class MasterDetail(Page):
    """A screen with a list on one side, and text about the selected row on the other."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (NARROW, "-wide")]
    HINTS: Hints
    FILTERS = False
    """Whether the list can be filtered. If so, `reload` must list only the rows that match `filter_text`."""

    def __init__(self, rows: RowList, heading: str, *others: TextView) -> None:
        super().__init__()
        self.rows, self.detail, self.top_line = rows, TextView(), Line(classes="top")
        self.details = [self.detail, *others]
        self.side: RowList | TextView = rows.add_class("-active", "-resting")
        self._keys = KeyBar()
        self.filter_text = self._counts_shown = ""
        self.actions: RecordActions | None = None
        self._tallest_detail = 0
        self._filtering = SimpleNamespace(do_filter=self._ask_filter)
        rows.border_title = title(heading)

    def compose(self) -> ComposeResult:
        yield self.top_line
        yield from self.sides()
        yield Notice()
        yield self._keys

    def sides(self) -> ComposeResult:
        """Yield the widgets between the top line and the key bar."""
        yield Container(self.rows, self.detail, classes="sides")

    def shows_nothing(self) -> bool:
        """Return whether there are no details to show, so that the list's message fills the screen."""
        return not self.rows.cursor.keys

    def act_on_records(self, uids_of: Callable[[str], Sequence[str]]) -> None:
        """Give the screen the record actions. `uids_of` returns the records that a row stands for, given its key."""

        def among(keys: Iterable[str]) -> list[str]:
            if uids := [uid for key in keys for uid in uids_of(key)]:
                return uids
            if not self.rows.cursor.keys:
                raise Unavailable("There is nothing here to act on.")
            raise Unavailable("No marked row is a record." if self.rows.marks else "This row is not a record.")

        def at_cursor() -> list[str]:
            return [self.rows.cursor.key] if self.rows.cursor.key else []

        self.actions = RecordActions(
            self.rows,
            lambda: records.load_all(self.app.space, Item, among(at_cursor())[:1])[0],
            chosen=lambda: among(self.rows.marks or at_cursor()),
        )

    def handlers(self) -> list[object]:
        if self.side is not self.rows:
            return [self.side, self, self.actions]
        return [self, self.rows, self.actions, self._filtering if self.FILTERS else None]

    def set_filter(self, text: str) -> None:
        if text != self.filter_text:
            self.filter_text = text
            self.rows.matches = match_pattern(term.values[0] for term in filters.parse(text).texts)
            self.refilter()

    def refilter(self) -> None:
        """List the rows that match a new `filter_text`."""
        self.reload()

    def unavailable(self) -> Collection[str]:
        if not self.rows.cursor.keys:
            return [name for name, _ in self.HINTS if name not in _ACTIONS_WITHOUT_ROW]
        return [name for name in self.actions.unavailable() if not hasattr(self, f"do_{name}")] if self.actions else []

    def clicked(self, *, twice: bool) -> None:
        """Handle a click on the list. By default, a double click opens the row."""
        if twice and (method := self.app.handler("open", self)):
            method()

    def on_mount(self) -> None:
        with self.app.showing_errors():
            self.reload()
        with self.app.showing_errors():
            self._update_hints()

    def on_row_list_moved(self) -> None:
        """Update the layout and the key hints. Textual calls this as well as a subclass's own handler."""
        self.set_class(self.shows_nothing(), "-empty")
        if self.shows_nothing():
            self._enter(self.rows)
            self.rows.styles.height = None
        with self.app.showing_errors():
            self._update_hints()
        self._update_counts()

    def on_text_view_drawn(self) -> None:
        """Give a list above its details the lines that it needs, as far as the details can spare them.

        The tallest details so far count, so that the border does not go up and down as the cursor moves.
        """
        if not self.has_class("-narrow") or self.shows_nothing():
            self.rows.styles.height = None
            return
        total = self.query_one(".sides").size.height
        self._tallest_detail = max(self._tallest_detail, self.detail.virtual_size.height + _BORDERS)
        most = max(round(total * _LIST_SHARE), total - max(self._tallest_detail, round(total * _DETAIL_SHARE)))
        with self.app.showing_errors():
            self.rows.styles.height = max(self.rows.needed_height(most - _BORDERS), 1) + _BORDERS

    def on_row_list_clicked(self, message: RowList.Clicked) -> None:
        self._enter(self.rows)
        with self.app.showing_errors():
            if self.app.screen is self:
                self.clicked(twice=message.twice)

    def do_back(self) -> None:
        """Clear the marks, or else the filter, or else leave."""
        if self.rows.marks:
            self.rows.marks = {}
            self.rows.changed()
        elif self.filter_text:
            self.set_filter("")
        else:
            super().do_back()

    def do_next_pane(self) -> None:
        self._step_side(1)

    def do_previous_pane(self) -> None:
        self._step_side(-1)

    def do_preview_up(self) -> None:
        for view in self.details:
            view.do_page_up()

    def do_preview_down(self) -> None:
        for view in self.details:
            view.do_page_down()

    def _ask_filter(self) -> None:
        Prompt(self.filter_text, _FILTER_HINT, self.set_filter, up=self.rows.do_up, down=self.rows.do_down).open()

    def _update_hints(self) -> None:
        self._keys.show_hints([*self.HINTS, ("back", "back"), ("help", "help")], self.unavailable())

    def _update_counts(self) -> None:
        marked = f"● {len(self.rows.marks):,} marked" if self.rows.marks else ""
        matched = f"/{shorten(self.filter_text, 24)}" if self.filter_text else ""
        counts = " · ".join(filter(None, (marked, matched)))
        if counts != self._counts_shown:  # Setting it repaints the list.
            self._counts_shown, self.rows.border_subtitle = counts, title(counts)

    def _step_side(self, step: int) -> None:
        if self.shows_nothing():
            raise Unavailable("There is nothing to scroll.")
        sides: list[RowList | TextView] = [self.rows, *self.details]
        self._enter(sides[(sides.index(self.side) + step) % len(sides)])

    def _enter(self, side: RowList | TextView) -> None:
        if side is not self.side:
            self.side.remove_class("-active")
            self.side = side.add_class("-active")


class Checklist(MasterDetail):
    """A list of checkboxes beside a preview of their effect. The list is narrow, so the two never stack."""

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


class TextScreen(Page):
    """A screen that shows one scrolling text, which can be searched and copied.

    The text is a function that returns either Markdown or Rich renderables.
    """

    HINTS: Hints = []
    DESCRIPTIONS = {"copy": "Copy the text", "filter": "Search the text"}

    def __init__(self, heading: str, text: Callable[[], str] | Source, subject: str = "") -> None:
        super().__init__()
        self._text = text
        self.top_line = Line(Cell(f" {heading}  ", "bold primary"), Cell(subject, "plain", REST), classes="top")
        self.detail = TextView().add_class("-active")

    def compose(self) -> ComposeResult:
        yield self.top_line
        yield self.detail
        yield Notice()
        hints = [("filter", "search"), ("copy", "copy"), ("back", "back"), ("help", "help")]
        yield KeyBar([("↑↓", "scroll"), *self.HINTS, *hints])

    def on_mount(self) -> None:
        self.reload()

    def handlers(self) -> list[object]:
        return [self.detail, self]

    def reload(self) -> None:
        self.detail.show(None, str, lambda: [Document(text)] if isinstance(text := self._text(), str) else text)

    def do_copy(self) -> None:
        if isinstance(text := self._text(), str):
            self.app.copy_text(text, "as Markdown")
        else:
            self.app.copy_text(self.detail.text, "the text")

    do_copy_markdown = do_copy
