"""A scrolling view of text, which can be searched."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.segment import Segment
from rich.theme import Theme
from textual import getters
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.timer import Timer

from contextui.errors import ContextuiError
from contextui.text import shorten
from contextui.tui.base_app import BaseApp, Unavailable
from contextui.tui.text import paragraph, title
from contextui.tui.themes import RoleStyles
from contextui.tui.widgets.rows import scrollbar_thumb

Source = Callable[[], Iterable[RenderableType]]

_DELAY = 0.05
"""Seconds to wait before drawing. A held key repeats faster, so only the row where the cursor stops is previewed."""
_LINES_ABOVE_MATCH = 2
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


def render_lines(styles: RoleStyles, parts: Iterable[RenderableType], width: int) -> list[Strip]:
    theme = {f"markdown.{name}": styles[role] for name, role in _MARKDOWN_ROLES.items()}
    console = Console(width=width, theme=Theme(theme), markup=False, emoji=False, highlight=False)
    return [Strip(line, width) for line in console.render_lines(Group(*parts))]


class _Span(NamedTuple):
    """The part of a match that is on one line, in terminal cells. `match` is the match's index."""

    match: int
    start: int
    end: int


class _Search:
    """The places where a phrase occurs in drawn lines. Case is ignored, and a match may wrap onto the next line."""

    def __init__(self, phrase: str = "", lines: Sequence[Strip] = ()) -> None:
        self.phrase = phrase
        self.first_lines: list[int] = []
        """The line on which each match starts."""
        self.spans: dict[int, list[_Span]] = {}
        if phrase:
            self._find("\n".join(line.text for line in lines))

    def _find(self, text: str) -> None:
        y = position = 0
        for index, match in enumerate(re.finditer(r"\s+".join(map(re.escape, self.phrase.split())), text, re.I)):
            y, position = y + text.count("\n", position, match.start()), match.start()
            self.first_lines.append(y)
            start = cell_len(text[text.rfind("\n", 0, position) + 1 : position])
            for line, part in enumerate(match[0].split("\n"), y):
                self.spans.setdefault(line, []).append(_Span(index, start, start + cell_len(part.rstrip())))
                start = 0


class TextView(ScrollView, can_focus=False):
    """Rich renderables in a scrolling box.

    It draws the same thin scroll bar as the lists, inside its margin. Textual's own bar would narrow the text.
    """

    app = getters.app(BaseApp)
    ALLOW_SELECT = False

    class Drawn(Message):
        """Posted when the text has been rendered, so that `virtual_size` is its size."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._heading: Callable[[], str] = str
        self._subject: object = None
        self._source: Source = list
        self._lines: list[Strip] = []
        self._timer: Timer | None = None
        self._search = _Search()
        self._match = 0

    @property
    def allow_vertical_scroll(self) -> bool:
        return True  # By default, a widget scrolls only while Textual's scroll bar shows.

    @property
    def text(self) -> str:
        """The drawn lines, without styles."""
        return "\n".join(line.text.rstrip() for line in self._lines)

    def show(self, subject: object, heading: Callable[[], str], source: Source) -> None:
        """Set what to show, and draw it after a short delay. The scroll position is kept if `subject` is the same."""
        if self._search.phrase and (subject != self._subject or not self.has_class("-active")):
            self.search("")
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
        try:
            heading, parts = self._heading(), list(self._source())
        except ContextuiError as error:
            heading, parts = "", [paragraph(styles, (str(error), "error"))]
        self._lines = render_lines(styles, parts, width)
        self.border_title = title(heading)
        if self._search.phrase:
            self._search = _Search(self._search.phrase, self._lines)
            self._select_match(self._match)
        # Assigning the size would lay the whole screen out again, which adds a fifth to the cost of each preview.
        self.set_reactive(ScrollView.virtual_size, Size(width, len(self._lines)))
        self.scroll_to(y=min(self.scroll_y, self.max_scroll_y), animate=False)
        self.refresh()
        self.post_message(self.Drawn())

    def on_resize(self) -> None:
        self.show(self._subject, self._heading, self._source)

    def render_line(self, y: int) -> Strip:
        (width, height), top = self.size, self.scroll_offset.y
        line = self._lines[top + y] if top + y < len(self._lines) else Strip([])
        for span in self._search.spans.get(top + y, ()):
            line = self._highlighted(line, span)
        bar = "▕" if y in scrollbar_thumb(top, height, len(self._lines)) else " "
        segments = [Segment(" "), *line.adjust_cell_length(width - 2), Segment(bar, self.app.role_styles["faint"])]
        return Strip(segments, width).apply_style(self.rich_style)

    def search(self, phrase: str) -> None:
        """Highlight a phrase, and go to its first match from the top of the view. An empty phrase ends the search."""
        if phrase != self._search.phrase:
            self._search = _Search(phrase, self._lines)
            self._go_to_match(sum(line < self.scroll_y for line in self._search.first_lines))

    def do_filter(self) -> None:
        from contextui.tui.widgets.prompt import Prompt

        def step(distance: int) -> Callable[[], None]:
            return lambda: self._go_to_match(self._match + distance)

        self.draw()
        self.search("")
        Prompt("", "Search this text", self.search, up=step(-1), down=step(1)).open()

    def do_next_match(self) -> Any:
        return self._step_match(1)

    def do_previous_match(self) -> Any:
        return self._step_match(-1)

    def do_back(self) -> Any:
        if not self._search.phrase:
            return NotImplemented
        self.search("")
        return None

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

    def _step_match(self, distance: int) -> Any:
        if not self._search.phrase:
            return NotImplemented
        if len(self._search.first_lines) < 2:
            self._go_to_match(0)
            raise Unavailable(f"There is no {'other ' if self._search.spans else ''}match. {{filter}} searches again.")
        self._go_to_match(self._match + distance)
        return None

    def _go_to_match(self, index: int) -> None:
        """Select a match, and scroll to it if it is out of view."""
        self._select_match(index)
        for line in self._search.first_lines[self._match : self._match + 1]:
            if not 0 <= line - self.scroll_y < self.size.height - 1:
                self.scroll_to(y=line - _LINES_ABOVE_MATCH, animate=False, immediate=True)

    def _select_match(self, index: int) -> None:
        """Make a match the current one, wrapping around at either end, and show its number in the border."""
        phrase, count = self._search.phrase, len(self._search.first_lines)
        self._match = index % max(count, 1)
        keys = self.app.keymap.fill("  {next_match} next  {previous_match} previous") if count > 1 else ""
        position = f"{self._match + 1:,} of {count:,}{keys}" if count else "no match"
        self.border_subtitle = title(f"/{shorten(phrase, 20)}  {position}" if phrase else "")
        self.refresh()

    def _highlighted(self, line: Strip, span: _Span) -> Strip:
        styles = self.app.role_styles
        style = styles["match"] + styles["cursor"] if span.match == self._match else styles["match"]
        found = Strip(Segment.apply_style(line.crop(span.start, span.end), post_style=style))
        return Strip.join([line.crop(0, span.start), found, line.crop(span.end)])
