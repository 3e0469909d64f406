"""The drifted notes, each beside what has changed under it."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from contextui.memory import deletion, loading
from contextui.memory.drift import review
from contextui.memory.items import Note
from contextui.text import counted
from contextui.tui import forms, previews
from contextui.tui.screens.base import NARROW, Page
from contextui.tui.shell import Unavailable
from contextui.tui.signs import KIND_ROLES
from contextui.tui.text import REST, Cell, Row, title
from contextui.tui.widgets.bars import KeyBar, Line, Notice
from contextui.tui.widgets.pager import Pager
from contextui.tui.widgets.rows import RowList

_HINTS = [
    ("confirm", "still true"), ("supersede", "replace"), ("delete", "retire"), ("edit", "edit"), ("undo", "undo"),
    ("back", "back"), ("help", "help"), ("next_pane", "scroll"),
]  # fmt: skip
_NONE = "No note has drifted: the code that they cite is as it was."


class DriftScreen(Page):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (NARROW - 30, "-wide")]

    def __init__(self, start: str | None = None) -> None:
        super().__init__()
        self.rows = RowList(self._row, id="drifted", empty=f"{_NONE} {{back}} goes back.")
        self.rows.add_class("-active", "-resting").border_title = title("The code under these has changed")
        self.note, self.diff = Pager(id="drifted-note"), Pager(id="drifted-diff")
        self._sides: list[RowList | Pager] = [self.rows, self.diff, self.note]
        self._top = Line(classes="top")
        self._notes: dict[str, Note] = {}
        self._start = start

    def compose(self) -> ComposeResult:
        yield self._top
        yield self.rows
        yield Container(self.note, self.diff, classes="sides")
        yield Notice()
        yield KeyBar(_HINTS)

    def on_mount(self) -> None:
        with self.app.reporting():
            self.reload()
            self._select(self._start)

    def handlers(self) -> list[object]:
        return [self, self._sides[0]]

    def reload(self) -> None:
        uids = review.listing(self.app.space, thorough=not self.ready.is_set()).uids
        self._notes = {}
        self.rows.show(uids)
        left = f"  {counted(len(uids), 'note')} to review" if uids else ""
        self._top.show([Cell(" Drift", "bold primary"), Cell(left, "warning")])

    def on_row_list_moved(self) -> None:
        uid, app = self.rows.cursor.key, self.app
        if uid is None:
            for pager in (self.note, self.diff):
                pager.show(None, str, list)
            return
        self.note.show(
            uid,
            lambda: previews.heading(self._load(uid)),
            lambda: previews.note_text(app.look, self._load(uid)),
        )
        self.diff.show(uid, lambda: "What changed", lambda: self._changes(uid))

    def do_confirm(self) -> None:
        uid = self._current().uid
        self.app.write(lambda space: review.confirm(space, [uid]))

    def do_supersede(self) -> None:
        note, space = self._current(), self.app.space
        files = review.surviving_files(space, note)
        self.app.push_screen(forms.new_note(space, lambda _: None, supersedes=[note], body=note.body, files=files))

    def do_delete(self) -> None:
        uid = self._current().uid
        self.app.write(lambda space: deletion.delete(space, [uid]))

    def do_edit(self) -> None:
        self.app.push_screen(forms.edit(self._current()))

    def do_next_pane(self) -> None:
        self._turn(1)

    def do_previous_pane(self) -> None:
        self._turn(-1)

    def do_preview_up(self) -> None:
        self.diff.do_page_up()

    def do_preview_down(self) -> None:
        self.diff.do_page_down()

    def _turn(self, step: int) -> None:
        self._sides = self._sides[step:] + self._sides[:step]
        for side in self._sides:
            side.set_class(side is self._sides[0], "-active")

    def _select(self, uid: str | None) -> None:
        if uid in self.rows.cursor.keys:
            self.rows.go(self.rows.cursor.keys.index(uid))

    def _current(self) -> Note:
        if self.rows.cursor.key is None:
            raise Unavailable(_NONE)
        return self._load(self.rows.cursor.key)

    def _load(self, uid: str) -> Note:
        if uid not in self._notes:
            self._notes[uid] = loading.load(self.app.space, Note, uid)
        return self._notes[uid]

    def _row(self, uid: str) -> Row:
        note = self._load(uid)
        return [
            Cell(f"{note.kind:<9}", KIND_ROLES.get(note.kind, "muted")),
            Cell(f"{note.key}  " if note.key else "", "bold"),
            Cell(note.title, "plain", REST),
            Cell(" " + ", ".join(note.files), "muted", 36, needs=100),
        ]

    def _changes(self, uid: str) -> Iterator[RenderableType]:
        for change in review.changes(self.app.space, [self._load(uid)]).get(uid, ()):
            yield from previews.code_change(self.app.look, change)
            yield Text()
