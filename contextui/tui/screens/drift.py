"""The drifted notes, each beside what has changed under it."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from contextui.core import deletion, drift_review, loading
from contextui.model.items import Note
from contextui.text import counted
from contextui.tui import forms, previews
from contextui.tui.screens.two_sided import Paired
from contextui.tui.shell import Unavailable
from contextui.tui.signs import KIND_ROLES
from contextui.tui.text import REST, Cell, Row
from contextui.tui.widgets.rows import RowList

_NONE = "No note has drifted: the code that they cite is as it was."


class DriftScreen(Paired):
    HINTS = [
        ("confirm", "still true"), ("supersede", "replace"), ("delete", "retire"), ("edit", "edit"), ("undo", "undo"),
        ("next_pane", "scroll"),
    ]  # fmt: skip

    def __init__(self, start: str | None = None) -> None:
        super().__init__(RowList(self._row, empty=f"{_NONE}\n{{back}} goes back."), "The code under these has changed")
        self.note, self.diff = self.pagers
        self.note.add_class("-minor")
        self._notes: dict[str, Note] = {}
        self._start = start

    def reload(self) -> None:
        uids = drift_review.listing(self.app.space, thorough=not self.ready.is_set()).uids
        self._notes = {}
        self.rows.show(uids)
        if self._start:
            self.rows.cursor.select(self._start)
            self._start = None
        left = f"  {counted(len(uids), 'note')} to review" if uids else ""
        self.top_line.show([Cell(" Drift", "bold primary"), Cell(left, "warning")])

    def on_row_list_moved(self) -> None:
        uid, app = self.rows.cursor.key, self.app
        if uid is None:
            return
        self.note.show(
            uid,
            lambda: previews.heading(self._load(uid)),
            lambda: previews.note_text(app.look, self._load(uid)),
        )
        self.diff.show(uid, lambda: "What changed", lambda: self._changes(uid))

    def do_confirm(self) -> None:
        uid = self._current().uid
        self.app.write(lambda space: drift_review.confirm(space, [uid]))

    def do_supersede(self) -> None:
        note, space = self._current(), self.app.space
        files = drift_review.surviving_files(space, note)
        self.app.push_screen(forms.new_note(space, lambda _: None, supersedes=[note], body=note.body, files=files))

    def do_delete(self) -> None:
        uid = self._current().uid
        self.app.write(lambda space: deletion.delete(space, [uid]))

    def do_edit(self) -> None:
        self.app.push_screen(forms.edit(self._current()))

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
        for change in drift_review.changes(self.app.space, [self._load(uid)]).get(uid, ()):
            yield from previews.code_change(self.app.look, change)
            yield Text()
