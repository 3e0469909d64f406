"""The base class of dialogs, and the picker: a list of options that narrows as the user types."""

import asyncio
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from textual import events, getters
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import ModalScreen

from contextui.text import fold
from contextui.tui.base_app import BaseApp, View
from contextui.tui.text import REST, Cell, Row, match_pattern, title
from contextui.tui.widgets.bars import KeyBar, Notice
from contextui.tui.widgets.fields import LineInput
from contextui.tui.widgets.rows import RowList
from contextui.tui.widgets.text_view import Source, TextView

_PAUSE_SECONDS = 0.12  # How long typing must pause before a picker's `slow_source` runs.
_MAX_HEIGHT = 30
_PREVIEW_BESIDE_FROM = 150  # Below this many columns, the preview is under the list.


class Dialog(View, ModalScreen[None]):
    """A box over the current screen, which takes all keys until it closes."""

    app = getters.app(BaseApp)

    def close(self) -> None:
        """Close this dialog, and any that are open on top of it."""
        if self in self.app.screen_stack:
            while self.app.screen is not self:
                self.app.pop_screen()
            self.app.pop_screen()

    def do_back(self) -> None:
        self.close()

    def do_quit(self) -> None:
        self.do_back()


class Option(NamedTuple):
    """A row of a picker. `run` is called when it is chosen, and `hover` when the cursor reaches it."""

    cells: Row
    run: Callable[[], object] | None
    """None for a heading or a remark, which the cursor skips."""
    hover: Callable[[], object] | None = None
    preview: Source | None = None
    """The text to show for it, in a picker that has previews."""


def option(label: str, run: Callable[[], object], detail: str = "") -> Option:
    """Return an option with a label, and a muted detail at the right."""
    return Option([Cell(label, "plain", REST), Cell(f" {detail}", "muted")], run)


def filter_options(options: Sequence[Option], typed: str) -> list[Option]:
    """Return the options that contain every typed word.

    Options in which the first typed word matches at the start of a word come first.
    """
    words = fold(typed).split()
    if not words:
        return list(options)
    texts = [(f" {fold(' '.join(cell.text for cell in one.cells))}", one) for one in options if one.run]
    found = [(text, one) for text, one in texts if all(word in text for word in words)]
    return [one for _, one in sorted(found, key=lambda pair: f" {words[0]}" not in pair[0])]


def pick(
    app: BaseApp,
    heading: str,
    options: Sequence[Option],
    *,
    start: int = 0,
    cancelled: Callable[[], object] | None = None,
) -> None:
    """Open a menu of fixed options, with the cursor on the one at index `start`."""
    source = partial(filter_options, options)
    app.push_screen(Picker(heading, source, start=start, height=len(options), cancelled=cancelled, is_menu=True))


def confirm(
    app: BaseApp,
    question: str,
    refusal: str,
    consent: str,
    run: Callable[[], object],
    about: str = "",
    remarks: Sequence[str] = (),
) -> None:
    """Ask a yes-or-no question. The cursor starts on the refusal, so that a stray Enter does no harm."""
    lines = [Option([Cell(about, "bold", REST)], None)] if about else []
    lines += [Option([Cell(remark, "plain", REST)], None) for remark in remarks]
    lines += [Option([], None)] if lines else []
    lines += [option(refusal, lambda: None), option(consent, run)]
    app.push_screen(Picker(question, lambda _: lines, hint=None, height=len(lines)).add_class("-question"))


class _SearchInput(LineInput):
    """A picker's input. It reserves no keys, so that `Picker.is_text` decides whether each key is text or an action."""

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return False

    def on_paste(self, event: events.Paste) -> None:
        """Put pasted text on one line. An input would keep only the first line, which says little of a stack trace."""
        event.text = re.sub(r"\s+", " ", event.text)


