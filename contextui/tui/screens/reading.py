"""Screens of one text."""

from collections.abc import Callable

from textual.app import ComposeResult

from contextui.tui import later
from contextui.tui.markdown import Document
from contextui.tui.screens.base import Page
from contextui.tui.shell import Hints
from contextui.tui.text import REST, Cell
from contextui.tui.widgets.bars import KeyBar, Line, Notice
from contextui.tui.widgets.pager import Pager, Source


class TextScreen(Page):
    HINTS: Hints = []

    def __init__(self, heading: str, source: Source, subject: str = "") -> None:
        super().__init__()
        self._source = source
        self.top_line = Line(Cell(f" {heading}  ", "bold primary"), Cell(subject, "plain", REST), classes="top")
        self.pager = Pager().add_class("-active")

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


class AccountScreen(TextScreen):
    """Markdown, as an agent would be told it."""

    HINTS = [("copy", "copy")]

    def __init__(self, heading: str, text: Callable[[], str]) -> None:
        super().__init__(heading, lambda: [Document(text())])
        self._text = text

    def do_copy(self) -> None:
        later.clipboard.copy(self.app, self._text(), "as Markdown")

    do_copy_markdown = do_copy
