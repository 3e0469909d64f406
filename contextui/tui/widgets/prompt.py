"""The line at the bottom of a screen in which a filter or a search is typed."""

from collections.abc import Callable

from textual import getters
from textual.app import ComposeResult
from textual.containers import Horizontal

from contextui.tui.base_app import BaseApp
from contextui.tui.text import Cell
from contextui.tui.widgets.bars import KeyBar, Line
from contextui.tui.widgets.fields import LineInput


class Prompt(Horizontal):
    """Passes its text to `apply` as the user types. While it is open, keys run only the actions of this class."""

    app = getters.app(BaseApp)

    def __init__(
        self, text: str, hint: str, apply: Callable[[str], object], *, up: Callable[[], None], down: Callable[[], None]
    ) -> None:
        super().__init__()
        self._input, self._apply = LineInput(text, hint), apply
        self.do_up, self.do_down = up, down
        self._view = self.app.views[-1]

    def open(self) -> None:
        """Show the prompt over the key bar of the topmost screen."""
        self._view.prompt = self
        self.app.before_next_key(self._view.mount(self))

    def compose(self) -> ComposeResult:
        yield Line(Cell(" /", "bold primary"))
        yield self._input
        yield KeyBar([("open", "keep"), ("back", "clear")])

    def on_mount(self) -> None:
        self._view.set_focus(self._input)

    def on_input_changed(self, event: LineInput.Changed) -> None:
        event.stop()
        if event.value == self._input.value and self.display:  # Otherwise more has been typed already.
            with self.app.showing_errors():
                self._apply(event.value.strip())

    def do_open(self) -> None:
        self._close(self._input.value.strip())

    def do_back(self) -> None:
        self._close("")

    do_quit = do_back

    def _close(self, text: str) -> None:
        self.display, self._view.prompt = False, None
        self._view.set_focus(None)
        self.remove()
        self._apply(text)
