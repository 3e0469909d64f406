"""The difference between two checkpoints, or one and the present."""

from collections.abc import Iterator

from rich.console import RenderableType
from textual.app import ComposeResult

from contextui.memory import checkpoints
from contextui.memory.items import Checkpoint
from contextui.tui import previews
from contextui.tui.screens.base import Page
from contextui.tui.text import Cell, paragraph
from contextui.tui.widgets.bars import KeyBar, Line, Notice
from contextui.tui.widgets.pager import Pager


class ComparisonScreen(Page):
    def __init__(self, earlier: Checkpoint, later: Checkpoint | None = None) -> None:
        super().__init__()
        self._earlier, self._later = earlier, later
        self.pager = Pager()

    def compose(self) -> ComposeResult:
        span = f"{self._earlier.name} → {self._later.name if self._later else 'now'}"
        yield Line(Cell(" Compare  ", "bold primary"), Cell(span), classes="top")
        yield self.pager.add_class("-active")
        yield Notice()
        yield KeyBar([("↑↓", "scroll"), ("back", "back"), ("help", "help")])

    def on_mount(self) -> None:
        self.reload()

    def handlers(self) -> list[object]:
        return [self, self.pager]

    def reload(self) -> None:
        self.pager.show(None, lambda: "Changes", self._changes)

    def _changes(self) -> Iterator[RenderableType]:
        changes = checkpoints.diff(self.app.space, self._earlier.uid, self._later.uid if self._later else None)
        yield from previews.changes(self.app.look, changes)
        if not changes:
            yield paragraph(self.app.look, ("Their notes are the same.", "muted"))
