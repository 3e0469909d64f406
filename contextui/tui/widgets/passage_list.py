"""The list of a conversation's passages. Only those in view are rendered, so its length does not matter."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from rich.segment import Segment
from textual.strip import Strip

from contextui.clock import local_time
from contextui.model import filters
from contextui.text import shorten
from contextui.tui import passages
from contextui.tui.base_app import Unavailable
from contextui.tui.passages import Passage
from contextui.tui.text import Cell, Row, match_pattern, render_row, title
from contextui.tui.themes import RoleStyles
from contextui.tui.widgets.prompt import Prompt
from contextui.tui.widgets.rows import MARGINS, MarkableList, RowLine
from contextui.tui.widgets.text_view import render_lines

_MAX_TEXT_WIDTH = 100
_INDENT = 2
_SPEAKERS = {
    "prompt": Cell("You", "bold accent"),
    "plan": Cell("Plan", "bold primary"),
    "summary": Cell("Summary of the conversation so far", "bold warning"),
}
"""The heading of each kind of turn. The others are the agent's, and are headed by its name."""
_BARS = {"prompt": Cell("│ ", "accent"), "plan": Cell("│ ", "primary"), "summary": Cell("│ ", "warning")}
_STEPS = ("edit", "failure")
_LINES_ABOVE_MATCH = 2


