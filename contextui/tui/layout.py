"""Where the main screen's panes and its preview go, according to the focus, their content and the terminal's size.

The panes keep their order, and only their heights change. Their content is measured when the user changes pane or
size, but not when records arrive or a filter is typed, so nothing moves under the user's eyes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from textual import getters
from textual.geometry import NULL_OFFSET, NULL_SPACING, Region, Size
from textual.layout import Layout, WidgetPlacement
from textual.widget import Widget

from contextui.tui.base_app import BaseApp
from contextui.tui.panes.base import Pane
from contextui.tui.screens.base import NARROW

_SHORT = 28
"""In a terminal with fewer lines, every pane but one in the column shrinks to a line."""
_WIDE = 160
"""With fewer columns, a zoomed pane has the preview under it, so that its titles get the whole width."""
_BORDERS = 2
_PREVIEW_WIDTH_SHARE, _MAX_PREVIEW_WIDTH = 0.4, 92
_PREVIEW_HEIGHT_SHARE = 0.38
_BOARD_PREVIEW_HEIGHT_SHARE = 0.22
"""The preview under a zoomed board is wide, so a few lines hold the start of an issue."""
_ACTIVE_SHARE = 0.5
"""The least share of the height that the active pane gets, unless it is empty."""
_RESTING_SHARE = 0.15
"""The share of the height that an inactive pane keeps, however much the active one could use."""
_MIN_HEIGHT, _MIN_BOARD_HEIGHT, _EMPTY_HEIGHT = 3, 4, 8


class _View(NamedTuple):
    """Everything but the panes' content that decides the layout."""

    active: Pane[Any]
    mode: str
    """`all`, `single` (one pane with the preview), `list` (one pane alone) or `reading` (the preview alone)."""
    size: Size