class Picker(Dialog):
    """A dialog that lists the options that `source` returns for the typed text.

    Without a `hint` there is no input, and letters move the cursor as they do in a pane. `slow_source` runs on a thread
    once typing pauses, and its options then replace those of `source`. In a menu, `j` and `k` move the cursor until
    something is typed, unless a word in the menu starts with one of them. With `has_previews`, the picker fills the
    screen, and shows the preview of the option at the cursor.
    """

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (_PREVIEW_BESIDE_FROM, "-wide")]

    def __init__(
        self,
        heading: str,
        source: Callable[[str], list[Option]],
        *,
        hint: str | None = "Type to narrow the list",
        start: int = 0,
        height: int = _MAX_HEIGHT,
        cancelled: Callable[[], object] | None = None,
        slow_source: Callable[[str], list[Option] | None] | None = None,
        is_menu: bool = False,
        has_previews: bool = False,
    ) -> None:
        super().__init__()
        self._heading, self._source, self._cancelled = heading, source, cancelled
        self._start, self._height, self._slow_source = start, height, slow_source
        self._has_moved, self._is_menu = False, is_menu
        self._input = _SearchInput(hint=hint or "")
        self._input.display = hint is not None
        self._typed: str | None = None
        self.options: list[Option] = []
        self.rows = RowList(lambda key: self.options[int(key)].cells)
        self.preview = TextView() if has_previews else None
        self._notice = Notice()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog picker") as box:
            box.border_title = title(self._heading)
            yield self._input
            if self.preview:
                box.add_class("-previews")
                # Textual sets this class only after the first layout, which would wrap the text for the wrong width.
                self.set_class(self.app.size.width >= _PREVIEW_BESIDE_FROM, "-wide")
                yield Container(self.rows.add_class("-active"), self.preview, classes="sides")
            else:
                box.styles.height = min(max(self._height, 2), _MAX_HEIGHT) + (6 if self._input.display else 4)
                yield self.rows.add_class("-active")
            yield self._notice
            yield KeyBar([("↑↓", "move"), ("open", "choose"), ("back", "cancel")])

    def on_mount(self) -> None:
        self.set_focus(self._input if self._input.display else None)
        with self.app.showing_errors():
            self._step(self._start, 1)

    def show_message(self, message: str, role: str) -> None:
        self._notice.show(message, role)

    def is_text(self, character: str) -> bool:
        actions = self.app.keymap.actions
        moves = {*actions["up"].keys, *actions["down"].keys}
        if not self._is_menu or self._input.value or character not in moves:
            return True
        self._refill()
        return any(word[0] in moves for one in self.options for cell in one.cells for word in fold(cell.text).split())

    def on_input_changed(self) -> None:
        with self.app.showing_errors():
            self._refill()

    def on_row_list_moved(self) -> None:
        if self.preview:
            source = self.options[self.rows.cursor.index].preview if self.options else None
            self.preview.show(source, str, source or list)

    def on_row_list_clicked(self) -> None:
        with self.app.showing_errors():
            if self.app.screen is self:  # The first click of a double click may have closed the picker.
                self.do_open()

    def do_up(self) -> None:
        self._step(-1, -1)

    def do_down(self) -> None:
        self._step(1, 1)

    def do_top(self) -> Any:
        return NotImplemented if self._input.value else self._step(-len(self.options), 1)

    def do_bottom(self) -> Any:
        return NotImplemented if self._input.value else self._step(len(self.options), -1)

    def do_page_up(self) -> None:
        self._step(-self.rows.cursor.height, 1)

    def do_page_down(self) -> None:
        self._step(self.rows.cursor.height, -1)

    def do_open(self) -> None:
        self._refill()
        if self.options and (run := self.options[self.rows.cursor.index].run):
            self.close()
            run()

    def do_back(self) -> None:
        self.close()
        if self._cancelled:
            self._cancelled()

    def _refill(self) -> None:
        if self._input.value != self._typed:
            self._typed = self._input.value
            self.rows.empty = f"Nothing {'matches' if self._typed else 'is here yet'}. {{back}} closes this."
            self.rows.matches = match_pattern(self._typed.split())
            self._show_options(self._source(self._typed))
            if self._slow_source and self._typed.strip():
                work: Callable[[], Any] = partial(self._run_slow_source, self._slow_source, self._typed)
                self.run_worker(work, exclusive=True)

    async def _run_slow_source(self, source: Callable[[str], list[Option] | None], typed: str) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        with self.app.showing_errors():
            better = await asyncio.to_thread(source, typed)
            # Do not replace a list that the user is moving through.
            if better is not None and typed == self._input.value and not self._has_moved:
                self._show_options(better)

    def _show_options(self, options: list[Option]) -> None:
        self.options, self._has_moved = options, False
        self.rows.show([str(index) for index in range(len(options))])
        self.rows.go(0)
        self._step(0, 1)

    def _step(self, distance: int, direction: int) -> None:
        """Move by `distance`, then to the nearest option that can be chosen, preferring `direction` (1 or -1)."""
        self._refill()
        self._has_moved |= distance != 0
        self.rows.go(self.rows.cursor.index + distance)
        here = self.rows.cursor.index
        runnable = [index for index, one in enumerate(self.options) if one.run]
        if runnable:
            nearest = min(runnable, key=lambda index: ((index - here) * direction < 0, abs(index - here)))
            self.rows.go(nearest)
            if hover := self.options[nearest].hover:
                hover()
