"""Splitting a checkpoint: its notes on one side, the parts on the other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from textual.app import ComposeResult
from textual.containers import Container

from contextui.core import checkpoint_split, checkpoints, fields
from contextui.core.checkpoint_split import Part, Split
from contextui.core.workspace import Workspace
from contextui.model.items import Checkpoint
from contextui.text import counted
from contextui.tui.screens.base import Page
from contextui.tui.screens.form import Entered, Form
from contextui.tui.screens.picker import confirm
from contextui.tui.shell import Unavailable
from contextui.tui.signs import KIND_ROLES
from contextui.tui.text import REST, Cell, Row, title
from contextui.tui.widgets.bars import KeyBar, Line, Notice
from contextui.tui.widgets.fields import Field
from contextui.tui.widgets.rows import MarkableList, RowList

_HINTS = [
    ("0-9", "to part"),
    ("open", "split"),
    ("new", "new part"),
    ("mark", "mark"),
    ("edit", "rename"),
    ("delete", "drop part"),
    ("next_pane", "parts"),
    ("back", "back"),
    ("help", "help"),
]


@dataclass
class _Draft:
    name: str
    filter: str = ""
    """The tag that proposed it, for as long as it holds just that tag's notes."""
    notes: set[str] = field(default_factory=set)


class SplitScreen(Page):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (76, "-wide")]

    def __init__(self, source: Checkpoint) -> None:
        super().__init__()
        space = self.app.space
        self._source = source
        self._notes = {note.uid: note for note in checkpoints.held_notes(space, source.uid)}
        self._new_key = map(str, count())
        proposed = checkpoint_split.propose(space, source.uid, suggested=True)
        self.parts = {next(self._new_key): _Draft(part.name, part.filter, set(part.notes or ())) for part in proposed}
        self._guesses = {uid: part.name for part in proposed for uid in part.guessed}
        """The suggested tag that placed each untagged note."""
        self.note_rows = MarkableList(self._note_row, empty="This checkpoint holds no notes.\n{back} goes back.")
        self.part_rows = RowList(
            self._part_row, id="parts", empty="No tags to propose parts from.\n{new} makes a part."
        )
        self._side: RowList = self.note_rows.add_class("-active")
        self._top_line = Line(classes="top")
        self._edited = False

    def compose(self) -> ComposeResult:
        self.note_rows.border_title, self.part_rows.border_title = title("Notes"), title("Parts")
        yield self._top_line
        yield Container(self.note_rows, self.part_rows.add_class("-resting"), classes="sides")
        yield Notice()
        yield KeyBar(_HINTS)

    def on_mount(self) -> None:
        self.note_rows.show(list(self._notes))
        self._redraw()

    def handlers(self) -> list[object]:
        return [self, self._side]

    def unbound_key(self, key: str) -> None:
        if key in list("0123456789"):
            number = int(key)
            if number > len(self.parts):
                raise Unavailable(f"There is no part {number}. {{new}} makes one of the marked notes.")
            self._move(list(self.parts.values())[number - 1] if number else None)

    def on_row_list_moved(self) -> None:
        marked = len(self.note_rows.marks)
        self.note_rows.border_subtitle = title(f"● {marked:,} marked" if marked else f"{len(self._notes):,}")

    def on_row_list_clicked(self, message: RowList.Clicked) -> None:
        if message.rows is not self._side:
            self.do_next_pane()

    def do_next_pane(self) -> None:
        self._side.remove_class("-active")
        self._side = (self.part_rows if self._side is self.note_rows else self.note_rows).add_class("-active")

    do_previous_pane = do_left = do_right = do_next_pane

    def do_move_right(self) -> None:
        """To the selected part, which reaches those past the ninth."""
        self._move(self.parts[self._selected()])

    def do_new(self) -> None:
        def add(name: str) -> None:
            key = next(self._new_key)
            self.parts[key] = _Draft(name)
            self._move(self.parts[key])
            self.part_rows.go(len(self.parts))

        self._ask_name(f"New part of {counted(len(self.note_rows.chosen()), 'note')}", "", add)

    def do_edit(self) -> None:
        part = self.parts[self._selected()]

        def rename(name: str) -> None:
            part.name, self._edited = name, True
            self._redraw()

        self._ask_name("Rename the part", part.name, rename)

    def do_delete(self) -> None:
        del self.parts[self._selected()]
        self._edited = True
        self._redraw()

    def do_open(self) -> None:
        parts = [Part(part.name, part.filter, list(part.notes)) for part in self.parts.values() if part.notes]
        if not parts:
            raise Unavailable("No part has any notes. {new} makes one of the marked notes.")
        self.app.write(lambda space: checkpoint_split.split(space, self._source.uid, parts), self._finished)

    do_submit = do_open

    def do_back(self) -> None:
        if self.note_rows.marks:
            self.note_rows.unmark()
        else:
            self._leave(super().do_back)

    def do_quit(self) -> None:
        self._leave(super().do_quit)

    def _leave(self, leave: Callable[[], None]) -> None:
        if self._edited:
            confirm(self.app, "Leave without splitting?", "No, stay", "Yes, leave", leave)
        else:
            leave()

    def _finished(self, split: Split) -> None:
        if self.app.screen is self:
            self.leave_for(split.parts[0])

    def _selected(self) -> str:
        if self.part_rows.cursor.key is None:
            raise Unavailable("There is no part yet. {new} makes one.")
        return self.part_rows.cursor.key

    def _ask_name(self, heading: str, name: str, then: Callable[[str], None]) -> None:
        def checked(space: Workspace, entered: Entered) -> str:
            return str(fields.clean(space, "checkpoint", entered)["title"])

        self.app.push_screen(Form(heading, [Field("name", name)], checked, then, verb="name it"))

    def _move(self, target: _Draft | None) -> None:
        chosen = set(self.note_rows.chosen())
        for part in self.parts.values():
            notes = part.notes | chosen if part is target else part.notes - chosen
            if notes != part.notes:
                part.notes, part.filter, self._edited = notes, "", True
        if self.note_rows.marks:
            self.note_rows.unmark()
        else:
            self.note_rows.do_down()
        self._redraw()

    def _redraw(self) -> None:
        self.part_rows.show(list(self.parts))
        self.note_rows.refresh()
        loose = len(self._notes.keys() - {uid for part in self.parts.values() for uid in part.notes})
        tally = (
            Cell(f"{counted(loose, 'note')} in no part ", "warning") if loose else Cell("every note placed ", "success")
        )
        self._top_line.show([Cell(" Split  ", "bold primary"), Cell(self._source.name, "plain", REST), tally])

    def _note_row(self, uid: str) -> Row:
        note = self._notes[uid]
        numbers = ",".join(str(number) for number, part in enumerate(self.parts.values(), 1) if uid in part.notes)
        guess = self._guesses.get(uid)
        tags = f" #{guess}?" if guess else "".join(f" #{tag}" for tag in note.tags)
        return [
            Cell(f" {numbers or '·'}", "bold accent" if numbers else "muted", 7),
            Cell(note.kind, KIND_ROLES.get(note.kind, "muted"), 9),
            Cell(note.title, "plain", REST),
            Cell(tags, "muted" if guess else "accent", 19, needs=80),
        ]

    def _part_row(self, key: str) -> Row:
        part = self.parts[key]
        size = Cell(f" {len(part.notes):,}", "secondary") if part.notes else Cell(" empty, left out", "muted")
        return [Cell(f"{list(self.parts).index(key) + 1:>2} ", "bold accent"), Cell(part.name, "plain", REST), size]