@lru_cache(maxsize=300)
def _rendered(passage: Passage, width: int, styles: RoleStyles, is_unfolded: bool) -> list[Strip]:
    """Return a passage's lines, without the blank ones that Rich puts around a table."""
    lines = render_lines(styles, [passages.render(styles, passage, is_unfolded=is_unfolded)], width)
    filled = [y for y, line in enumerate(lines) if line.text.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else [Strip([])]


class PassageList(MarkableList):
    """Passages under the names of their speakers. A row's key is its index, and `agent` is the client's name."""

    def __init__(self, agent: str, empty: str) -> None:
        super().__init__(empty=empty)
        self._agent = Cell(agent, "bold secondary")
        self._passages: Sequence[Passage] = []
        self._unfolded: set[int] = set()
        self._skipped = 0
        """How many lines of the passage at the cursor are above the view, if it is too tall to fit."""
        self._phrase = ""
        self._found: list[int] = []
        self._seeks_match = False

    def show_passages(self, listed: Sequence[Passage]) -> None:
        self._passages = listed
        self.marks = {key: None for key in self.marks if int(key) < len(listed)}
        self._find()
        self.show(list(map(str, range(len(listed)))))

    def chosen_text(self) -> str:
        """Return the marked passages in their order, or else the one at the cursor."""
        if not self._passages:
            raise Unavailable("There is no passage here. {back} goes back.")
        return "\n\n".join(self._passages[index].text.rstrip() for index in sorted(map(int, self.chosen())))

    def go_to_text(self, turn: str, text: str) -> None:
        """Go to the passage with this text in a turn, or else to the turn, or to the run of edits that has it."""
        own = [i for i, one in enumerate(self._passages) if one.turn.text == turn or turn in one.text.split("\n")]
        self._jump(next((index for index in own if self._passages[index].text == text), own[0] if own else 0))

    def go(self, index: int) -> None:
        if max(0, min(index, len(self._passages) - 1)) != self.cursor.index:
            self._skipped = 0
        super().go(index)

    def search(self, phrase: str) -> None:
        """Find the passages that have all of some words, and go to the first from the cursor on."""
        if phrase != self._phrase:
            self._phrase = phrase
            self._find()
            self._go_to_match(lambda index: index >= self.cursor.index, self._found)

    def on_row_list_moved(self) -> None:
        index, count = self.cursor.index, len(self._found)
        keys = self.app.keymap.fill("  {next_match} next  {previous_match} previous") if count > 1 else ""
        place = f"{self._found.index(index) + 1:,} of {count:,}" if index in self._found else f"{count:,} found"
        search = self._phrase and f"/{shorten(self._phrase, 20)}  {place + keys if count else 'no match'}"
        marked = f"● {len(self.marks):,} marked" if self.marks else ""
        position = f"{index + 1:,}/{len(self._passages):,}" if self._passages else ""
        self.border_subtitle = title(" · ".join(filter(None, (marked, search or position))))

    def do_down(self) -> None:
        self._step(max(self.size.height // 2, 1))

    def do_up(self) -> None:
        self._step(-max(self.size.height // 2, 1))

    def do_page_down(self) -> None:
        if not self._scroll_within(self.size.height - 1):
            self._jump(max(self.cursor.index + 1, self.cursor.top + self.cursor.height), lead=0)

    def do_page_up(self) -> None:
        if not self._scroll_within(1 - self.size.height):
            self._jump(self.cursor.top - 1, lead=self.cursor.top)

    def do_mark(self) -> None:
        index = self.cursor.index
        super().do_mark()
        self.go(index + 1)  # Moving down may only have scrolled.

    def do_open(self) -> None:
        self._fold(is_unfolded=self.cursor.index not in self._unfolded)

    def do_right(self) -> None:
        self._fold(is_unfolded=True)

    def do_left(self) -> None:
        self._fold(is_unfolded=False)

    def do_filter(self) -> None:
        self.search("")
        Prompt("", "Search this conversation", self.search, up=self._previous, down=self._next).open()

    def do_next_match(self) -> Any:
        return self._step_match(self._next)

    def do_previous_match(self) -> Any:
        return self._step_match(self._previous)

    def do_back(self) -> Any:
        """Clear the marks, or else the search."""
        if not (self.marks or self._phrase):
            return NotImplemented
        return self.unmark() if self.marks else self.search("")

    def turn_wheel(self, distance: int) -> None:
        self._step(distance)

    def fit(self, width: int, height: int) -> None:
        index = self.cursor.index
        if self._passages:
            if self._seeks_match and self.matches:
                first = next((y for y, line in enumerate(self._lines(index)) if self.matches.search(line.text)), 0)
                first += len(self._above(index))
                self._skipped = first - _LINES_ABOVE_MATCH if first >= height - _LINES_ABOVE_MATCH else 0
            self._skipped, self._seeks_match = max(0, min(self._skipped, self._overflow())), False
        self.cursor.lay_out(height, self._row_lines)

    def draw_row(self, y: int, width: int, height: int) -> Strip:
        if not self._passages:
            return self.draw_empty(y, width, height)
        cursor, styles = self.cursor, self.app.role_styles
        shown, gutter, line = cursor.lines[y], Cell(" "), Strip([])
        if shown and shown.cells is not None:
            line = render_row(shown.cells, width - MARGINS, styles)
        elif shown:
            bar = _BARS.get(self._passages[shown.row].turn.kind, Cell(" " * _INDENT))
            text = self._highlighted(self._lines(shown.row)[shown.number])
            line = Strip([Segment(bar.text, styles[bar.role]), *text]).adjust_cell_length(width - MARGINS)
            if shown.row == cursor.index:
                gutter, line = Cell("▌", "primary"), line.apply_style(styles["resting"])
            if str(shown.row) in self.marks and shown.number == 0:
                gutter = Cell("●", "accent")
        thumb = Segment("▕" if y in cursor.thumb else " ", styles["faint"])
        return Strip([Segment(gutter.text, styles[gutter.role]), *line.adjust_cell_length(width - MARGINS), thumb])

    def _lines(self, index: int) -> list[Strip]:
        width = max(min(self.size.width - MARGINS - _INDENT, _MAX_TEXT_WIDTH), 1)
        return _rendered(self._passages[index], width, self.app.role_styles, index in self._unfolded)

    def _row_lines(self, index: int) -> list[RowLine]:
        """Return a passage's screen lines. Those of its text have no cells, since they are rendered already."""
        lines = [RowLine(index, cells, -1) for cells in self._above(index)]
        lines += [RowLine(index, None, number) for number in range(len(self._lines(index)))]
        return lines[self._skipped :] if index == self.cursor.index else lines

    def _above(self, index: int) -> list[Row]:
        """Return the lines that set a passage off from the one before: a gap, and a heading for a new speaker."""
        passage, before = self._passages[index], self._passages[index - 1].turn if index else None
        turn = passage.turn
        if not passage.is_first:
            return [[_BARS.get(turn.kind, Cell(""))]]
        if before and turn.kind not in _SPEAKERS and before.kind not in _SPEAKERS:
            return [] if turn.kind in _STEPS and before.kind in _STEPS else [[]]
        day, _, time = local_time(turn.at).partition(" ")
        when = time if before and local_time(before.at).startswith(day) else f"{day} {time}"
        heading = [_SPEAKERS.get(turn.kind, self._agent), Cell(f"  {when}", "faint")]
        return [[], heading] if before else [heading]

    def _highlighted(self, line: Strip) -> list[Segment]:
        if not self.matches:
            return list(line)
        match = self.app.role_styles["match"] + self.app.role_styles["cursor"]
        return [
            Segment(part, (style + match if style else match) if index % 2 else style)
            for text, style, _ in line
            for index, part in enumerate(self.matches.split(text))
        ]

    def _overflow(self) -> int:
        """Return by how many lines the passage at the cursor is taller than the view."""
        index = self.cursor.index
        return len(self._above(index)) + len(self._lines(index)) - self.size.height if self._passages else 0

    def _scroll_within(self, distance: int) -> bool:
        """Scroll through a passage that is taller than the view. Return False at its end."""
        before, self._skipped = self._skipped, max(0, min(self._skipped + distance, self._overflow()))
        self.refresh()
        return self._skipped != before

    def _step(self, distance: int) -> None:
        """Scroll by some lines within a tall passage, or else go to the next one in that direction."""
        if not self._scroll_within(distance):
            self.go(self.cursor.index + (1 if distance > 0 else -1))

    def _jump(self, index: int, lead: int = 1) -> None:
        """Go to a passage. If it is out of view, show up to `lead` passages above it."""
        is_in_view = any(line and line.row == index for line in self.cursor.lines) and lead == 1
        top = self.cursor.top
        self.go(index)
        self.cursor.top = min(top, self.cursor.index) if is_in_view else max(self.cursor.index - lead, 0)

    def _fold(self, *, is_unfolded: bool) -> None:
        index = self.cursor.index
        if not any(one.turn.kind == "edit" and "\n" in one.text for one in self._passages[index : index + 1]):
            raise Unavailable("Only a run of edits folds. {save} makes a note of a passage.")
        (self._unfolded.add if is_unfolded else self._unfolded.discard)(index)
        self.refresh()

    def _find(self) -> None:
        words = [token.typed.strip('"').lower() for token in filters.tokens(self._phrase)]
        self.matches = match_pattern(words)
        texts = (passage.text.lower() for passage in (self._passages if words else ()))
        self._found = [index for index, text in enumerate(texts) if all(word in text for word in words)]

    def _next(self) -> None:
        self._go_to_match(lambda index: index > self.cursor.index, self._found)

    def _previous(self) -> None:
        self._go_to_match(lambda index: index < self.cursor.index, self._found[::-1])

    def _step_match(self, step: Callable[[], None]) -> Any:
        if not self._phrase:
            return NotImplemented
        if self._found in ([], [self.cursor.index]):
            raise Unavailable(f"There is no {'other ' if self._found else ''}match. {{filter}} searches again.")
        return step()

    def _go_to_match(self, is_wanted: Callable[[int], bool], found: Sequence[int]) -> None:
        """Go to the first match that is wanted, or else around to the first of all."""
        if found:
            index = next(filter(is_wanted, found), found[0])
            if index != self.cursor.index:
                self._jump(index)
            self._unfolded.add(index)
            self._seeks_match = True
        self.changed()
