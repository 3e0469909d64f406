"""What an agent would be told now: each line with why it is in, and what there was no room for."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from contextui.core import edits, references
from contextui.core.history import past
from contextui.core.history.past import PastWorkspace
from contextui.core.workspace import Workspace
from contextui.model.items import Item, Note
from contextui.recall import briefing
from contextui.recall.briefing import Briefing, Line
from contextui.text import counted, quoted
from contextui.tui import later, previews
from contextui.tui.screens.two_sided import TwoSided
from contextui.tui.shell import Unavailable
from contextui.tui.text import REST, Cell, Row, paragraph, title
from contextui.tui.widgets.rows import RowList

_METER = 20
_BUDGET_STEP = 500
_WHOLE, _LEFT_OUT = "whole", "left out"


class BriefingScreen(TwoSided):
    HINTS = [
        ("pin", "pin"),
        ("open", "go to it"),
        ("briefing_task", "task"),
        ("larger_budget", "budget"),
        ("copy", "copy"),
    ]
    told: Briefing

    def __init__(self) -> None:
        super().__init__(RowList(lambda key: self._cells[key]), "What an agent is told")
        self._subject = ""
        self._budget: int | None = None
        self._cells: dict[str, Row] = {}
        self._lines: dict[str, Line] = {}

    @property
    def space(self) -> Workspace:
        return self.app.space

    @property
    def heading(self) -> str:
        return "Briefing"

    def reload(self) -> None:
        told = self.told = briefing.compose(self.space, self._subject, budget=self._budget, waits=False)
        self._cells, self._lines = {_WHOLE: [Cell("The whole text", "bold")]}, {}
        for line in told.lines:
            self._cells.setdefault(f"# {line.section}", [Cell(line.section, "bold primary")])
            self._add(line, "plain")
        if told.left_out:
            self._cells[_LEFT_OUT] = [Cell("Left out  ", "bold warning"), Cell(self._left_out(), "muted", REST)]
        for line in told.runners_up:
            self._add(line, "muted")
        self.rows.show([*self._cells])
        filled = round(_METER * told.tokens / told.budget)
        self.top_line.show(
            [
                Cell(f" {self.heading}  ", "bold primary"),
                Cell("▰" * filled, "success", needs=70),
                Cell("▱" * (_METER - filled) + " ", "faint", needs=70),
                Cell(f"{told.tokens:,} of {told.budget:,} tokens"),
                Cell(f"   for {quoted(self._subject)}" if self._subject else "", "accent", REST),
            ]
        )

    def on_row_list_moved(self) -> None:
        key = self.rows.cursor.key
        if line := self._lines.get(key or ""):
            self.pager.show(key, lambda: line.id or "", lambda: self._explanation(line))
        else:
            self.pager.show(_WHOLE, lambda: "Word for word", self._whole)

    def do_open(self) -> None:
        self.leave_for(self._current())

    def do_pin(self) -> None:
        note = self._current()
        if not isinstance(note, Note):
            raise Unavailable("Only notes can be pinned. {open} goes to this record.")
        self.app.write(lambda space: edits.edit(space, note.uid, {"pinned": not note.pinned}))

    def do_copy(self) -> None:
        later.clipboard.copy(self.app, self.told.text, "the briefing")

    do_copy_markdown = do_copy

    def do_briefing_task(self) -> None:
        def choose(typed: str) -> None:
            self._subject = typed.strip()
            self.reload()

        def options(typed: str) -> list[later.picker.Option]:
            label = f"Brief for {quoted(typed)}" if typed.strip() else "Brief for no task in particular"
            return [later.picker.option(label, lambda: choose(typed))]

        self.app.push_screen(later.picker.Picker("Task", options, hint="What is the agent about to do?", height=1))

    def do_larger_budget(self) -> None:
        self._try_budget(self.told.budget // _BUDGET_STEP * _BUDGET_STEP + _BUDGET_STEP)

    def do_smaller_budget(self) -> None:
        self._try_budget(self.told.budget - _BUDGET_STEP)

    def _try_budget(self, budget: int) -> None:
        self._budget = min(max(budget, briefing.LEAST_BUDGET), briefing.MOST_BUDGET)
        self.reload()
        self.app.say(f"To give agents this budget: contextui config set briefing.budget {self._budget}", "muted")

    def _add(self, line: Line, role: str) -> None:
        key = line.id if line.id and line.id not in self._lines else line.text
        self._lines[key] = line
        self._cells[key] = [Cell("  "), Cell(line.text, role, REST), Cell(f"{line.tokens:>4}", "muted")]

    def _current(self) -> Item:
        line = self._lines.get(self.rows.cursor.key or "")
        if line is None or line.id is None:
            raise Unavailable("This row is no record. {down} moves on to one.")
        return references.show(self.app.space, [line.id])[0]

    def _left_out(self) -> str:
        return ", ".join(counted(count, sort.replace("_", " ")) for sort, count in self.told.left_out.items())

    def _whole(self) -> Iterator[RenderableType]:
        for text in self.told.text.splitlines():
            yield paragraph(self.app.look, (text, "bold primary" if text.startswith("#") else "plain"))

    def _explanation(self, line: Line) -> Iterator[RenderableType]:
        look, space = self.app.look, self.space
        cost = counted(line.tokens, "token")
        if line in self.told.lines:
            yield paragraph(look, ("In  ", "bold success"), (f"{line.reason}. It takes {cost}.", "muted"))
        else:
            verdict = f"{line.reason}, but what ranks higher left no room for its {cost}."
            yield paragraph(look, ("Left out  ", "bold warning"), (verdict, "muted"))
        yield paragraph(look, (line.text, "plain"))
        if line.id:
            yield Text()
            yield paragraph(look, ("The record", "bold primary"))
            yield from previews.record(space, look, references.show(space, [line.id])[0], whole=False)


class PastBriefingScreen(BriefingScreen):
    """As it stood at a commit, and so only to be read."""

    HINTS = [("briefing_task", "task"), ("larger_budget", "budget"), ("copy", "copy"), ("next_pane", "scroll")]

    def __init__(self, commit: str) -> None:
        super().__init__()
        self.rows.border_title = title("What an agent was told")
        self._commit = commit
        self._then: PastWorkspace | None = None
        self._data_version = 0

    @property
    def space(self) -> Workspace:
        """Made anew once the store has changed, since a purge reaches the past too."""
        present = self.app.space
        if self._then is None or self._data_version != present.store.data_version():
            self.on_unmount()
            self._data_version = present.store.data_version()
            self._then = PastWorkspace(present, past.point_of(present, self._commit))
        return self._then

    @property
    def heading(self) -> str:
        return f"Briefing at {self._commit[:7]}, read-only"

    def on_unmount(self) -> None:
        if self._then:
            self._then.store.close()
            self._then = None

    def do_open(self) -> None:
        self.do_next_pane()

    def do_pin(self) -> None:
        raise Unavailable("This is the past, which can only be read. {back} leaves it.")

    do_undo = do_redo = do_pin
