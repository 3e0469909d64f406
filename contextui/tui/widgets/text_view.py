"""A scrolling view of text."""

from collections.abc import Callable, Iterable

from rich.console import Console, Group, RenderableType
from rich.segment import Segment
from rich.theme import Theme
from textual import getters
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.timer import Timer

from contextui.errors import ContextuiError
from contextui.tui.base_app import BaseApp
from contextui.tui.text import paragraph, title
from contextui.tui.widgets.rows import scrollbar_thumb

Source = Callable[[], Iterable[RenderableType]]

_DELAY = 0.05
"""Seconds to wait before drawing. A held key repeats faster, so only the row where the cursor stops is previewed."""
_MAX_WIDTH = 120
_MARKDOWN_ROLES = {
    "h2": "bold primary",
    "code": "secondary",
    "block_quote": "muted",
    "list": "plain",
    "item.bullet": "muted",
    "item.number": "muted",
    "hr": "faint",
    "table.border": "faint",
    "table.header": "bold",
}


class TextView(ScrollView, can_focus=False):
    """Rich renderables in a scrolling box.

    It draws the same thin scroll bar as the lists, inside its margin. Textual's own bar would narrow the text.
    """

    app = getters.app(BaseApp)
    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._heading: Callable[[], str] = str
        self._subject: object = None
        self._source: Source = list
        self._lines: list[Strip] = []
        self._timer: Timer | None = None

    @property
    def allow_vertical_scroll(self) -> bool:
        return True  # By default, a widget scrolls only while Textual's scroll bar shows.

    @property
    def text(self) -> str:
        """The drawn lines, without styles."""
        return "\n".join(line.text.rstrip() for line in self._lines)

    def show(self, subject: object, heading: Callable[[], str], source: Source) -> None:
        """Set what to show, and draw it after a short delay. The scroll position is kept if `subject` is the same."""
        if subject != self._subject:
            self.scroll_to(y=0, animate=False)
        self._subject, self._heading, self._source = subject, heading, source
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(_DELAY, self.draw)

    def draw(self) -> None:
        """Render the source now, at the current width."""
        if self._timer:
            self._timer.stop()
            self._timer = None
        width, styles = min(self.size.width - 2, _MAX_WIDTH), self.app.role_styles
        if width < 4 or not self.display:
            return
        theme = {f"markdown.{name}": styles[role] for name, role in _MARKDOWN_ROLES.items()}
        console = Console(width=width, theme=Theme(theme), markup=False, emoji=False, highlight=False)
        try:
            heading, parts = self._heading(), list(self._source())
        except ContextuiError as error:
            heading, parts = "", [paragraph(styles, (str(error), "error"))]
        self._lines = [Strip(line, width) for line in console.render_lines(Group(*parts))]
        self.border_title = title(heading)
        # Assigning the size would lay the whole screen out again, which adds a fifth to the cost of each preview.
        self.set_reactive(ScrollView.virtual_size, Size(width, len(self._lines)))
        self.scroll_to(y=min(self.scroll_y, self.max_scroll_y), animate=False)
        self.refresh()

    def on_resize(self) -> None:
        self.show(self._subject, self._heading, self._source)

    def render_line(self, y: int) -> Strip:
        (width, height), top = self.size, self.scroll_offset.y
        line = self._lines[top + y] if top + y < len(self._lines) else Strip([])
        bar = "▕" if y in scrollbar_thumb(top, height, len(self._lines)) else " "
        segments = [Segment(" "), *line.adjust_cell_length(width - 2), Segment(bar, self.app.role_styles["faint"])]
        return Strip(segments, width).apply_style(self.rich_style)

    def do_up(self) -> None:
        self.scroll_relative(y=-1, animate=False)

    def do_down(self) -> None:
        self.scroll_relative(y=1, animate=False)

    def do_top(self) -> None:
        self.scroll_to(y=0, animate=False)

    def do_bottom(self) -> None:
        self.scroll_to(y=self.max_scroll_y, animate=False)

    def do_page_up(self) -> None:
        self.scroll_relative(y=1 - self.size.height, animate=False)

    def do_page_down(self) -> None:
        self.scroll_relative(y=self.size.height - 1, animate=False)
