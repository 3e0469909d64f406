"""The notes."""

from contextui.clock import age
from contextui.memory import deletion, edits, notes
from contextui.memory.items import Item, Note
from contextui.memory.workspace import Workspace
from contextui.tui import later
from contextui.tui.panes.base import Pane
from contextui.tui.shell import Unavailable
from contextui.tui.signs import KIND_ROLES, note_sign
from contextui.tui.text import REST, Cell, Row


class MemoryPane(Pane[Note]):
    NAME = "memory"
    EMPTY = (
        "Nothing is remembered here yet.\n\n{save} saves a note.  {demo} opens a sample project.\n\n"
        "{connect} connects a coding agent. Scripts use: contextui save TEXT"
    )
    HINTS = [
        ("save", "save"),
        ("edit", "edit"),
        ("tag", "tag"),
        ("checkpoint", "checkpoint"),
        ("filter", "filter"),
        ("undo", "undo"),
        ("mark", "mark"),
        ("pin", "pin"),
        ("delete", "delete"),
    ]
    sort = Note

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        return notes.listing(space, filter).uids

    def cells(self, item: Note) -> Row:
        return note_cells(item, self.app.space.now())

    def filter_for(self, item: Item) -> str:
        assert isinstance(item, Note)
        hidden_as = "deleted" if item.deleted else "superseded" if item.superseded_by else "expired"
        return f"id:{item.id} is:{hidden_as}"

    def do_new(self) -> None:
        self.app.push_screen(later.forms.new_note(self.app.space, self.reveal))

    def do_supersede(self) -> None:
        def show_successor(note: Item) -> None:
            self.unmark()
            self.reveal(note)

        self.app.push_screen(later.forms.new_note(self.app.space, show_successor, supersedes=self.targets()))

    def do_pin(self) -> None:
        pinned = not all(note.pinned for note in self.targets())
        self.apply(lambda space, uids: edits.edit_all(space, uids, {"pinned": pinned}))

    def do_accept_tags(self) -> None:
        from contextui.memory import summaries

        self.apply(summaries.accept_tags)

    def do_confirm(self) -> None:
        from contextui.memory.drift import review

        self.apply(review.confirm)

    def do_priority(self) -> None:
        self.choose_priority()

    def do_prune(self) -> None:
        if not notes.prunable(self.app.space):
            raise Unavailable("No note has expired.")
        if self.filter == "is:expired":
            self.app.write(deletion.prune)
        else:
            self.set_filter("is:expired")
            self.app.say("These have expired. Run the action again to delete them.", "warning")


def note_cells(note: Note, now: int) -> Row:
    is_current = not (note.deleted or note.superseded_by or note.expired)
    return [
        note_sign(note),
        Cell(f" {note.kind:<9}", KIND_ROLES.get(note.kind, "muted")),
        Cell(note.key or "", "bold", 15, needs=64),
        Cell(" ", needs=64),
        Cell(note.title, "plain" if is_current else "muted", REST),
        Cell(" unmerged" * note.unmerged, "warning"),
        Cell("".join(f" #{tag}" for tag in note.tags), "accent", 19, needs=96),
        Cell(f" {note.actor}", "muted", 13, needs=125),
        Cell(f"{age(note.saved_at, now):>5}", "muted"),
    ]
