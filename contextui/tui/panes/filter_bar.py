"""The line in which a pane's filter is typed, with its completions above it."""

from collections.abc import Callable
from typing import Any

from rich.cells import cell_len
from textual.app import ComposeResult

from contextui.actions.filter_completion import Completer, Completion
from contextui.model import filters
from contextui.text import shorten
from contextui.tui.panes import saved_filters
from contextui.tui.panes.base import Pane
from contextui.tui.text import Cell
from contextui.tui.widgets.bars import Line
from contextui.tui.widgets.prompt import Prompt

_MAX_LABEL_LENGTH = 40


class FilterBar(Prompt):
    """Filters a pane as the user types. Tab completes what was typed or, if there is nothing to offer, changes pane."""

    def __init__(self, pane: Pane[Any], *, step_pane: Callable[[int], None], closed: Callable[[], None]) -> None:
        hint = "words tag:x kind:fact since:2d -not"
        super().__init__(pane.filter, hint, self._filter, up=pane.do_up, down=pane.do_down)
        self._pane, self._step_pane, self._on_closed = pane, step_pane, closed
        self.do_page_up, self.do_page_down = pane.do_page_up, pane.do_page_down
        self._completer = Completer(self.app.space, pane.HOLDS)
        self._line = Line(id="completions")
        self._offers: list[Completion] = []
        self._chosen: int | None = None
        self._wanted_uid = self._placed_uid = pane.cursor.key
        """The record that the user last put the cursor on, and the one that the filter left it on."""

    def compose(self) -> ComposeResult:
        yield self._line
        yield from super().compose()

    def on_mount(self) -> None:
        with self.app.showing_errors():
            self._offer()

    def do_next_pane(self) -> None:
        self._complete(1)

    def do_previous_pane(self) -> None:
        self._complete(-1)

    def do_open(self) -> None:
        saved_filters.add_to_history(self._pane, self._input.value.strip())
        super().do_open()

    def do_views(self) -> None:
        self.do_open()
        saved_filters.pick(self._pane)

    def do_help(self) -> None:
        from contextui.tui.dialogs import palette

        palette.show_grammar(self.app)

    def _filter(self, text: str) -> None:
        """Apply what has been typed so far. A half-typed filter keeps the last results."""
        if not self.display:
            self._set_filter(text)
            self._on_closed()
            return
        self._offer()
        hints = filters.parse(text).hints
        is_half_typed = self._offers and not filters.parse(self._offers[0].text.removesuffix(":")).hints
        warnings = [*(() if is_half_typed else hints), *filters.unknown_fields(text)]
        self.app.show_message(" ".join(warnings), "warning")
        before, _, last = self._pane.filter.rpartition(" ")
        if not hints:
            self._set_filter(text)
        elif f"{last}:" in text:  # The last word has turned out to be a field's name, so stop matching it.
            self._set_filter(before)

    def _set_filter(self, text: str) -> None:
        """Filter the pane, with the cursor where the user put it or else at the top, wherever half a word left it."""
        pane = self._pane
        if pane.cursor.key != self._placed_uid:
            self._wanted_uid = pane.cursor.key
        pane.set_filter(text)
        if pane.cursor.key != self._wanted_uid:
            pane.cursor.move_to(0)
            pane.cursor.select(self._wanted_uid or "")
            pane.changed()
        self._placed_uid = pane.cursor.key

    def _offer(self) -> None:
        """Show the completions. While the user steps through several, they stay the same."""
        text = self._input.value
        if self._chosen is None or len(self._offers) == 1 or self._offers[self._chosen].text != text:
            earlier = [one for one in saved_filters.history(self._pane) if one.startswith(text) and one != text]
            recent, completions = [Completion(one, one) for one in earlier], self._completer.complete(text)
            offers = [*completions, *recent] if text else recent or completions
            self._offers, self._chosen = list({one.text: one for one in offers}.values()), None
        self._line.show(self._cells())

    def _complete(self, step: int) -> None:
        self._offer()
        if not self._offers:
            self._step_pane(step)
            return
        self._chosen = (min(step, 0) if self._chosen is None else self._chosen + step) % len(self._offers)
        self._input.value = self._offers[self._chosen].text
        self._input.cursor_position = len(self._input.value)

    def _cells(self) -> list[Cell]:
        label = self.app.keymap.label
        if not self._offers:
            keys = (self.app.keymap.actions[name].keys for name in ("views", "help"))
            typable = (next((key for key in own if len(key) > 1), "") for own in keys)
            hints = zip(typable, ("saved and recent filters", "syntax"), strict=True)
            return [cell for key, words in hints if key for cell in _hint(key, words)]
        labels = [f" {shorten(one.label, _MAX_LABEL_LENGTH)} " for one in self._offers]
        start, key, chosen = 0, f" {label('next_pane')} ", self._chosen or 0
        while start < chosen and cell_len(key + "".join(labels[start : chosen + 1])) > self.app.size.width:
            start += 1
        roles = ("cursor bold" if index == self._chosen else "muted" for index in range(start, len(labels)))
        return [Cell(key, "bold primary"), *map(Cell, labels[start:], roles)]


def _hint(key: str, words: str) -> list[Cell]:
    return [Cell(f" {key}", "bold primary"), Cell(f" {words} ", "muted")]