class PaneLayout(Widget):
    """The container of the panes and the preview.

    With room for all, the last pane (the board) spans the bottom, and the others are a column beside the preview.
    """

    app = getters.app(BaseApp)

    def __init__(self, panes: Sequence[Pane[Any]], preview: Widget) -> None:
        super().__init__(*panes, preview, id="panes")
        self._panes, self._preview = panes, preview
        *self._column, self._board = panes
        self._view = _View(panes[0], "", Size())
        self._measured: object = None
        self._wanted: dict[Pane[Any], int] = {}
        """The height that each pane in view could use, with its borders."""

    @property
    def layout(self) -> Layout:
        return _Placed()

    def choose(self, active: Pane[Any], *, zoomed: bool, reading: bool) -> None:
        """Show and hide the panes. Call `measure` once those in view are loaded."""
        size = self.app.size
        mode = ("list" if zoomed else "single") if size.width < NARROW else "single" if zoomed else "all"
        self._view = _View(active, "reading" if reading else mode, size)
        for pane in self._panes:
            pane.display = not reading and (pane is active or mode == "all")
            pane.set_class(pane is active, "-active")
            pane.shows_name = mode == "all"
        self._preview.display = self._view.mode != "list"
        self._preview.set_class(reading, "-active")

    def measure(self) -> None:
        """Size the panes for their content, if the view has changed or a pane has become empty or occupied."""
        shown = [pane for pane in self._panes if pane.display]
        key = (self._view, self.app.space.project, [pane.is_empty for pane in shown])
        if key != self._measured:
            self._measured = key
            width = self._view.size.width
            is_beside = self._view.mode == "all" or width >= _WIDE
            column_width = width - _preview_width(width) if is_beside else width
            for pane in shown:
                pane.set_class(self._is_collapsed(pane), "-collapsed")
                own_width = width if pane is self._board else column_width
                self._wanted[pane] = 1 if pane.is_collapsed else pane.wanted_height(own_width - _BORDERS) + _BORDERS
            self._preview.refresh(layout=True)  # Textual keeps a container's arrangement until a child asks.
        for pane in shown:
            pane.update_border()

    def regions(self, size: Size) -> dict[Widget, Region]:
        """Return the region of each widget that is in view."""
        active, mode, _ = self._view
        if mode == "all":
            return self._all_regions(size)
        if mode != "single":
            return {self._preview if mode == "reading" else active: size.region}
        if size.width >= _WIDE and active is not self._board:
            regions = size.region.split_vertical(-_preview_width(size.width))
        else:
            regions = size.region.split_horizontal(self._height_above_preview(active, size.height))
        return dict(zip((active, self._preview), regions, strict=True))

    def _all_regions(self, size: Size) -> dict[Widget, Region]:
        wanted = [self._wanted.get(pane, _MIN_HEIGHT) for pane in self._column]
        if self._view.active is self._board:
            needed = sum(min(height, _MIN_HEIGHT) for height in wanted)
            board_height = min(self._height_above_preview(self._board, size.height), size.height - needed)
        else:
            resting = max(_MIN_BOARD_HEIGHT, round(size.height * _RESTING_SHARE) + 1)
            spare = min(size.height - sum(wanted), int(size.height * _PREVIEW_HEIGHT_SHARE))
            useful = 1 if self._board.is_collapsed else max(self._wanted.get(self._board, 1), _MIN_BOARD_HEIGHT)
            board_height = min(useful, max(resting, spare))
        top, board = size.region.split_horizontal(size.height - max(board_height, 1))
        rest, preview = top.split_vertical(-_preview_width(size.width))
        regions: dict[Widget, Region] = {self._board: board, self._preview: preview}
        main = self._column.index(self._filler)
        wanted[main] = max(wanted[main], _EMPTY_HEIGHT if self._filler.is_empty else int(top.height * _ACTIVE_SHARE))
        heights = _share_height(top.height, wanted, main)
        for pane, height in zip(self._column, heights, strict=True):
            regions[pane], rest = rest.split_horizontal(height)
        return regions

    def _height_above_preview(self, pane: Pane[Any], height: int) -> int:
        is_zoomed_board = pane is self._board and self._view.mode == "single" and self._view.size.width >= NARROW
        most = height - round(height * (_BOARD_PREVIEW_HEIGHT_SHARE if is_zoomed_board else _PREVIEW_HEIGHT_SHARE))
        return min(most, max(self._wanted.get(pane, most), int(height * _ACTIVE_SHARE)))

    @property
    def _filler(self) -> Pane[Any]:
        """The pane that takes the column's spare lines: the active one, or else the lowest that has records."""
        if self._view.active is not self._board:
            return self._view.active
        return next((pane for pane in reversed(self._column) if not pane.is_empty), self._column[-1])

    def _is_collapsed(self, pane: Pane[Any]) -> bool:
        if pane in (self._view.active, self._filler):
            return False
        return pane.is_empty or self._view.size.height < _SHORT


class _Placed(Layout):
    """The adapter through which Textual asks a `PaneLayout` for its regions."""

    name = "panes"

    def arrange(self, parent: Widget, children: list[Widget], size: Size, greedy: bool = True) -> list[WidgetPlacement]:
        assert isinstance(parent, PaneLayout)
        regions = parent.regions(size)
        return [WidgetPlacement(regions[one], NULL_OFFSET, NULL_SPACING, one) for one in children if one in regions]


def _share_height(total: int, wanted: Sequence[int], main: int) -> list[int]:
    """Divide `total` lines among panes that could use `wanted` lines each. The one at index `main` comes first.

    The others keep a few lines each, and share evenly what the main one cannot use.
    """
    resting = max(_MIN_HEIGHT, round(total * _RESTING_SHARE))
    heights = [min(height, resting) for height in wanted]
    heights[main] = 0
    spare = total - sum(heights) - wanted[main]
    others = [index for index in range(len(wanted)) if index != main]
    while spare > 0 and (growing := [index for index in others if heights[index] < wanted[index]]):
        heights[min(growing, key=heights.__getitem__)] += 1
        spare -= 1
    heights[main] = max(0, total - sum(heights))
    return heights


def _preview_width(width: int) -> int:
    return min(round(width * _PREVIEW_WIDTH_SHARE), _MAX_PREVIEW_WIDTH)
