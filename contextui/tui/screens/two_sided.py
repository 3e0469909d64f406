"""A screen with a list on one side and text about it on the other."""

from textual.app import ComposeResult
from textual.containers import Container

from contextui.tui.screens.base import Page
from contextui.tui.shell import Hints
from contextui.tui.text import title
from contextui.tui.widgets.bars import KeyBar, Line, Notice
from contextui.tui.widgets.pager import Pager
from contextui.tui.widgets.rows import RowList


class TwoSided(Page):
    HINTS: Hints

    def __init__(self, rows: RowList, heading: str) -> None:
        super().__init__()
        self.rows, self.pager, self.top_line = rows, Pager(), Line(classes="top")
        self.side: RowList | Pager = rows.add_class("-active", "-resting")
        rows.border_title = title(heading)

    def compose(self) -> ComposeResult:
        yield self.top_line
        yield Container(self.rows, self.pager, classes="sides")
        yield Notice()
        yield KeyBar([*self.HINTS, ("back", "back"), ("help", "help")])

    def on_mount(self) -> None:
        with self.app.reporting():
            self.reload()

    def handlers(self) -> list[object]:
        return [self, self.side]

    def do_next_pane(self) -> None:
        self.side.remove_class("-active")
        self.side = self.pager if self.side is self.rows else self.rows
        self.side.add_class("-active")

    do_previous_pane = do_next_pane

    def do_preview_up(self) -> None:
        self.pager.do_page_up()

    def do_preview_down(self) -> None:
        self.pager.do_page_down()
