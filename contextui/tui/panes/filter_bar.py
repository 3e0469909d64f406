"""The line in which a pane's filter is typed."""

from collections.abc import Callable
from typing import Any

from textual import getters
from textual.app import ComposeResult
from textual.containers import Horizontal

from contextui.model import filters
from contextui.tui.base_app import BaseApp
from contextui.tui.panes.base import Pane
from contextui.tui.text import Cell
from contextui.tui.widgets.bars import KeyBar, Line
from contextui.tui.widgets.fields import LineInput


class FilterBar(Horizontal):
    """Filters a pane as the user types. While it is open, keys run only the actions of this class."""

    app = getters.app(BaseApp)

    def __init__(self, pane: Pane[Any], *, step_pane: Callable[[int], None], closed: Callable[[], None]) -> None:
        super().__init__()
        self._pane, self._step_pane, self._on_closed = pane, step_pane, closed
        self._input = LineInput(pane.filter, "words tag:x kind:fact since:2d -not")
        self.do_up, self.do_down = pane.do_up, pane.do_down
        self.do_page_up, self.do_page_down = pane.do_page_up, pane.do_page_down

    def compose(self) -> ComposeResult:
        yield Line(Cell(" /", "bold primary"))
        yield self._input
        yield KeyBar([("open", "keep"), ("back", "clear")])

    def on_mount(self) -> None:
        self.screen.set_focus(self._input)

    def on_input_changed(self, event: LineInput.Changed) -> None:
        if event.value == self._input.value and self.display:  # Otherwise more has been typed already.
            self._preview(event.value)

    def do_next_pane(self) -> None:
        self._step_pane(1)

    def do_previous_pane(self) -> None:
        self._step_pane(-1)

    def do_open(self) -> None:
        self._close(self._input.value)

    def do_back(self) -> None:
        self._close("")

    do_quit = do_back

    def do_help(self) -> None:
        from contextui.tui.dialogs import palette

        palette.show_grammar(self.app)

    def _preview(self, text: str) -> None:
        """Apply what has been typed so far. A half-typed filter keeps the last results."""
        hints = filters.parse(text).hints
        self.app.show_message(" ".join([*hints, *filters.unknown_fields(text)]), "warning")
        before, _, last = self._pane.filter.rpartition(" ")
        if not hints:
            self._pane.set_filter(text)
        elif f"{last}:" in text:  # The last word has turned out to be a field's name, so stop matching it.
            self._pane.set_filter(before)

    def _close(self, text: str) -> None:
        self._pane.set_filter(text)
        self.display = False
        self.screen.set_focus(None)
        self.remove()
        self._on_closed()
