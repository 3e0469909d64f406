"""The screen that shows the briefing, as it is now or as it was at a commit."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from contextui.actions import briefing, records, timeline
from contextui.actions.briefing import Briefing, Line
from contextui.actions.workspace import Workspace
from contextui.text import counted, quoted
from contextui.tui import previews
from contextui.tui.base_app import Unavailable
from contextui.tui.dialogs import picker
from contextui.tui.screens.master_detail import LONG_ROW_BREAKPOINTS, MasterDetail
from contextui.tui.text import REST, Cell, Row, paragraph
from contextui.tui.widgets.rows import MarkableList, RowList

_METER_WIDTH = 20
_BUDGET_STEP = 500
_WHOLE, _LEFT_OUT, _NO_MATCH = "whole", "left out", "no match"
_HINTS = [
    ("pin", "pin"),
    ("edit", "edit"),
    ("open", "go to it"),
    ("briefing_task", "task"),
    ("told", "told so far"),
    ("larger_budget", "budget"),
    ("delete", "delete"),
    ("copy", "copy"),
]
_PAST_HINTS = [("briefing_task", "task"), ("larger_budget", "budget"), ("copy", "copy"), ("next_pane", "scroll")]


class _ReadOnly:
    """Refuses the actions that would write, in a past briefing."""

    def do_undo(self) -> None:
        raise Unavailable("A past briefing can only be read. {back} leaves it.")

    do_redo = do_pin = do_undo


class BriefingScreen(MasterDetail):
    """The briefing that an agent would get now: why each line is included, and which lines did not fit.

    With a `commit`, it is the briefing as it was then, and read-only.
    """

    HORIZONTAL_BREAKPOINTS = LONG_ROW_BREAKPOINTS
    DESCRIPTIONS = {"copy": "Copy the whole briefing"}

    def __init__(self, commit: str | None = None) -> None:
        rows = (RowList if commit else MarkableList)(lambda key: self._cells[key])
        rows.wraps_at_cursor = False  # A row can be a whole paragraph, which the details show.
        super().__init__(rows, f"What an agent {'was' if commit else 'is'} told")
        self.HINTS = _PAST_HINTS if commit else _HINTS
        if commit:
            self.withheld = ("told",)
        else:
            self.act_on_records(self._uids_of)
        self._commit = commit
        self._past: Workspace | None = None
        self._data_version = 0
        self._composed: Briefing | None = None
        self._subject = ""
        self._budget: int | None = None
        self._cells: dict[str, Row] = {}
        self._lines: dict[str, Line] = {}

    @property
    def space(self) -> Workspace:
        """The workspace to brief from. A past one is rebuilt when the store changes, since a purge alters the past."""
        present = self.app.space
        if self._commit and (self._past is None or self._data_version != present.store.data_version()):
            self.on_unmount()
            self._data_version = present.store.data_version()
            self._past = timeline.open_at(present, self._commit)
        return self._past or present

    @property
    def composed(self) -> Briefing:
        if self._composed is None:
            raise Unavailable("The briefing could not be read. {back} goes back.")
        return self._composed

    def handlers(self) -> list[object]:
        return [*([_ReadOnly()] if self._commit else []), *super().handlers()]

    def on_unmount(self) -> None:
        if self._past:
            self._past.store.close()
            self._past = None

    def reload(self) -> None:
        composed = self._composed = briefing.compose(self.space, self._subject, budget=self._budget, load_model=False)
        self._cells, self._lines = {_WHOLE: [Cell("The whole text", "bold")]}, {}
        if self._subject and all(line.section != briefing.RELEVANT.heading for line in composed.lines):
            self._cells[_NO_MATCH] = [Cell(briefing.NO_MATCH, "muted", REST)]
        for line in composed.lines:
            self._cells.setdefault(f"# {line.section}", [Cell(line.section, "bold primary")])
            self._add(line, "plain")
        if composed.left_out:
            self._cells[_LEFT_OUT] = [Cell("Left out  ", "bold warning"), Cell(self._left_out(), "muted", REST)]
        for line in composed.runners_up:
            self._add(line, "muted")
        self.rows.marks = {key: None for key in self.rows.marks if key in self._lines}
        self.rows.show([*self._cells])
        heading = f"Briefing at {self._commit[:7]}, read-only" if self._commit else "Briefing"
        filled = round(_METER_WIDTH * composed.tokens / composed.budget)
        self.top_line.show(
            [
                Cell(f" {heading}  ", "bold primary"),
                Cell("▰" * filled, "success", needs=70),
                Cell("▱" * (_METER_WIDTH - filled) + " ", "faint", needs=70),
                Cell(f"{composed.tokens:,} of {composed.budget:,} tokens"),
                Cell(f"   for {quoted(self._subject)}" if self._subject else "", "accent", REST),
            ]
        )

    def on_row_list_moved(self) -> None:
        key = self.rows.cursor.key
        if line := self._lines.get(key or ""):
            self.detail.show(key, lambda: line.id or "", lambda: self._explanation(line))
        else:
            self.detail.show(_WHOLE, lambda: "Word for word", self._whole)

    def do_open(self) -> None:
        if self.actions:
            self.leave_for(self.actions.current())
        else:
            self.do_next_pane()

    def do_copy(self) -> None:
        self.app.copy_text(self.composed.text, "the briefing")

    def do_copy_markdown(self) -> None:
        if self.actions and (self.rows.marks or self._uids_of(self.rows.cursor.key or "")):
            self.actions.do_copy_markdown()
        else:
            self.do_copy()

    def do_told(self) -> None:
        from contextui.tui.screens.told import ToldScreen

        self.app.push_screen(ToldScreen())

    def do_briefing_task(self) -> None:
        def choose(typed: str) -> None:
            self._subject = typed.strip()
            self.reload()

        def options(typed: str) -> list[picker.Option]:
            label = f"Brief for {quoted(typed)}" if typed.strip() else "Brief for no task in particular"
            return [picker.option(label, lambda: choose(typed))]

        self.app.push_screen(picker.Picker("Task", options, hint="What is the agent about to do?", height=1))

    def do_larger_budget(self) -> None:
        self._try_budget(self.composed.budget // _BUDGET_STEP * _BUDGET_STEP + _BUDGET_STEP)

    def do_smaller_budget(self) -> None:
        self._try_budget(self.composed.budget - _BUDGET_STEP)

    def _try_budget(self, budget: int) -> None:
        self._budget = min(max(budget, briefing.MIN_BUDGET), briefing.MAX_BUDGET)
        self.reload()
        self.app.show_message(
            f"To give agents this budget: contextui config set briefing.budget {self._budget}", "muted"
        )

    def _add(self, line: Line, role: str) -> None:
        key = line.id if line.id and line.id not in self._lines else line.text
        self._lines[key] = line
        self._cells[key] = [Cell("  "), Cell(line.text, role, REST), Cell(f"{line.tokens:>4}", "muted")]

    def _uids_of(self, key: str) -> list[str]:
        line = self._lines.get(key)
        return [item.uid for item in records.find(self.app.space, [line.id])] if line and line.id else []

    def _left_out(self) -> str:
        return ", ".join(counted(count, name.replace("_", " ")) for name, count in self.composed.left_out.items())

    def _whole(self) -> Iterator[RenderableType]:
        for text in self.composed.text.splitlines():
            yield paragraph(self.app.role_styles, (text, "bold primary" if text.startswith("#") else "plain"))

    def _explanation(self, line: Line) -> Iterator[RenderableType]:
        styles, space = self.app.role_styles, self.space
        cost = counted(line.tokens, "token")
        if line in self.composed.lines:
            yield paragraph(styles, ("In  ", "bold success"), (f"{line.reason}. It takes {cost}.", "muted"))
        else:
            verdict = f"{line.reason}, but what ranks higher left no room for its {cost}."
            yield paragraph(styles, ("Left out  ", "bold warning"), (verdict, "muted"))
        yield paragraph(styles, (line.text, "plain"))
        if line.id:
            yield Text()
            yield paragraph(styles, ("The record", "bold primary"))
            yield from previews.record(space, styles, records.find(space, [line.id])[0], whole=False)
