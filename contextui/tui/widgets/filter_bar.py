"""The line that a pane's filter is typed into."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Horizontal

from contextui.tui.text import Cell
from contextui.tui.widgets.bars import KeyBar, Line
from contextui.tui.widgets.fields import LineInput


class FilterBar(Horizontal):
    def __init__(self, text: str, changed: Callable[[str], None]) -> None:
        super().__init__()
        self.input = LineInput(text, "words tag:x kind:fact since:2d -not")
        self._changed = changed

    def compose(self) -> ComposeResult:
        yield Line(Cell(" /", "bold primary"))
        yield self.input
        yield KeyBar([("open", "keep"), ("back", "clear")])

    def on_mount(self) -> None:
        self.screen.set_focus(self.input)

    def on_input_changed(self, event: LineInput.Changed) -> None:
        if event.value == self.input.value and self.display:  # Otherwise more has been typed already.
            self._changed(event.value)
