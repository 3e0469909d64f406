"""The base class of widgets that are drawn line by line, and the one-line bars: tabs, key hints and messages."""

from collections.abc import Callable, Collection
from itertools import accumulate

from rich.cells import cell_len
from textual import events, getters
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Static

from contextui.tui.base_app import BaseApp, Hints
from contextui.tui.text import Cell, Row, paragraph, render_row

_MESSAGE_SECONDS = 8
_MAX_HINTS = 7


class Canvas(Widget):
    """A widget that subclasses draw a line at a time, in `draw_row`."""

    app = getters.app(BaseApp)
    ALLOW_SELECT = False
    _extent: Size | None = None
    """The size that is being painted, and None between paints."""

    def fit(self, width: int, height: int) -> None:
        """Adjust to the size. This runs before each paint, as Textual paints at a new size before the resize event."""

    def draw_row(self, y: int, width: int, height: int) -> Strip:
        raise NotImplementedError

    def render_lines(self, crop: Region) -> list[Strip]:
        self._extent, self._backdrop = self.size, self.visual_style.rich_style  # Too slow to read for every line.
        try:
            with self.app.showing_errors():  # Rows are loaded as they are drawn, and the store can fail.
                self.fit(*self._extent)
                return super().render_lines(crop)
        finally:
            self._extent = None
        return [Strip.blank(crop.width, self._backdrop)] * crop.height

    def render_line(self, y: int) -> Strip:
        if self._extent is None:  # Textual looks for text to select under the mouse, when the rows may not be fitted.
            return Strip.blank(0)
        return self.draw_row(y, *self._extent).apply_style(self._backdrop)


class Line(Canvas):
    """One row of cells."""

    def __init__(self, *cells: Cell, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._cells: Row = cells

    def show(self, cells: Row) -> None:
        if cells != self._cells:
            self._cells = cells
            self.refresh()

    def cells(self) -> Row:
        return self._cells

    def draw_row(self, y: int, width: int, height: int) -> Strip:
        return render_row(self.cells(), width, self.app.role_styles)


class KeyBar(Line):
    """The key hints at the bottom. It shows as many as fit, and always the hints for back and help."""

    def __init__(self, hints: Hints | None = None) -> None:
        super().__init__()
        self._hints = hints or []
        self._dimmed: Collection[str] = ()

    def show_hints(self, hints: Hints, dimmed: Collection[str] = ()) -> None:
        if (hints, dimmed) != (self._hints, self._dimmed):
            self._hints, self._dimmed = hints, dimmed
            self.refresh()

    def cells(self) -> Row:
        keymap = self.app.keymap
        labels = {name: keymap.label(name) if name in keymap.actions else name for name, _ in self._hints}
        keyed = [(name, labels[name], word) for name, word in self._hints if labels[name]]
        spare = [hint for hint in keyed if hint[0] not in ("back", "help")]
        room = self.size.width + 1
        while spare and (len(spare) > _MAX_HINTS or sum(cell_len(key + word) + 3 for _, key, word in keyed) > room):
            keyed.remove(spare.pop())
        cells = []
        for name, key, word in keyed:
            key_role, word_role = ("faint", "faint") if name in self._dimmed else ("bold primary", "muted")
            cells += [Cell(f" {key}", key_role), Cell(f" {word} ", word_role)]
        return cells


class Tabs(Line):
    """A row of names. A click on one calls `choose` with its index."""

    def __init__(self, choose: Callable[[int], object]) -> None:
        super().__init__()
        self._choose = choose

    def set_names(self, names: list[str], current: int) -> None:
        roles = ("cursor bold" if index == current else "muted" for index in range(len(names)))
        self.show(
            [cell for name, role in zip(names, roles, strict=True) for cell in (Cell(f" {name} ", role), Cell(" "))]
        )

    def on_click(self, event: events.Click) -> None:
        ends = accumulate(cell_len(cell.text) for cell in self._cells)
        if (index := next((index for index, end in enumerate(ends) if event.x < end), None)) is not None:
            self._choose(index // 2)


class Notice(Static):
    """A message over the bottom of a screen. The next action clears it, as does a timer unless it is an error."""

    app = getters.app(BaseApp)

    def __init__(self) -> None:
        super().__init__(markup=False)
        self.message = ""
        self._timer: Timer | None = None

    def show(self, message: str, role: str = "plain") -> None:
        # A failing paint reports its error each time, and showing it again would cause another paint.
        if message == self.message and (not message or role == "error"):
            return
        self.message = message
        sign = {"success": "✓ ", "error": "✗ ", "warning": "! "}.get(role, "")
        self.update(
            paragraph(self.app.role_styles, (sign, f"bold {role}"), (message, "error" if role == "error" else "plain"))
        )
        self.display = bool(message)
        if self._timer:
            self._timer.stop()
        if message and role != "error":
            self._timer = self.set_timer(_MESSAGE_SECONDS, lambda: self.show(""))
