"""A widget that is drawn a line at a time."""

from textual import getters
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from contextui.tui.shell import Shell


class Canvas(Widget):
    app = getters.app(Shell)
    ALLOW_SELECT = False

    def fit(self, width: int, height: int) -> None:
        """Called before each paint, since the first at a new size comes before the resize event."""

    def draw_row(self, y: int, width: int, height: int) -> Strip:
        raise NotImplementedError

    def render_lines(self, crop: Region) -> list[Strip]:
        self._extent, self._backdrop = self.size, self.rich_style  # Too slow to ask for on every line.
        with self.app.reporting():  # Rows are loaded as they are drawn, and the store can fail.
            self.fit(*self._extent)
            return super().render_lines(crop)
        return [Strip.blank(crop.width, self._backdrop)] * crop.height

    def render_line(self, y: int) -> Strip:
        return self.draw_row(y, *self._extent).apply_style(self._backdrop)
