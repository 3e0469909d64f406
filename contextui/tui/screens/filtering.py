"""The keys while a pane's filter is being typed."""

from collections.abc import Callable
from typing import Any

from contextui.memory import query
from contextui.tui.panes.base import Pane
from contextui.tui.widgets.filter_bar import FilterBar


class Filtering:
    def __init__(self, pane: Pane[Any], finished: Callable[[], None]) -> None:
        self.bar = FilterBar(pane.filter, self._typed)
        self._pane = pane
        self._finished = finished
        self.do_up, self.do_down = pane.do_up, pane.do_down
        self.do_page_up, self.do_page_down = pane.do_page_up, pane.do_page_down

    def do_open(self) -> None:
        self._finish(self.bar.input.value)

    def do_back(self) -> None:
        self._finish("")

    do_quit = do_back

    def _typed(self, text: str) -> None:
        """A half-typed filter keeps the last results."""
        hints = query.parse(text).hints
        self._pane.app.say(" ".join(hints), "warning")
        if not hints:
            self._pane.set_filter(text)

    def _finish(self, text: str) -> None:
        self._pane.set_filter(text)
        self.bar.display = False
        self.bar.screen.set_focus(None)
        self.bar.remove()
        self._finished()
