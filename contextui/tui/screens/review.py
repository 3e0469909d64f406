"""The screens for reviewing conflicts and drifted notes."""

from collections.abc import Collection, Iterator

from rich.console import RenderableType
from rich.text import Text

from contextui.actions import branches, drift, records
from contextui.actions.branches import Disagreement
from contextui.clock import local_time
from contextui.model.items import Item, Note
from contextui.text import counted
from contextui.tui import previews
from contextui.tui.base_app import Unavailable
from contextui.tui.dialogs import record_forms
from contextui.tui.dialogs.form import Form
from contextui.tui.screens.master_detail import PairedDetails
from contextui.tui.text import KIND_ROLES, REST, Cell, Row, paragraph
from contextui.tui.widgets.fields import Field
from contextui.tui.widgets.rows import RowList

_NO_DRIFT = "No note has drifted: the code that they cite is as it was."


class ConflictsScreen(PairedDetails):
    """The conflicts, each with its two versions side by side."""

    HINTS = [
        ("keep_current", "current"),
        ("keep_other", "other"),
        ("keep_both", "both"),
        ("edit", "combine"),
        ("undo", "undo"),
        ("next_pane", "scroll"),
    ]

    def __init__(self) -> None:
        super().__init__(RowList(self._row, empty="There are no conflicts.\n{back} goes back."), "Keep which version?")
        self.current, self.other = self.details
        self._found: dict[str, Disagreement] = {}

    def reload(self) -> None:
        self._found = {f"{one.id} {index}": one for index, one in enumerate(branches.list_conflicts(self.app.space))}
        self.rows.show([*self._found])
        self.top_line.show([Cell(" Conflicts", "bold primary"), Cell(f"  {len(self._found) or ''}", "warning")])

    def on_row_list_moved(self) -> None:
        one = self._found.get(self.rows.cursor.key or "")
        if one is None:
            return
        self.current.show(
            one.id, lambda: f"Current, by {one.current.actor}", lambda: self._side(one.current, *one.texts)
        )
        self.other.show(one.id, lambda: f"Other, by {one.other.actor}", lambda: self._side(one.other, *one.texts[::-1]))

    def do_keep_current(self) -> None:
        self._keep("current")

    def do_keep_other(self) -> None:
        self._keep("other")

    def do_keep_both(self) -> None:
        self._keep("both")

    def do_edit(self) -> None:
        one = self._current()
        field = Field("body", "\n\n".join(one.texts), is_long=True)
        form = Form("Combine", [field], lambda space, given: branches.resolve(space, one.id, text=given["body"]))
        self.app.push_screen(form)

    def _keep(self, side: str) -> None:
        one = self._current()
        self.app.write(lambda space: branches.resolve(space, one.id, side))

    def _current(self) -> Disagreement:
        if self.rows.cursor.key is None:
            raise Unavailable("There are no conflicts.")
        return self._found[self.rows.cursor.key]

    def _row(self, key: str) -> Row:
        one = self._found[key]
        name = one.current.key if isinstance(one.current, Note) else None
        what = Cell(f" {one.current.record} {one.label}", "muted")
        return [Cell(f"{name}  " if name else "", "bold"), Cell(one.current.title, "plain", REST), what]

    def _side(self, item: Item, text: str, other: str) -> Iterator[RenderableType]:
        """Yield one side of a conflict, marking the lines of `text` that are not in `other`."""
        styles, shared = self.app.role_styles, set(other.splitlines())
        facts = filter(None, (item.branch, local_time(item.updated_at)))
        yield paragraph(
            styles, (item.actor, "secondary"), *((f" · {fact}", "muted") for fact in facts), ("\n", "plain")
        )
        for line in text.splitlines():
            is_own = bool(line.strip()) and line not in shared
            yield paragraph(styles, ("+ " if is_own else "  ", "warning"), (line, "plain" if is_own else "muted"))


class DriftScreen(PairedDetails):
    """The notes whose cited code has changed, each beside the diff."""

    HINTS = [
        ("confirm", "still true"),
        ("supersede", "replace"),
        ("delete", "retire"),
        ("edit", "edit"),
        ("undo", "undo"),
        ("next_pane", "scroll"),
    ]

    def __init__(self, start: str | None = None, *, among: Collection[str] = ()) -> None:
        """`among` limits the list to these notes, which the user's own edits affected."""
        heading = "Your edits changed the code under these" if among else "The code under these has changed"
        empty = "Every note that your edits affected is settled." if among else _NO_DRIFT
        super().__init__(RowList(self._row, empty=f"{empty}\n{{back}} goes back."), heading)
        self._among = among
        self.note, self.diff = self.details
        self.note.add_class("-minor")
        self._notes: dict[str, Note] = {}
        self._start = start

    def reload(self) -> None:
        uids = drift.listing(self.app.space, thorough=not self.ready.is_set()).uids
        uids = [uid for uid in uids if uid in self._among] if self._among else uids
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
            lambda: previews.note_text(app.role_styles, self._load(uid)),
        )
        self.diff.show(uid, lambda: "What changed", lambda: self._changes(uid))

    def do_confirm(self) -> None:
        uid = self._current().uid
        self.app.write(lambda space: drift.confirm(space, [uid]))

    def do_supersede(self) -> None:
        self.app.push_screen(record_forms.replace(self.app.space, [self._current()], lambda _: None))

    def do_delete(self) -> None:
        uid = self._current().uid
        self.app.write(lambda space: records.delete(space, [uid]))

    def do_edit(self) -> None:
        self.app.push_screen(record_forms.edit(self._current()))

    def _current(self) -> Note:
        if self.rows.cursor.key is None:
            raise Unavailable(_NO_DRIFT)
        return self._load(self.rows.cursor.key)

    def _load(self, uid: str) -> Note:
        if uid not in self._notes:
            self._notes[uid] = records.load(self.app.space, Note, uid)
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
        for change in drift.changes(self.app.space, [self._load(uid)]).get(uid, ()):
            yield from previews.code_change(self.app.role_styles, change)
            yield Text()
