"""The keys while a pane's filter is being typed."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from contextui.model import filters
from contextui.tui import later
from contextui.tui.widgets.filter_bar import FilterBar

if TYPE_CHECKING:
    from contextui.tui.screens.main import MainScreen


class Filtering:
    def __init__(self, main: "MainScreen", finished: Callable[[], None]) -> None:
        pane = main.pane
        self.bar = FilterBar(pane.filter, self._typed)
        self._pane = pane
        self._finished = finished
        self.do_up, self.do_down = pane.do_up, pane.do_down
        self.do_page_up, self.do_page_down = pane.do_page_up, pane.do_page_down
        self.do_next_pane, self.do_previous_pane = main.do_next_pane, main.do_previous_pane

    def do_open(self) -> None:
        self._finish(self.bar.input.value)

    def do_back(self) -> None:
        self._finish("")

    do_quit = do_back

    def do_help(self) -> None:
        later.palette.show_grammar(self._pane.app)

    def _typed(self, text: str) -> None:
        """A half-typed filter keeps the last results."""
        hints = filters.parse(text).hints
        self._pane.app.say(" ".join(hints), "warning")
        before, _, last = self._pane.filter.rpartition(" ")
        if not hints:
            self._pane.set_filter(text)
        elif f"{last}:" in text:  # Until its colon came, the field's name was taken for a word to find.
            self._pane.set_filter(before)

    def _finish(self, text: str) -> None:
        self._pane.set_filter(text)
        self.bar.display = False
        self.bar.screen.set_focus(None)
        self.bar.remove()
        self._finished()
