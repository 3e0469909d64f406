"""Scrolling text, made from Rich renderables."""

from collections.abc import Callable, Iterable

from rich.console import Console, Group, RenderableType
from rich.segment import Segment
from rich.theme import Theme
from textual.strip import Strip
from textual.timer import Timer

from contextui.errors import ContextuiError
from contextui.tui.text import paragraph, title
from contextui.tui.widgets.canvas import Canvas
from contextui.tui.widgets.cursor import thumb

Source = Callable[[], Iterable[RenderableType]]

_DELAY = 0.05
"""Longer than the gap between repeats of a held key, so that only where the cursor stops is drawn."""
_WIDEST = 120
_MARKDOWN_ROLES = {
    "h2": "bold primary", "code": "secondary", "block_quote": "muted", "list": "plain", "item.bullet": "muted",
    "item.number": "muted", "hr": "faint", "table.border": "faint", "table.header": "bold",
}  # fmt: skip


class Pager(Canvas):
    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._heading: Callable[[], str] = str
        self._subject: object = None
        self._source: Source = list
        self._lines: list[Strip] = []
        self._top = 0
        self._timer: Timer | None = None

    @property
    def text(self) -> str:
        return "\n".join(line.text.rstrip() for line in self._lines)

    def show(self, subject: object, heading: Callable[[], str], source: Source) -> None:
        """Draw shortly. While the subject stays the same, so does the scroll position."""
        if subject != self._subject:
            self._top = 0
        self._subject, self._heading, self._source = subject, heading, source
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(_DELAY, self.draw)

    def draw(self) -> None:
        if self._timer:
            self._timer.stop()
            self._timer = None
        width, look = min(self.size.width - 2, _WIDEST), self.app.look
        if width < 4 or not self.display:
            return
        styles = {f"markdown.{name}": look[role] for name, role in _MARKDOWN_ROLES.items()}
        console = Console(width=width, theme=Theme(styles), markup=False, emoji=False, highlight=False)
        try:
            heading, parts = self._heading(), list(self._source())
        except ContextuiError as error:
            heading, parts = "", [paragraph(look, (str(error), "error"))]
        self._lines = [Strip(line, width) for line in console.render_lines(Group(*parts))]
        self.border_title = title(heading)
        self.scroll_by(0)

    def scroll_by(self, lines: int) -> None:
        self._top = max(0, min(self._top + lines, len(self._lines) - self.size.height))
        self.refresh()

    def do_up(self) -> None:
        self.scroll_by(-1)

    def do_down(self) -> None:
        self.scroll_by(1)

    def do_top(self) -> None:
        self.scroll_by(-len(self._lines))

    def do_bottom(self) -> None:
        self.scroll_by(len(self._lines))

    def do_page_up(self) -> None:
        self.scroll_by(1 - self.size.height)

    def do_page_down(self) -> None:
        self.scroll_by(self.size.height - 1)

    def on_resize(self) -> None:
        self.show(self._subject, self._heading, self._source)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_by(3)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_by(-3)

    def draw_row(self, y: int, width: int, height: int) -> Strip:
        index = self._top + y
        line = self._lines[index] if index < len(self._lines) else Strip([])
        bar = "▕" if y in thumb(self._top, height, len(self._lines)) else " "
        segments = [Segment(" "), *line.adjust_cell_length(width - 2), Segment(bar, self.app.look["faint"])]
        return Strip(segments, width)
